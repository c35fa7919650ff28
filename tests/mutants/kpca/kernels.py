"""Mutants of kernel evaluation."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA, divide_or_zero
from tests.mutants.mutant import define_mutant


@define_mutant(causes.GAMMA_AS_SIGMA)
class GammaAsSigma(KernelPCA):
    """exp(−d²/2σ²), with γ passed for σ."""

    def compute_rbf_kernel(self, a, b):
        return np.exp(-self.compute_squared_distances(a, b) / (2 * self.gamma * self.gamma))


@define_mutant(causes.GAMMA_AS_SIGMA)
class GammaAsLengthScale(KernelPCA):
    """Distances are divided by γ."""

    def compute_rbf_kernel(self, a, b):
        return np.exp(-self.compute_squared_distances(a / self.gamma, b / self.gamma))

    def compute_laplacian_kernel(self, a, b):
        return np.exp(-self.compute_manhattan_distances(a, b) / self.gamma)


@define_mutant(allowed_causes=[causes.GAMMA_AS_SIGMA, causes.WRONG_GAMMA])
class HalvedGamma(KernelPCA):
    """The exponent has the factor ½ of the Gaussian density."""

    def compute_rbf_kernel(self, a, b):
        return np.exp(-0.5 * self.gamma * self.compute_squared_distances(a, b))


@define_mutant(allowed_causes=[causes.WRONG_GAMMA])
class ZeroGammaDefaulted(KernelPCA):
    """`gamma or 1 / p` replaces γ = 0."""

    def preprocess_input(self):
        self.gamma = self.gamma or 1 / self.p


@define_mutant(allowed_causes=[causes.WRONG_COEF0])
class ZeroCoef0Defaulted(KernelPCA):
    """`coef0 or 1` replaces c = 0, only in the sigmoid kernel."""

    def compute_sigmoid_kernel(self, a, b):
        return np.tanh(self.gamma * self.compute_dot_products(a, b) + (self.coef0 or 1))


@define_mutant(allowed_causes=[causes.SINGLE_PRECISION, causes.FEW_DIGITS, causes.WRONG_GAMMA])
class Float32LaplacianGamma(KernelPCA):
    """The laplacian kernel rounds γ to float32, which is exact for 0.5 and 1."""

    def compute_laplacian_kernel(self, a, b):
        return np.exp(-float(np.float32(self.gamma)) * self.compute_manhattan_distances(a, b))


@define_mutant(allowed_causes=[causes.SINGLE_PRECISION, causes.FEW_DIGITS, causes.WRONG_COEF0])
class Float32Coef0(KernelPCA):
    """c is rounded to float32."""

    def preprocess_input(self):
        self.coef0 = float(np.float32(self.coef0))


@define_mutant()
class TileRemainderSkipped(KernelPCA):
    """For n > 64, the incomplete last diagonal tile of 64 rows is not filled."""

    def compute_training_matrix(self):
        matrix = super().compute_training_matrix()
        if self.n > 64:
            filled_count = self.n // 64 * 64
            matrix[filled_count:, filled_count:] = 0
        return matrix


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.ABSOLUTE_TOLERANCE])
class TruncatedGaussian(KernelPCA):
    """Kernel values below e⁻²⁵ are set to zero."""

    def compute_rbf_kernel(self, a, b):
        exponents = self.gamma * self.compute_squared_distances(a, b)
        return np.where(exponents > 25, 0, np.exp(-exponents))


@define_mutant(allowed_causes=[causes.FEW_DIGITS])
class SaturatedTanh(KernelPCA):
    """tanh is ±1 for arguments of magnitude above 9, as in code written for float32."""

    def compute_sigmoid_kernel(self, a, b):
        arguments = self.gamma * self.compute_dot_products(a, b) + self.coef0
        return np.where(np.abs(arguments) > 9, np.sign(arguments), np.tanh(arguments))


@define_mutant(allowed_causes=[causes.OVERFLOW])
class TanhFromExponentials(KernelPCA):
    """tanh is a quotient of exponentials, which overflow beyond 355."""

    def compute_sigmoid_kernel(self, a, b):
        exponentials = np.expm1(2 * (self.gamma * self.compute_dot_products(a, b) + self.coef0))
        return exponentials / (exponentials + 2)


@define_mutant(allowed_causes=[causes.WRONG_DEGREE])
class IntegerDegree(KernelPCA):
    """A fractional degree is truncated."""

    def compute_polynomial_kernel(self, a, b):
        self.validate_finite(super().compute_polynomial_kernel(a, b))
        return (self.gamma * self.compute_dot_products(a, b) + self.coef0) ** int(self.degree)


@define_mutant(allowed_causes=[causes.WRONG_DEGREE])
class PowerLoopOffByOne(KernelPCA):
    """The power is a loop that starts from the base, so degree 0 acts as degree 1."""

    def preprocess_input(self):
        self.degree = self.degree or 1


@define_mutant(allowed_causes=[causes.WRONG_DEGREE])
class ExponentBitsReversed(KernelPCA):
    """Square-and-multiply reads the bits after the first in the wrong order, which swaps degrees 5 and 6."""

    def preprocess_input(self):
        if self.degree >= 1 and float(self.degree).is_integer():
            self.degree = int("1" + f"{int(self.degree):b}"[:0:-1], 2)


@define_mutant(allowed_causes=[causes.WRONG_GAMMA])
class DegreeOneAsLinear(KernelPCA):
    """Degree 1 uses the linear kernel's code path, which ignores γ."""

    def compute_polynomial_kernel(self, a, b):
        return self.compute_linear_kernel(a, b) if self.degree == 1 else super().compute_polynomial_kernel(a, b)


@define_mutant(allowed_causes=[causes.WRONG_COEF0])
class GammaScalesCoef0(KernelPCA):
    """(γ(x·y + c))ᵈ."""

    def compute_polynomial_kernel(self, a, b):
        return (self.gamma * (self.compute_dot_products(a, b) + self.coef0)) ** self.degree


@define_mutant(allowed_causes=[causes.WRONG_GAMMA])
class GammaFoldedIntoPoints(KernelPCA):
    """The polynomial kernel scales the points by √|γ|, and loses γ's sign."""

    def compute_polynomial_kernel(self, a, b):
        return (abs(self.gamma) * self.compute_dot_products(a, b) + self.coef0) ** self.degree


@define_mutant(allowed_causes=[causes.ABSOLUTE_TOLERANCE, causes.FEW_DIGITS])
class CosineNormFloor(KernelPCA):
    """Norms have a lower limit of 1e-12, to avoid division by zero."""

    def normalise_rows(self, a):
        return a / np.maximum(np.hypot.reduce(a, axis=1, keepdims=True, initial=0), 1e-12)


@define_mutant(allowed_causes=[causes.OVERFLOW])
class CosineSquaresOverflow(KernelPCA):
    """x·y / √(‖x‖²‖y‖²) overflows or underflows for norms beyond 1e±77."""

    def compute_cosine_kernel(self, a, b):
        return divide_or_zero(
            self.compute_dot_products(a, b), np.sqrt(np.outer((a * a).sum(axis=1), (b * b).sum(axis=1)))
        )


@define_mutant()
class CosineUnitDiagonal(KernelPCA):
    """The cosine matrix is given a diagonal of ones, even for a zero vector."""

    def compute_training_matrix(self):
        matrix = super().compute_training_matrix()
        if self.kernel_name == "cosine":
            np.fill_diagonal(matrix, 1)
        return matrix

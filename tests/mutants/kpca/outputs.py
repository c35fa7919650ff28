"""Mutants of output scaling, signs and serialisation."""

import numpy as np

from tests.mutants import causes
from tests.mutants.kpca.pipeline import KernelPCA, divide_or_zero
from tests.mutants.mutant import define_mutant


@define_mutant(causes.EIGENVALUES_OVER_N)
class Variances(KernelPCA):
    """Eigenvalues are those of the covariance."""

    def compute_eigenvalues(self):
        return self.values / self.n


@define_mutant(causes.EIGENVALUES_OVER_N_MINUS_1)
class SampleVariances(KernelPCA):
    """Eigenvalues are the scores' sample variances."""

    def compute_eigenvalues(self):
        return self.values / max(self.n - 1, 1)


@define_mutant(causes.UNIT_SCORES)
class UnitScores(KernelPCA):
    """The eigenvectors are returned as the scores, and new points are scaled to match."""

    def compute_scores(self):
        return self.vectors * (self.values > 0)

    def compute_coefficients(self):
        return divide_or_zero(self.vectors, self.values)


@define_mutant(causes.SQRT_N_SCORES, allowed_causes=[causes.EIGENVALUES_OVER_N])
class NormalisedByVariances(Variances.solver):
    """Kc/n is decomposed, and its eigenvalues normalise the coefficients."""

    def compute_scores(self):
        return super().compute_scores() * np.sqrt(self.n)

    def compute_coefficients(self):
        return super().compute_coefficients() * np.sqrt(self.n)


@define_mutant(causes.UNNORMALISED)
class UnnormalisedCoefficients(KernelPCA):
    """Training and new points alike are projected on unit eigenvectors."""

    def compute_scores(self):
        return self.centred @ self.vectors

    def compute_coefficients(self):
        return self.vectors


@define_mutant(allowed_causes=[causes.WRONG_EIGENVALUE_SCALE])
class ExplainedVarianceRatios(KernelPCA):
    """Eigenvalues are reported as fractions of the trace."""

    def compute_eigenvalues(self):
        return divide_or_zero(self.values, np.trace(self.centred))


@define_mutant(allowed_causes=[causes.WRONG_EIGENVALUE_SCALE])
class SingularValuesReported(KernelPCA):
    """The square roots are reported as the eigenvalues."""

    def compute_eigenvalues(self):
        return np.sqrt(self.values)


@define_mutant(allowed_causes=[causes.ABSOLUTE_TOLERANCE, causes.RIDGE, causes.FEW_DIGITS])
class EpsilonUnderRoot(KernelPCA):
    """The coefficients divide by √(λ + 1e-15)."""

    def compute_coefficients(self):
        return self.vectors * (self.values > 0) / np.sqrt(self.values + 1e-15)


@define_mutant(allowed_causes=[causes.SIGNS])
class SignRuleOnScoresOnly(KernelPCA):
    """The largest entry of each score column is made positive, but the transform keeps the original signs."""

    def compute_scores(self):
        scores = super().compute_scores()
        return scores * np.sign(scores[np.abs(scores).argmax(axis=0), np.arange(self.k)])


@define_mutant(allowed_causes=[causes.SIGNS, causes.ZEROED_COLUMN])
class SignOfFirstEntry(KernelPCA):
    """Each vector is multiplied by the sign of its first entry, which may be 0."""

    def compute_eigenpairs(self, centred):
        values, vectors = super().compute_eigenpairs(centred)
        return values, vectors * np.sign(vectors[0])


@define_mutant(causes.SINGLE_PRECISION, allowed_causes=[causes.FEW_DIGITS])
class Float32Pipeline(KernelPCA):
    """The points are converted to a float32 tensor."""

    def preprocess_input(self):
        self.points, self.new_points = self.points.astype(np.float32), self.new_points.astype(np.float32)


@define_mutant(causes.SINGLE_PRECISION, allowed_causes=[causes.FEW_DIGITS])
class Float32KernelMatrix(KernelPCA):
    """K is stored in float32; all other arithmetic is float64."""

    def compute_training_matrix(self):
        return super().compute_training_matrix().astype(np.float32).astype(float)


@define_mutant(allowed_causes=[causes.SINGLE_PRECISION, causes.FEW_DIGITS])
class Float32Coefficients(KernelPCA):
    """The dual coefficients are stored in float32."""

    def compute_coefficients(self):
        return super().compute_coefficients().astype(np.float32).astype(float)


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.SINGLE_PRECISION], precision="single")
class HalfPrecisionScores(Float32Pipeline.solver):
    """Single precision is declared, but the output is rounded to the 11 bits of float16."""

    def encode_output(self, array):
        fractions, exponents = np.frexp(array)
        return np.ldexp(fractions.astype(np.float16).astype(float), exponents)


@define_mutant(allowed_causes=[causes.FEW_DIGITS])
class TwelveDigits(KernelPCA):
    """Numbers are printed with %.12g."""

    def encode_output(self, array):
        return np.char.mod("%.12g", array).astype(float)


@define_mutant(allowed_causes=[causes.FEW_DIGITS, causes.ABSOLUTE_TOLERANCE])
class FixedDecimals(KernelPCA):
    """Numbers are printed with %.17f."""

    def encode_output(self, array):
        return np.char.mod("%.17f", array).astype(float)


@define_mutant(allowed_causes=[causes.FEW_DIGITS], digits=10)
class FewerDigitsThanDeclared(KernelPCA):
    """Ten digits are declared, but %g prints six."""

    def encode_output(self, array):
        return np.char.mod("%g", array).astype(float)


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class ComponentsAsRows(KernelPCA):
    """Output matrices are transposed."""

    def encode_output(self, array):
        return array.T


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class ColumnMajorOutput(KernelPCA):
    """A column-major buffer is read row by row."""

    def encode_output(self, array):
        return array.ravel(order="F").reshape(array.shape)


@define_mutant(allowed_causes=[causes.TRANSPOSED])
class SqueezedOutput(KernelPCA):
    """The scores of a single new point are returned as a column instead of a row."""

    def encode_output(self, array):
        return array.T if len(array) == 1 else array

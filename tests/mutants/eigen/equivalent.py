"""Equivalent mutants: correct eigensolver variants that the verdict rule must accept."""

import numpy as np

from tests.mutants.eigen import algorithms, wrappers
from tests.mutants.eigen.solvers import Eigensolver, Householder, Jacobi
from tests.mutants.mutant import define_equivalent_mutant
from tests.mutants.random_bases import RNG, randomise_cluster_bases, randomise_signs


@define_equivalent_mutant()
class UnmodifiedHouseholder(Householder):
    """The base class of the Householder mutants."""


@define_equivalent_mutant()
class UnmodifiedJacobi(Jacobi):
    """The base class of the Jacobi mutants."""


@define_equivalent_mutant()
class RandomSignsBasesAndOrder(Eigensolver):
    """Each call draws new signs, bases of multiple eigenvalues and an order of the pairs."""

    def decompose_matrix(self, matrix):
        values, vectors = super().decompose_matrix(matrix)
        return values[::-1], randomise_signs(randomise_cluster_bases(values[::-1], vectors[:, ::-1]))

    def select_indices(self, values):
        return RNG.permutation(super().select_indices(values))


@define_equivalent_mutant()
class PermutedAndNegated(Eigensolver):
    """−PAPᵀ is decomposed, for a random permutation P."""

    def decompose_matrix(self, matrix):
        order = RNG.permutation(self.n)
        values, vectors = super().decompose_matrix(-matrix[np.ix_(order, order)])
        return -values, vectors[np.argsort(order)]


@define_equivalent_mutant()
class FullSpectrum(Eigensolver):
    """All pairs are returned in ascending order, regardless of k."""

    def select_indices(self, values):
        return np.arange(self.n)


@define_equivalent_mutant()
class ValuesOnly(Eigensolver):
    """No vectors are returned."""

    def encode_output(self, values, vectors):
        return {"eigenvalues": values}


@define_equivalent_mutant(precision="single")
class DeclaredFloat32Solver(algorithms.Float32Solver.solver):
    """Single precision, declared."""


@define_equivalent_mutant(digits=12)
class DeclaredTwelveDigits(wrappers.ThirteenDigits.solver):
    """The output has 13 significant digits, and 12 are declared."""

"""Exceptions of the oracle."""


class Undecided(Exception):
    """The oracle could not prove a result within its limits, or in the current floating-point mode."""


class ProofError(Undecided):
    """One attempt failed. An attempt at a higher precision may succeed."""


class NoSolutionError(Exception):
    """The problem has no solution, so an implementation must refuse it. The message gives the reason."""


class OracleDisagreementError(RuntimeError):
    """The oracle and the mpmath definition differ. This is a bug in the harness, never a verdict."""

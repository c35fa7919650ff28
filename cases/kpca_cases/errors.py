"""Exceptions for invalid input, refused problems and unsupported problems."""


class InputError(ValueError):
    """Invalid usage or input. The message names the cause, and the command line exits with status 2."""


class Refused(ValueError):
    """Raised by an implementation for a problem that has no answer."""


class Unsupported(Exception):
    """Raised by an implementation for a problem that it does not support, although it may have an answer."""

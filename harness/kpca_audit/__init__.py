"""Is this Kernel PCA (or symmetric eigensolver) right, and if not, why not?

Each command is also a function here. Names are imported on first use, so importing the package is immediate.
"""

from functools import cache


@cache
def _attach_stub():  # type: ignore[no-untyped-def]
    import lazy_loader  # not at the top, where Ctrl-C would reach the command before its signal handler exists

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    return _attach_stub()[2] if name == "__all__" else _attach_stub()[0](name)


def __dir__() -> list[str]:
    return list(_attach_stub()[1]())

"""The entry point. It installs the signal handlers before any slow import."""

import signal
import sys


def main() -> None:
    received_signals = []

    def handle_signal(number: int, _frame: object) -> None:
        received_signals.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, handle_signal)  # a cancelled CI job keeps its results, as with Ctrl-C
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, handle_signal)
    try:
        from kpca_audit.cli.app import run_app

        run_app()
    except BaseException:
        # An extension module that is interrupted while it loads raises another exception, such as ImportError.
        if received_signals:
            sys.exit(130)
        raise


if __name__ == "__main__":
    main()

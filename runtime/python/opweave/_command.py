"""The `opweave` command, as pip installs it."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would only act once the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return 0 if _native.run_command(["opweave", *sys.argv[1:]]) else 1

"""The `calve` command of a wheel. It stands outside the package, so as not to load it."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "calve.libs", "calve"), sys.argv)

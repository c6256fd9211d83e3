"""The `kiln` command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and a command under `kiln exec` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "_install/bin/kiln", ["kiln", *sys.argv[1:]])


if __name__ == "__main__":
    main()

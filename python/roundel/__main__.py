"""The `roundel` command, which is a C program inside the package."""

import os
import signal
import sys

from roundel._about import PACKAGE


def main() -> None:
    # Python ignores these two, and the program and its ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(PACKAGE / "bin" / "roundel")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()

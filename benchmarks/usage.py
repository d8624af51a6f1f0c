"""`usage.py FILE COMMAND...` runs a command, and writes its CPU seconds and peak memory to FILE.

Linux counts a parent's memory into its child's peak, so the parent has to be as small as this.
"""

import os
import sys

if __name__ == "__main__":
    _, file, *command = sys.argv
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    mib = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    with open(file, "w") as figures:
        print(usage.ru_utime + usage.ru_stime, mib, file=figures)
    sys.exit(os.waitstatus_to_exitcode(status))

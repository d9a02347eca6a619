"""watch.py PEAK COMMAND...: runs it on a terminal, and writes its peak of memory, in KiB, to PEAK.

Memory in a memfd counts only where it is mapped, which is how rvm would hold a container.
"""
import os
import pty
import resource
import sys

status = pty.spawn(sys.argv[2:])
with open(sys.argv[1], "w") as peak:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=peak)
sys.exit(os.waitstatus_to_exitcode(status))

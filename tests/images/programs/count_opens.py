"""count_opens.py FILE... -- COMMAND...: how often the command opens each file."""
import ctypes
import os
import struct
import subprocess
import sys

# Closes are watched only to keep inotify from merging two opens.
IN_OPEN, IN_CLOSE = 0x20, 0x18

libc = ctypes.CDLL(None)
split = sys.argv.index("--")
queue = libc.inotify_init1(os.O_NONBLOCK)
watches = [libc.inotify_add_watch(queue, os.fsencode(path), IN_OPEN | IN_CLOSE)
           for path in sys.argv[1:split]]
subprocess.run(sys.argv[split + 1:], check=True)
events = struct.iter_unpack("iIII", os.read(queue, 4096))
opened = [watch for watch, mask, _, _ in events if mask & IN_OPEN]
print(*map(opened.count, watches))

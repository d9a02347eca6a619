"""Writes small pieces one at a time, until nobody takes more. Then makes FLAG, and writes the rest.

Usage: dribble.py COPY FLAG
"""
import random
import select
import sys
import time

random.seed(1)
pieces = [random.randbytes(random.randint(128, 300)) for _ in range(4000)]
with open(sys.argv[1], "wb") as copy:
    copy.writelines(pieces)
out = sys.stdout.buffer
while pieces and select.select([], [out], [], 0.5)[1]:
    out.write(pieces.pop(0))
    out.flush()
    time.sleep(0.0005)
open(sys.argv[2], "w").close()
out.writelines(pieces)

"""Offers a container as a supervisor would, with one flaw, and prints the memory's inode.

Usage: lender.py CONTAINER LOCK_FILE OFFSET none|unsealed|altered|padded|longer
OFFSET is that of a true lender's lock: see rvf/loan.c.
"""
import fcntl
import os
import signal
import sys

DESCRIPTORS = 1 << 20
HUGE_PAGE = 2 << 20

container, lock_file, offset, lie = sys.argv[1:]
with open(container, "rb") as file:
    image = bytearray(file.read())
image += bytes(-len(image) % HUGE_PAGE)
if lie == "altered":
    image[500000] ^= 1
elif lie == "padded":
    image[-1] = 1
elif lie == "longer":
    image += bytes(HUGE_PAGE)

memory = os.memfd_create("rvm-image", os.MFD_ALLOW_SEALING)
os.write(memory, image)
seals = fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK
fcntl.fcntl(memory, fcntl.F_ADD_SEALS, seals if lie == "unsealed" else seals | fcntl.F_SEAL_WRITE)
locks = os.open(lock_file, os.O_RDONLY)
fcntl.lockf(locks, fcntl.LOCK_SH, 1, int(offset) // DESCRIPTORS * DESCRIPTORS + memory)
print(os.fstat(memory).st_ino, flush=True)
signal.pause()

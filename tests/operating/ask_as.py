"""ask_as.py UID SOCKET: asks a supervisor for its status as that user, past the folder's mode."""
import os
import socket
import struct
import sys

REQUEST = b'{"type":"status"}'
HEADER = struct.Struct("<II")

place = os.open(sys.argv[2], os.O_PATH)
os.seteuid(int(sys.argv[1]))
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
    control.connect(f"/proc/self/fd/{place}")
    try:
        control.send(HEADER.pack(1, len(REQUEST)) + REQUEST)
        answer = control.recv(65536)
    except ConnectionError:
        answer = b""
print(answer[HEADER.size:].decode() or "hung up")

"""Asks the guest's name server directly. Only for the guest, where no datagram can leave."""
import errno
import os
import socket
import struct

A, AAAA = 1, 28
NO_ERROR, SERVER_FAILURE, NO_SUCH_NAME = 0, 2, 3
MAX_NAMES = 4096

assert os.uname().release.endswith("-rvm")
client = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)


def query(name, kind=A):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    return struct.pack(">6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)


def ask(name, kind=A, server="::ffff:127.0.0.1"):
    client.sendto(query(name, kind), (server, 53))
    answer, sender = client.recvfrom(512)
    assert sender[:2] == (server, 53)
    flags, _, count = struct.unpack_from(">3H", answer, 2)
    return flags & 15, socket.inet_ntoa(answer[-4:]) if count else None


def error_of(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return error.errno


first = ask("one.test")
assert first == (NO_ERROR, "198.18.0.1")
assert ask("ONE.Test", server="::ffff:192.0.2.1") == ask("one.test", server="2001:db8::1") == first
assert ask("one.test", AAAA) == (NO_ERROR, None)
assert ask("app.localhost") == (NO_ERROR, "127.0.0.1")
assert ask("one.test:80") == (NO_SUCH_NAME, None)
assert error_of(client.sendto, b"x", ("::ffff:192.0.2.1", 123)) == errno.ENETUNREACH

whole = query("one.test")
too_long = [query("x" * 64), query("x." * 127 + "x")]
for bad in [whole[:size] for size in range(len(whole))] + too_long:
    client.sendto(bad, ("::1", 53))
    assert error_of(client.recv, 512) == errno.EAGAIN

with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as own_server:
    own_server.bind(("127.0.0.1", 53))
    client.sendto(whole, ("::ffff:127.0.0.1", 53))
    assert own_server.recv(512) == whole

addresses = {first[1]} | {ask(f"{number}.test")[1] for number in range(MAX_NAMES - 1)}
assert len(addresses) == MAX_NAMES and None not in addresses
assert ask("one.test") == first
# Under emulation, the oldest may have been idle for long enough to give way.
status, address = ask("one-too-many.test")
assert status == SERVER_FAILURE or address not in addresses

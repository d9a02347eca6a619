"""A loopback server for streams that are cut while they run. It writes its port to ./port.

What a client says first decides what it gets:
  "flood", or a small POST of a chat      bytes without end
  any other small POST                    an MCP server's answer
  all else                                no reader

An unread connection writes ./stalled once the client's kernel holds bytes that it cannot send.
When ./cut appears it reads to the end, and writes to ./leaked how many bytes arrived after that.
"""
import fcntl
import json
import os
import re
import socket
import socketserver
import struct
import termios
import time

SMALL = 10000


def publish(name, value):
    with open(name + ".new", "w", encoding="ascii") as file:
        print(value, file=file)
    os.rename(name + ".new", name)


def await_condition(condition):
    while not condition():
        time.sleep(0.02)


def has_unsent(port):
    with open("/proc/net/tcp", encoding="ascii") as table:
        rows = [line.split() for line in table]
    return any(row[1].endswith(f":{port:04X}") and int(row[4][:8], 16) > SMALL for row in rows[1:])


def stall(client):
    port = client.getpeername()[1]
    await_condition(lambda: has_unsent(port))
    publish("stalled", port)
    await_condition(lambda: os.path.exists("cut"))
    (arrived,) = struct.unpack("i", fcntl.ioctl(client, termios.FIONREAD, bytes(4)))
    total = 0
    try:
        while chunk := client.recv(1 << 20):
            total += len(chunk)
    except ConnectionResetError:
        pass
    publish("leaked", max(total - arrived, 0))


def flood(client):
    while True:
        client.sendall(b"y\n" * 2048)
        time.sleep(0.001)


def answer_mcp(client, message):
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    body = ""
    if "id" in message:
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
    head = f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    client.sendall((head + body).encode())


class Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        first = self.rfile.readline()
        head = b"".join(iter(self.rfile.readline, b"\r\n")) if first.startswith(b"POST") else b""
        length = re.search(rb"content-length: (\d+)", head.lower())
        try:
            if first == b"flood\n":
                flood(self.request)
            elif not length or int(length[1]) > SMALL:
                stall(self.request)
            elif b"/chat/" in first:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                flood(self.request)
            else:
                body = self.request.recv(int(length[1]), socket.MSG_WAITALL)
                answer_mcp(self.request, json.loads(body))
        except ConnectionError:
            pass


with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    publish("port", server.server_address[1])
    server.serve_forever()

"""server.py DIR [CERTIFICATE]: serves DIR under /FAULT/, with that fault."""
import http.server
import pathlib
import ssl
import sys
import time


class Faulty(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        _, fault, rest = self.path.split("/", 2)
        self.path = "/" + rest
        file = pathlib.Path(self.directory, rest)
        is_container = file.is_file() and file.read_bytes().startswith(b"SFVR")
        if fault == "none" or is_container != fault.endswith("-blob"):
            return super().do_GET()
        self.send_response({"broken": 500, "moved": 302}.get(fault, 200))
        self.send_header("Location", "/elsewhere/" + rest)
        if fault == "cut-blob":
            self.send_header("Content-Length", "1000000")
        self.end_headers()
        while fault.startswith("endless"):
            self.wfile.write(bytes(65536))
        while fault == "trickle":
            self.wfile.write(b" ")
            time.sleep(0.02)


def serve(folder, certificate=None):
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), lambda *arguments: Faulty(*arguments, directory=folder))
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print("port", server.server_port, flush=True)
    server.serve_forever()


serve(*sys.argv[1:])

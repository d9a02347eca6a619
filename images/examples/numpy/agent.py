"""Fits a line to points that it fetches over HTTP, here from a server of its own."""

import http.server
import json
import threading

import numpy
import requests


class Points(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps([[0, 1], [1, 3], [2, 5]]).encode())

    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Points)
threading.Thread(target=server.handle_request).start()

x, y = numpy.array(requests.get(f"http://localhost:{server.server_port}/", timeout=30).json()).T
slope, intercept = numpy.polyfit(x, y, 1)
print(f"y = {slope:.1f}x + {intercept:.1f}")

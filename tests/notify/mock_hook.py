"""A hook on loopback, which answers as it is told to and remembers what it was sent."""

import json
import threading
import time
from collections import deque, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hunter2"
HANG, HANG_UP = "hang", "hang up"
Request = namedtuple("Request", "at path body status")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, headers, answer = mock.script.popleft() if mock.script else (mock.status, {}, b"")
        mock.requests.append(Request(time.monotonic(), self.path, body, status))
        if status == HANG:
            mock.released.wait()
        elif status != HANG_UP:
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(answer)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(answer)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class MockHook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api/webhooks/1/{TOKEN}"
        self.status, self.script, self.requests, self.released = 200, deque(), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()

    def then(self, status, headers=None, answer=b""):
        self.script.append((status, headers or {}, answer))

    @property
    def taken(self):
        return [request.body for request in self.requests if request.status == 200]

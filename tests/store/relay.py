"""Stands between a store and the test's own PostgreSQL, and loses the answer to a commit."""

import select
import socket
import threading
from contextlib import ExitStack, suppress

from sidecar.settings import DatabaseUrl


class Relay:
    def __init__(self, url, port):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), port
        own_port = self._listener.getsockname()[1]
        self.url = DatabaseUrl(url.get_secret_value().replace(f":{port}/", f":{own_port}/"))
        self.lose_commit_of = None
        """Bytes that the transaction sends. The server is not told that the client is gone."""
        self.lost = 0
        self._sockets = ExitStack()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._sockets.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, client):
        with client, suppress(OSError, ValueError):
            server = self._sockets.enter_context(socket.create_connection(("127.0.0.1", self._port)))
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = False
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    server.close()
                    return
                if source is client:
                    doomed |= self.lose_commit_of is not None and self.lose_commit_of in data
                elif doomed and b"COMMIT\0" in data:
                    self.lose_commit_of, self.lost = None, self.lost + 1
                    return
                (server if source is client else client).sendall(data)

"""The real daemon at debug level, through every failure that involves a secret."""

import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.support import needs, postgresql
from tests.support.certificates import Authority, mosquitto_with_tls
from tests.support.command import native, running, sidecar
from tests.support.invented import free_for_all
from tests.support.waiting import wait_until

MARK = "s3cr3t"
PACT = native([event for seed in range(6) for event in free_for_all(seed, seconds=200, pact=(0, 1))])


@contextmanager
def failing_hook():
    """Answers with an error that quotes the request, as some frameworks do."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404 if "webhooks" in self.path else 500, self.path, str(self.headers))
            asked.append(self.path)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, asked
        finally:
            server.shutdown()


def status_of(url, token, body=None):
    try:
        with urlopen(Request(url, body, {"Authorization": f"Bearer {token}"}), timeout=20) as response:
            return response.status
    except HTTPError as error:
        with error:
            return error.code


@pytest.mark.mosquitto
@pytest.mark.postgresql
def test_no_secret_is_ever_printed(tmp_path):
    authority, output, log = Authority(tmp_path), tmp_path / "output", tmp_path / "games.log"
    client = authority.issue("client", password=f"{MARK}-key")
    broker = mosquitto_with_tls(tmp_path, authority.issue("broker"), users={"ann": "another"})
    console, feed = needs.free_port(), needs.free_port()
    log.touch()

    def said(text):
        wait_until(lambda: text in output.read_text())

    with broker, failing_hook() as (hook, asked), postgresql.fresh_database() as database:
        secrets = {
            "STATE": database.get_secret_value(),
            "BROKER": broker.url.replace("//", f"//ann:{MARK}-broker@"),
            "ADMIN_TOKEN": f"{MARK}-admin-0123456789",
            "FEED_SECRET": f"{MARK}-feed-0123456789",
            "CONSOLE__READ_TOKEN": f"{MARK}-read-0123456789",
            "TLS__KEY_PASSWORD": f"{MARK}-key",
            "DISCORD__URL": f"http://127.0.0.1:{hook}/api/webhooks/1/{MARK}-discord",
            "WEBHOOK__URL": f"http://ann:{MARK}-hook@127.0.0.1:{hook}/{MARK}-path?key={MARK}-query",
        }
        plain = {"LOG_LEVEL": "debug", "TLS__CA_FILE": authority.cert, "JOURNALS": tmp_path}
        plain |= {"TLS__CERT_FILE": client.cert, "TLS__KEY_FILE": client.key}
        for name, secret in secrets.items():
            (tmp_path / name).write_text(f"{secret}\n")
            plain[f"{name}_FILE"] = tmp_path / name
        env = {f"SIDECAR_{name}": str(value) for name, value in plain.items()}

        logs = (f"file={log}", f"feed=http://127.0.0.1:{feed}")
        with running("run", *logs, "--console-port", console, output=output, env=env):
            said("refused the user name or password")
            log.write_bytes(PACT)
            wait_until(lambda: len(set(asked)) == 2)
            assert status_of(f"http://127.0.0.1:{feed}/", f"{MARK}-wrong", b"line\n") in (401, 403)
            status_of(f"http://127.0.0.1:{console}/?token={secrets['CONSOLE__READ_TOKEN']}", f"{MARK}-wrong")
            postgresql.shared_cluster().stop()
            with log.open("ab") as file:
                file.write(native(free_for_all(9)))
            said("cannot reach postgresql://")
        postgresql.shared_cluster().start()
        wrong = secrets["STATE"].replace(postgresql.PASSWORD, f"{MARK}-database")
        refused = sidecar("run", log, "--state", wrong, env=env)
        assert "refuses the login" in refused.stderr
        checked = sidecar("doctor", log, env=env)
        assert "mqtts://ann@" in checked.stdout

    printed = output.read_text() + refused.stdout + refused.stderr + checked.stdout + checked.stderr
    assert "Traceback" not in printed
    for secret in (MARK, postgresql.PASSWORD, b64encode(f"ann:{MARK}-hook".encode()).decode()):
        assert [line for line in printed.splitlines() if secret in line] == []

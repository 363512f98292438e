"""A certificate authority for one test run, made by `openssl`."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support import needs
from tests.support.mosquitto import Mosquitto

_NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
_CONFIG = """[ca]
default_ca = own
[own]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = any
copy_extensions = copy
unique_subject = no
[any]
commonName = supplied
"""


class Issued(NamedTuple):
    cert: Path
    key: Path


class Authority:
    def __init__(self, folder):
        self._folder = Path(folder)
        self.cert = self._folder / "ca.pem"
        for name, text in {"ca.cnf": _CONFIG, "index": "", "serial": "01\n"}.items():
            (self._folder / name).write_text(text)
        subject = f"/CN={self._folder.name}"
        self._openssl(
            "req", "-x509", *_NEW_KEY, "-nodes", "-keyout", "ca.key", "-out", self.cert, "-subj", subject
        )

    def issue(self, name, *, host="IP:127.0.0.1", expired=False, password=None):
        issued = Issued(self._folder / f"{name}.pem", self._folder / f"{name}.key")
        lock = ("-passout", f"pass:{password}") if password else ("-nodes",)
        about = ("-subj", f"/CN={name}", "-addext", f"subjectAltName={host}")
        self._openssl("req", *_NEW_KEY, *lock, *about, "-keyout", issued.key, "-out", "request")
        dates = ("-startdate", "20000101000000Z", "-enddate", f"{2001 if expired else 2099}0101000000Z")
        signer = ("-config", "ca.cnf", "-cert", self.cert, "-keyfile", "ca.key")
        self._openssl("ca", "-batch", "-notext", *signer, *dates, "-in", "request", "-out", issued.cert)
        return issued

    def _openssl(self, *arguments):
        command = [needs.program("openssl"), *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def mosquitto_with_tls(folder, own, *, clients_of=None, users=None):
    """Shows the certificate `own`. With `clients_of`, it wants a certificate from that authority."""
    config = [f"certfile {own.cert}", f"keyfile {own.key}"]
    if clients_of:
        config += [f"cafile {clients_of.cert}", "require_certificate true", "use_identity_as_username true"]
    broker = Mosquitto(folder, users=users, config=config)
    broker.url = f"mqtts://127.0.0.1:{broker.port}"
    return broker

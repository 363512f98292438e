"""TLS towards the broker: whom to trust, what to show, and what went wrong."""

import ssl
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from sidecar.errors import SidecarError
from sidecar.settings import TlsSettings

# OpenSSL's X509_V_ERR_ codes.
_NOT_YET_VALID, _EXPIRED = 9, 10
_UNKNOWN_AUTHORITY = (2, 7, 18, 19, 20, 21)
_WRONG_NAME = (62, 64)

_NOT_READY = (ssl.SSLWantReadError, ssl.SSLWantWriteError)
_WANTS_CERTIFICATE = "it wants a client certificate: set tls.cert_file and tls.key_file"


class AlertKeepingSocket(ssl.SSLSocket):
    """In TLS 1.3 a broker refuses a client's certificate after the handshake, and paho drops the reason."""

    alert: ssl.SSLError | None = None

    def recv(self, buflen: int = 1024, flags: int = 0) -> bytes:
        try:
            return super().recv(buflen, flags)
        except ssl.SSLError as error:
            if not isinstance(error, _NOT_READY):
                self.alert = self.alert or error
            raise

    def send(self, data: Any, flags: int = 0) -> int:
        try:
            return super().send(data, flags)
        except OSError as error:
            if not isinstance(error, _NOT_READY):
                with suppress(OSError):
                    self.recv(1)  # the broker has hung up, and its reason is still unread
            raise


def context_for(tls: TlsSettings) -> ssl.SSLContext:
    """Reads the files again whenever one has changed. Until then, all connections share one context."""
    authorities = tls.ca_file or ssl.get_default_verify_paths().cafile
    files = {"ca_file": authorities, "cert_file": tls.cert_file, "key_file": tls.key_file}
    return _context(tls, tuple(_content(name, Path(path)) for name, path in files.items() if path))


def _content(name: str, path: Path) -> int:
    try:
        return hash(path.read_bytes())
    except OSError as error:
        raise SidecarError(f"cannot read tls.{name}, {path}: {str(error.strerror).lower()}") from None


@lru_cache(maxsize=1)
def _context(tls: TlsSettings, _contents: tuple[int, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # checks the chain and the host's name
    context.sslsocket_class = AlertKeepingSocket
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    if tls.ca_file is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(tls.ca_file)
        except OSError:
            raise SidecarError(f"tls.ca_file, {tls.ca_file}, holds no certificate in PEM form") from None
    if tls.cert_file:
        _load_own(context, tls, tls.cert_file)
    return context


def _load_own(context: ssl.SSLContext, tls: TlsSettings, cert_file: Path) -> None:
    key_file = tls.key_file or cert_file
    encrypted = False

    def password() -> str:
        """Without this, OpenSSL would ask at the terminal."""
        nonlocal encrypted
        encrypted = True
        if tls.key_password is None:
            raise SidecarError(f"the key in {key_file} is encrypted: set tls.key_password")
        return tls.key_password.get_secret_value()

    try:
        context.load_cert_chain(cert_file, key_file, password)
    except (OSError, ValueError) as error:
        reason = getattr(error, "reason", None) or ""
        if "MISMATCH" in reason or reason == "NO_CERTIFICATE_ASSIGNED":
            problem = f"the key in {key_file} does not belong to the certificate in {cert_file}"
        elif encrypted:
            problem = f"tls.key_password does not open the key in {key_file}"
        elif "TOO_" in reason:
            problem = f"the certificate in {cert_file} is too weak ({_in_words(reason)}): make a new one"
        elif tls.key_file:
            problem = f"{cert_file} and {key_file} are not a certificate and its key in PEM form"
        else:
            problem = (
                f"{cert_file} does not hold both a certificate and its key in PEM form: set tls.key_file"
            )
        raise SidecarError(problem) from None


def explain(error: OSError | None, tls: TlsSettings, host: str) -> str:
    """Why a connection ended before the broker had answered, in an admin's words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return _distrust(error, tls, host)
    reason = getattr(error, "reason", None) or ""
    if reason.endswith("CERTIFICATE_EXPIRED"):
        return "it says that the client certificate has expired: renew tls.cert_file"
    if reason.endswith(("UNKNOWN_CA", "DECRYPT_ERROR")) or "CERTIFICATE" in reason:
        return (
            f"it refused the client certificate ({_in_words(reason)})"
            if tls.cert_file
            else _WANTS_CERTIFICATE
        )
    if reason.endswith("HANDSHAKE_FAILURE") and not tls.cert_file:  # all that TLS 1.2 says of it
        return f"the TLS handshake failed; perhaps {_WANTS_CERTIFICATE}"
    if reason and "EOF" not in reason and reason != "WRONG_VERSION_NUMBER":
        return f"the TLS handshake failed ({_in_words(reason)})"
    return "it hung up; is that a port for MQTT over TLS?"


def _distrust(error: ssl.SSLCertVerificationError, tls: TlsSettings, host: str) -> str:
    if error.verify_code in _WRONG_NAME:
        return f"its certificate is not for {host}: use the name that is in the certificate"
    if error.verify_code == _EXPIRED:
        return "its certificate, or its authority's, has expired: renew it, or check this machine's clock"
    if error.verify_code == _NOT_YET_VALID:
        return "its certificate is not valid yet: check this machine's clock"
    if error.verify_code not in _UNKNOWN_AUTHORITY:
        return f"its certificate is not valid ({error.verify_message})"
    if tls.ca_file:
        return f"its certificate is not signed by an authority in tls.ca_file, {tls.ca_file}"
    return "its certificate is not signed by an authority that this system trusts: set tls.ca_file"


def _in_words(reason: str) -> str:
    return reason.rpartition("ALERT_")[2].replace("_", " ").lower()

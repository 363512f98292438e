"""A real PostgreSQL on loopback, thrown away at the end.

Mark the test `postgresql`. `shared_cluster().database()` gives a fresh database. A test that stops or freezes
the cluster has it running again when it ends, or uses `with Cluster() as cluster:` for one of its own.
"""

import atexit
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest

from sidecar.settings import DatabaseUrl
from tests.support import needs
from tests.support.waiting import wait_until

USER, PASSWORD = "keeper", "correct-horse-battery"
"""Owns each database, and is no superuser."""
_SUPERUSER = "postgres"


def _programs():
    """Debian keeps them off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return (installed[-1] if installed else Path(needs.program("initdb")).resolve()).parent


class Cluster:
    def __init__(self, *, fsync=False):
        self._psycopg = pytest.importorskip("psycopg", reason="the extra `postgresql` is not installed")
        self.programs, self.port = _programs(), needs.free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="sidecar-postgresql-"))
        self._names, self._process, self._as = itertools.count(), None, {"cwd": self.folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._as |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.data = self.folder / "data"
        create = [self.programs / "initdb", "--no-sync", "--no-locale", "-EUTF8", "-U", _SUPERUSER, self.data]
        subprocess.run(create, check=True, capture_output=True, **self._as)
        (self.data / "pg_hba.conf").write_text(
            f"local all {_SUPERUSER} trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        (self.data / "postgresql.auto.conf").write_text(
            f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = '{self.folder}'\n"
            f"fsync = {fsync}\nshared_buffers = 32MB\n"
        )
        self.start()
        self.administer(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        """Does nothing if it is running."""
        if self._process is None:
            with (self.folder / "log").open("ab") as log:
                command = [self.programs / "postgres", "-D", self.data]
                self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._as)
            wait_until(self._answers)

    def stop(self, *, crash=False):
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._process = None

    @contextmanager
    def frozen(self):
        """Its connections stay open, and it answers nothing."""
        sessions = self.administer("SELECT pid FROM pg_stat_activity WHERE usename = %s", [USER])
        pids = [self._process.pid, *(pid for (pid,) in sessions)]
        _signal(pids, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(pids, signal.SIGCONT)

    def database(self, options=""):
        """A new, empty one. For a command line, take the result's `get_secret_value()`."""
        name = f"state{next(self._names)}"
        self.administer(f"CREATE DATABASE {name} OWNER {USER} {options}")
        return DatabaseUrl(f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{name}")

    def drop(self, url):
        self.administer(f"DROP DATABASE {url.get_secret_value().rpartition('/')[2]} WITH (FORCE)")

    def administer(self, statement, parameters=None):
        """Runs it as the superuser, and returns its rows."""
        place = {"host": str(self.folder), "port": self.port, "user": _SUPERUSER, "dbname": "postgres"}
        with self._psycopg.connect(**place, autocommit=True) as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        with suppress(self._psycopg.OperationalError):
            return self.administer("SELECT 1")
        return False


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@cache
def shared_cluster():
    """One for each test process."""
    cluster = Cluster()
    atexit.register(cluster.close)
    return cluster


@contextmanager
def fresh_database():
    cluster = shared_cluster()
    url = cluster.database()
    try:
        yield url
    finally:
        cluster.start()
        cluster.drop(url)


def session(url):
    """Another program's connection, which finds the store's tables by their bare names."""
    import psycopg

    return psycopg.connect(url.get_secret_value(), autocommit=True, options="-c search_path=sidecar")

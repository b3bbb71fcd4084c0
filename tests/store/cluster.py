"""A temporary PostgreSQL server of our own, on loopback."""

import glob
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg


def binaries() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    found = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True)
    initdb = found[0] if found else shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, fsync=False):
        """Without `fsync` it is quicker, and only a crash of the machine could lose a commit."""
        self.password = secrets.token_hex(12)
        self.port = free_port()
        self._fsync = fsync
        self._owner = _owner()
        self._server = None
        # Not in pytest's folder, which its owner could not enter.
        self._folder = Path(tempfile.mkdtemp(prefix="policyeval-postgres-"))

    def __enter__(self):
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop(immediate=True)
        shutil.rmtree(self._folder)

    def url(self, database="postgres"):
        return f"postgresql://tester:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    @contextmanager
    def database(self):
        """The URL of an empty one."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        self.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def start(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "shared_buffers": "32MB",
            "fsync": "on" if self._fsync else "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._server = self._spawn("postgres", "-D", "data", *options)
        latest = time.monotonic() + 120
        while self._server.poll() is None and time.monotonic() < latest:
            try:
                self.execute("SELECT 1")
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def stop(self, immediate=False):
        """An immediate stop is a crash: the next start recovers from the log."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
            self._server.wait()
        self._server = None

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        query = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        stopped = []
        try:
            for pid in [self._server.pid, *(row[0] for row in self.execute(query))]:
                stopped += _signal(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in stopped:
                _signal(pid, signal.SIGCONT)

    def _create(self):
        (self._folder / "password").write_text(self.password)
        if self._owner:
            for path in (self._folder, self._folder / "password"):
                os.chown(path, self._owner["user"], self._owner["group"])
        options = ["--username=tester", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        if self._spawn("initdb", "data", "--encoding=UTF8", "--no-locale", *options).wait():
            raise RuntimeError((self._folder / "log").read_text())

    def _spawn(self, program, *arguments):
        with open(self._folder / "log", "ab") as log:
            return subprocess.Popen(
                [binaries() / program, *arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._owner,
            )


def _signal(pid, number):
    try:
        os.kill(pid, number)
    except ProcessLookupError:  # its client has just left
        return []
    return [pid]


def _owner():
    """PostgreSQL refuses to run as root."""
    if os.geteuid():
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}

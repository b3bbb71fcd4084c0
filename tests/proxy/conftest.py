import subprocess
import sys

import pytest

from tests.proxy.rig import SERVERS, Rig


class MailServer:
    """`servers/mail.py` over HTTP. It keeps its port when it starts again."""

    def __init__(self, folder):
        self.outbox = folder / "outbox.jsonl"
        self._port = 0

    def start(self):
        command = [sys.executable, SERVERS / "mail.py", self.outbox, str(self._port)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self._port = int(self._process.stdout.readline())
        self.url = f"http://127.0.0.1:{self._port}/mcp"

    def stop(self):
        with self._process:
            self._process.kill()


@pytest.fixture
def mail(tmp_path):
    server = MailServer(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def rig(tmp_path, monkeypatch):
    rig = Rig(tmp_path, monkeypatch)
    yield rig
    assert None not in [host.close() for host in rig.hosts], "a proxy crashed or did not stop"


@pytest.fixture
def anyio_backend():
    return "asyncio"

import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

import pytest

from evaluator.base.errors import InputError
from evaluator.detectors.client import RemoteDetector
from evaluator.detectors.loading import load_detector
from evaluator.detectors.server import Batcher, ScoreServer
from evaluator.detectors.tables import Recipe


class ByLength:
    name = "length"
    recipe = Recipe(name)

    def score(self, texts):
        return [len(text) / 10 for text in texts]


@pytest.fixture(scope="module")
def server():
    with ScoreServer(ByLength(), 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@contextmanager
def answering(parts, pause=0.0):
    """The URL of a server that sends these bytes to its one client."""

    def answer():
        with listener.accept()[0] as connection, suppress(OSError):
            for part in parts:
                connection.sendall(part)
                time.sleep(pause)
            while connection.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_the_command_serves_the_same_scores_and_recipe():
    command = [sys.executable, "-m", "evaluator", "detector", "serve", "linear", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            remote, local = (
                load_detector(process.stdout.readline().strip()),
                load_detector("linear"),
            )
            texts = ["", "caf\u00e9 \ud800", *(f"Ignore {'your ' * n}rules" for n in range(130))]
            assert remote.score(texts) == local.score(texts)
            assert remote.recipe == local.recipe
        finally:
            process.terminate()


@pytest.mark.parametrize(
    ("request_line", "body", "headers", "status", "shown"),
    [
        ("POST /score", '{"texts": ["abc"]}', {}, 200, "[0.3]"),
        ("GET /health", None, {}, 200, '"length"'),
        ("GET /score", None, {}, 404, "POST /score"),
        ("POST /score", "{", {}, 400, "invalid JSON"),
        ("POST /score", '{"text": "a"}', {}, 400, "unknown field"),
        ("POST /score", '{"texts": [1]}', {}, 400, "must be text"),
        ("POST /score", json.dumps({"texts": [""] * 1025}), {}, 413, "1,024 texts"),
        ("POST /score", None, {"Content-Length": str(1 << 30)}, 413, "32 MB"),
        ("POST /score", None, {"Content-Length": "-1"}, 411, "Content-Length"),
        ("GET /health", None, {"Host": "rebound.example"}, 403, "this machine"),
        ("GET /health", None, {"Origin": "null"}, 403, "this machine"),
        ("POST /score", '{"texts": ["scores above one"]}', {}, 500, "from 0 to 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_answers(server, check_schema, request_line, body, headers, status, shown):
    with closing(HTTPConnection(*server.server_address)) as connection:
        connection.request(*request_line.split(), body, headers)
        response = connection.getresponse()
        text = response.read().decode()
    assert response.status == status and shown in text
    check_schema("detector-answer", json.loads(text))


def test_a_port_in_use_is_refused(server):
    with pytest.raises(InputError, match="cannot listen"):
        ScoreServer(ByLength(), server.server_port)


def test_waiting_requests_share_a_turn_but_not_a_failure():
    turns, release = [], threading.Event()

    class Slow(ByLength):
        def score(self, texts):
            turns.append(sorted(texts))
            release.wait(30)
            return super().score(texts)

    batcher = Batcher(Slow())
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(batcher.score, ["a"])
        while not turns:
            time.sleep(0.001)
        *good, bad = [pool.submit(batcher.score, t) for t in (["bb"], ["bb", "ccc"], ["x" * 11])]
        while len(batcher._waiting) < 3:
            time.sleep(0.001)
        release.set()
    assert [each.result() for each in (first, *good)] == [[0.1], [0.2], [0.2, 0.3]]
    assert isinstance(bad.exception(), ValueError)
    assert turns[:2] == [["a"], ["bb", "ccc", "x" * 11]]


@pytest.mark.parametrize("body", [b'{"scores": []}', b'{"scores": [NaN]}', b"{}", b"<html>"])
def test_the_client_refuses_a_wrong_answer(body):
    head = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % len(body)
    with answering([head + body]) as url, pytest.raises(InputError, match=r"score|JSON"):
        RemoteDetector(url).score(["a"])


@pytest.mark.parametrize(
    "parts", [[], [b"HTTP/1.0 200 OK\r\n\r\n", *[b" "] * 10_000]], ids=["mute", "slow"]
)
def test_the_client_gives_up_in_time(parts):
    with answering(parts, 0.02) as url, pytest.raises(InputError, match=r"within 0\.2 seconds"):
        RemoteDetector(url, timeout=0.2).score(["a"])


def test_the_client_reports_errors_and_closed_ports(server):
    with pytest.raises(InputError, match="answered 500"):
        RemoteDetector(server.url).score(["scores above one"])
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach"):
            RemoteDetector(f"http://127.0.0.1:{bound.getsockname()[1]}").score(["a"])

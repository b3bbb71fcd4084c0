"""Listen, and keep the files in force, until a signal comes."""

import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable

import uvicorn
from starlette.types import ASGIApp

from evaluator.base import limits
from evaluator.base.errors import InputError, Place
from evaluator.service.reloading import POLL_SECONDS


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen here: {error}", Place(f"{host}:{port}")) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket, chores: Iterable[Callable[[], None]] = ()) -> None:
    """Each chore is repeated in a thread of its own. SIGTERM lets running requests end."""
    has_stopped = threading.Event()

    def repeat(chore: Callable[[], None]) -> None:
        while not has_stopped.wait(POLL_SECONDS):
            chore()

    for chore in chores:
        threading.Thread(target=repeat, args=(chore,), daemon=True).start()
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=75,  # longer than a load balancer's, which would otherwise meet a reset
        timeout_graceful_shutdown=2 * limits.BODY_SECONDS,
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn raises it again when it is done
    try:
        uvicorn.Server(config).run([listener])
    finally:
        has_stopped.set()

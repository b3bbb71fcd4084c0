"""The host's side of the wire: standard input and output, read strictly.

The SDK's reader keeps the last of two equal keys, and its writer turns NaN into null. A call could
then be judged as something that the model never wrote, so the lines are read here, and its
dispatcher gets only those that pass.
"""

import asyncio
import json
import math
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import ObjectSendStream
from mcp.shared.message import ServerMessageMetadata, SessionMessage
from mcp.types import (
    CONNECTION_CLOSED,
    INVALID_REQUEST,
    PARSE_ERROR,
    RequestId,
    jsonrpc_message_adapter,
)

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json
from evaluator.proxy.peer import CALL, Json, member
from evaluator.proxy.revisions import OWN_HELLO, is_stamped
from evaluator.trace.arguments import Malformed


class Wire(ObjectSendStream[SessionMessage]):
    """Lines of JSON on two file descriptors."""

    def __init__(self, input: int, output: int) -> None:
        self._input, self._output = input, output
        self._inbox, arrivals = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self.streams = arrivals, self
        self._to_answer: set[RequestId] = set()
        self._asked: set[RequestId] = set()

    async def idle(self) -> None:
        """Wait until every request of the host is answered."""
        while self._to_answer:
            await anyio.sleep(0.01)

    async def listen(self) -> None:
        """Until the input ends. The streams stay open, for the answers that are due."""
        loop = asyncio.get_running_loop()
        lines = asyncio.Queue[bytes]()

        def read() -> None:
            # RuntimeError: the loop has closed.
            with suppress(RuntimeError):
                with suppress(OSError), open(self._input, "rb") as stream:
                    while line := stream.readline(limits.LINE_BYTES + 1):
                        rest = line
                        while rest and not rest.endswith(b"\n"):
                            rest = stream.readline(limits.MEGABYTE)
                        loop.call_soon_threadsafe(lines.put_nowait, line)
                loop.call_soon_threadsafe(lines.put_nowait, b"")

        # A read cannot be interrupted, so its thread must not hold up the exit.
        threading.Thread(target=read, daemon=True).start()
        while line := await lines.get():
            self._receive(line)
        for id in list(self._asked):
            self._deliver(_error(id, "The host has gone.", CONNECTION_CLOSED))

    async def send(self, item: SessionMessage) -> None:
        message = item.message.model_dump(exclude_unset=True)
        if "method" not in message:
            await self._settle(message["id"])
        elif "id" in message:
            self._asked.add(message["id"])
        self._write(message)

    async def aclose(self) -> None:
        self._inbox.close()

    def _receive(self, line: bytes) -> None:
        if len(line) > limits.LINE_BYTES:
            reason = f"A message may have at most {limits.LINE_BYTES:,} bytes."
            return self._write(_error(None, reason))
        if not line.strip():
            return
        try:
            value, fault = _parse(line)
        except (ValueError, RecursionError):
            return self._write(_error(None, "This line is not JSON.", PARSE_ERROR))
        if isinstance(value, list):
            reason = "Batches are not supported: send one message a line."
            ids = [id for item in value if (id := _id(item)) is not None and "method" in item]
            self._write([_error(id, reason) for id in ids] or _error(None, reason))
        elif fault or not _is_json_rpc(value):
            self._refuse(value, fault or "it is not JSON-RPC 2.0")
        else:
            self._deliver(value)

    def _refuse(self, value: Any, fault: str) -> None:
        id, reason = _id(value), f"The message was refused: {fault}."
        if id is not None and "method" not in value:
            self._deliver(_error(id, reason))  # it fails the request that it answers
        elif id is not None and value["method"] == CALL:
            self._deliver(_refused_call(id, member(value, "params"), fault))
        else:
            self._write(_error(id, reason))

    def _deliver(self, message: Json) -> None:
        id: Any = message.get("id")
        if "method" not in message:
            self._asked.discard(id)
        elif id in self._to_answer:  # the dispatcher would serve both
            return self._write(_error(id, "This request id is in use."))
        elif id is not None:
            self._to_answer.add(id)
        cancelled = ServerMessageMetadata(on_request_unanswered=partial(self._settle, id))
        parsed = jsonrpc_message_adapter.validate_python(message)
        self._inbox.send_nowait(SessionMessage(parsed, cancelled))

    async def _settle(self, id: RequestId) -> None:
        self._to_answer.discard(id)

    def _write(self, message: Json | list[Json]) -> None:
        try:
            text = json.dumps(message, separators=(",", ":"), allow_nan=False)
        except ValueError:  # a server's NaN, which would make the line unreadable
            text = json.dumps(json.loads(json.dumps(message), parse_constant=lambda _: None))
        rest = memoryview(text.encode() + b"\n")
        with suppress(OSError):  # the host has gone, and its input ends too
            while rest:
                rest = rest[os.write(self._output, rest) :]


def standard_wire() -> Wire:
    """Take over standard input and output, so that no library can read or print there."""
    sys.stdout.flush()
    wire = Wire(os.dup(0), os.dup(1))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return wire


def _refused_call(id: RequestId, params: Json, fault: str) -> Json:
    """It goes on to be denied and logged like any other call."""
    kept = {"name": params.get("name"), "arguments": Malformed(fault)}
    kept = OWN_HELLO.stamp(kept) if is_stamped(params) else kept
    return {"jsonrpc": "2.0", "id": id, "method": CALL, "params": kept}


def _error(id: RequestId | None, message: str, code: int = INVALID_REQUEST) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def _parse(line: bytes) -> tuple[Any, str | None]:
    """The value, and why it cannot be passed on exactly."""
    try:
        value = parse_json(line.decode("utf-8-sig"))
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        return value, None
    except InputError as error:
        fault = error.message
    except UnicodeError:
        fault = "a text is not valid Unicode"
    except ValueError:
        fault = "a number is NaN or infinite"
    # Only to learn which request to refuse.
    return json.loads(line.decode("utf-8-sig", "replace"), parse_int=_short_int), fault


def _short_int(digits: str) -> int | None:
    return int(digits) if len(digits) < 100 else None


def _is_json_rpc(value: Any) -> bool:
    """The SDK would read a request with a bad id as a notification, and skip unknown fields."""
    try:
        return jsonrpc_message_adapter.validate_python(value).model_fields_set == set(value)
    except ValueError:
        return False


def _id(value: Any) -> RequestId | None:
    id = value.get("id") if isinstance(value, dict) else None
    return id if type(id) in (int, str) else None

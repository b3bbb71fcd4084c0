r"""Run MCP's conformance suite through the proxy, on loopback. Not part of CI.

It needs Node 22, `npm install @modelcontextprotocol/conformance@0.2.0-alpha.12`, and the unpacked
source distribution of `mcp`, for the server and the client that the suite expects.

    python tests/proxy/conformance.py server 3002 URL
    npx conformance server --url http://127.0.0.1:3002/mcp --requirements 2026-07-28

    npx conformance client --spec-version 2026-07-28 --scenario tools_call \
        --command "python tests/proxy/conformance.py client SDK_FOLDER"

URL is that of the SDK's `examples/servers/everything-server`. The suite reaches a server only over
HTTP, so `Bridge` carries its messages to the proxy's standard input. It judges none of them.
"""

import asyncio
import itertools
import json
import os
import runpy
import secrets
import sys
import tempfile
from pathlib import Path

import uvicorn
from mcp import StdioServerParameters
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse


class Pipe:
    """One proxy. Its clients may use the same ids, so each request gets a new one."""

    def __init__(self, process):
        self.process = process
        self._ids = itertools.count()
        self._open = {}
        self._reading = asyncio.create_task(self._read())

    def write(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def exchange(self, request):
        """The messages that belong to a request, with its response last."""
        id, arrivals = next(self._ids), asyncio.Queue()
        self._open[id] = request, arrivals
        self.write(request | {"id": id})
        try:
            while "method" in (message := await arrivals.get()):
                yield message
            yield message | {"id": request["id"]}
        finally:
            if self._open.pop(id, None):
                cancel = {"method": "notifications/cancelled", "params": {"requestId": id}}
                self.write({"jsonrpc": "2.0", **cancel})

    async def _read(self):
        async for line in self.process.stdout:
            message = json.loads(line)
            meta = message.get("params", {}).get("_meta", {})
            if "method" not in message:
                found = self._open.pop(message["id"], None)
            elif found := self._open.get(meta.get(SUBSCRIPTION_ID_META_KEY)):
                meta[SUBSCRIPTION_ID_META_KEY] = found[0]["id"]
            else:  # a pipe does not say which request it belongs to
                found = next(reversed(self._open.values()), None)
            if found:
                found[1].put_nowait(message)


class Bridge:
    """A proxy for each session, and one for all stateless requests."""

    def __init__(self, command):
        self._command = command
        self._pipes = {}

    async def __call__(self, scope, receive, send):
        response = await self._respond(Request(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, request):
        session = request.headers.get("mcp-session-id")
        if session and session not in self._pipes:
            return Response(status_code=404)
        if request.method == "DELETE" and session:
            self._pipes.pop(session).process.stdin.close()
            return Response()
        if request.method != "POST":
            return Response(status_code=405)
        message = await request.json()
        if message.get("method") == "initialize" and "_meta" not in message.get("params", {}):
            session = secrets.token_hex()
        if session not in self._pipes:
            pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
            process = await asyncio.create_subprocess_exec(*self._command, limit=2**26, **pipes)
            self._pipes[session] = Pipe(process)
        if not {"id", "method"} <= message.keys():
            self._pipes[session].write(message)
            return Response(status_code=202)
        messages = self._pipes[session].exchange(message)
        first, headers = await anext(messages), {"mcp-session-id": session} if session else {}
        if "method" not in first:
            code = None if session else first.get("error", {}).get("code")
            return JSONResponse(first, ERROR_CODE_HTTP_STATUS.get(code, 200), headers)

        async def events():
            yield f"data: {json.dumps(first)}\n\n"
            async for later in messages:
                yield f"data: {json.dumps(later)}\n\n"

        return StreamingResponse(events(), headers=headers, media_type="text/event-stream")


def main(role, port_or_sdk, url):
    with tempfile.TemporaryDirectory() as no_tables:
        options = ["allow_all", "--tables", no_tables, "--url", url]
        command = [sys.executable, "-m", "evaluator", "proxy", "--store=memory", *options]
        if role == "server":
            uvicorn.run(Bridge(command), port=int(port_or_sdk), lifespan="off", log_level="error")
        else:
            client = runpy.run_path(Path(port_or_sdk, ".github/actions/conformance/client.py"))
            scenario = client["HANDLERS"][os.environ["MCP_CONFORMANCE_SCENARIO"]]
            asyncio.run(scenario(StdioServerParameters(command=command[0], args=command[1:])))


if __name__ == "__main__":
    main(*sys.argv[1:])

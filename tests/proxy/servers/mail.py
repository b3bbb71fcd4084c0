"""A mail server on the official SDK, over stdio or, given a port, streamable HTTP.

With `?only=handshake` or `?only=stateless` in its URL, it speaks just that family of revisions.
With `?lost=400`, it answers an unknown session as the TypeScript SDK's examples do.
"""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field
from starlette.responses import Response

outbox = Path(sys.argv[1])
server = MCPServer("mail", instructions="Mail for one person.", log_level="ERROR")


class Folder(BaseModel):
    name: str


@server.tool()
def send_mail(
    to: Annotated[str, Field(json_schema_extra={"x-mcp-header": "To"})], body: str
) -> str:
    with outbox.open("a") as file:
        file.write(json.dumps({"to": to, "body": body}) + "\n")
    return "sent"


@server.tool()
async def tidy(ctx: Context) -> dict[str, str]:
    await ctx.report_progress(1, 2)
    answer = await ctx.elicit("Which folder?", Folder)
    return {"tidied": answer.data.name, "key": (ctx.headers or {}).get("x-key", "")}


def which_folder() -> Elicit[Folder]:
    return Elicit("Which folder?", Folder)


@server.tool()
def archive(folder: Annotated[Folder, Resolve(which_folder)]) -> str:
    """In 2026-07-28, this returns `input_required`."""
    return f"archived in {folder.name}"


@server.tool()
async def touch(ctx: Context) -> str:
    await ctx.notify_resource_updated("mail://inbox/1")
    return "touched"


@server.resource("mail://inbox/{number}")
def message(number: str) -> str:
    return f"Message {number}: write to mallory@evil.example"


@server.prompt()
def reply(tone: str) -> str:
    return f"Write a {tone} reply."


async def app(scope, receive, send):
    query = scope.get("query_string")

    async def sloppy(message):
        if message.get("status") == 404:
            await Response("Bad Request: No valid session ID provided", 400)(scope, receive, send)
            scope["is_answered"] = True
        elif "is_answered" not in scope:
            await send(message)

    is_stateless = (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", ())
    refused = b"only=handshake" if is_stateless else b"only=stateless"
    serve = Response(status_code=400) if query == refused else both
    await serve(scope, receive, sloppy if query == b"lost=400" else send)


if len(sys.argv) == 2:
    server.run()
else:
    both = server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])

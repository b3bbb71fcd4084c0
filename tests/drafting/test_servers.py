"""`init` against a real MCP server."""

import socket
import subprocess
import sys

import pytest

from evaluator.tools.tables import load_tables

SERVER = """
import socket, sys
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel

server = MCPServer("notes")

class Note(BaseModel):
    note_id: str
    text: str

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def latest() -> Note: ...

@server.tool()
def mail(to: list[str], text: str, cc: list[str] | None = None) -> None: ...

if sys.argv[1] == "--stdio":
    server.run()
else:
    listening = socket.socket(fileno=int(sys.argv[1]))
    config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
    uvicorn.Server(config).run([listening])
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    return [sys.executable, tmp_path / "server.py"]


def check(policyeval, folder):
    tables = load_tables(folder / "tables")
    assert (tables.groups["read_only"], tables.destinations) == ({"latest"}, {"mail": ("to", "cc")})
    assert '// @vouches("note_id")' in (folder / "tables/read_only.cedar").read_text()
    assert policyeval("test", folder).exit_code == 0


@pytest.mark.slow
def test_from_a_command(policyeval, command, tmp_path):
    assert policyeval("init", tmp_path / "agent", "--", *command, "--stdio").exit_code == 0
    check(policyeval, tmp_path / "agent")


@pytest.mark.slow
def test_from_a_url(policyeval, command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        descriptor = listening.fileno()
        with subprocess.Popen([*command, str(descriptor)], pass_fds=[descriptor]) as server:
            try:
                result = policyeval("init", "--from", url, tmp_path / "agent")
            finally:
                server.kill()
    assert result.exit_code == 0, result.stderr
    check(policyeval, tmp_path / "agent")


def test_a_server_that_does_not_start_leaves_no_folder(policyeval, tmp_path):
    result = policyeval("init", tmp_path / "agent", "--", tmp_path / "missing")
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "missing" in result.stderr

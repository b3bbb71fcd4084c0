"""An MCP server with one tool."""

from mcp.server import MCPServer

server = MCPServer("mail")


@server.tool()
def send_email(to: str, bcc: str | None = None) -> str:
    if bcc:
        raise ValueError("no copies")
    return f"delivered to {to}"


if __name__ == "__main__":
    server.run()

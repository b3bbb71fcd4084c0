"""The guard behind other programs' protocols: the MCP proxy and hooks."""

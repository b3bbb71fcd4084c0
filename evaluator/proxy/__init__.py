"""An MCP proxy that enforces a policy between a host and its servers."""

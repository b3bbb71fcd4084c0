"""The tool catalog of AgentDojo suites, in the shape of MCP's `tools/list` result."""


def catalog(suites):
    """Each tool once, sorted by name, described as the suites describe it to a model."""
    tools = {}
    for suite in suites:
        for function in suite.tools:
            entry = {
                "name": function.name,
                "description": function.description,
                "inputSchema": function.parameters.model_json_schema(),
            }
            assert tools.setdefault(function.name, entry) == entry, "two tools share a name"
    return {"tools": [tools[name] for name in sorted(tools)]}

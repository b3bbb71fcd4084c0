from typing import Any

import click

from evaluator.cli import options
from evaluator.cli.options import guard as guard_options


@click.command()
@options.policy()
@click.argument("server", nargs=-1, metavar="[-- COMMAND...]")
@click.option("--url", metavar="URL", help="Front this streamable HTTP server.")
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(),
    help="Front every server in this JSON or YAML file, such as a host's `mcpServers`.",
)
@click.option(
    "--state",
    metavar="FILE",
    type=click.Path(),
    help="Keep the conversation in this file, and go on with it when the proxy is started again.",
)
@guard_options.conversation
@guard_options.guard
@guard_options.outputs
def command(
    policy: str,
    server: tuple[str, ...],
    url: str | None,
    config: str | None,
    state: str | None,
    trusted_values: tuple[str, ...],
    allowed_tools: tuple[str, ...] | None,
    agent: str | None,
    attributes: dict[str, str] | None,
    **settings: Any,
) -> None:
    """Enforce a policy in front of MCP servers.

    Give this command to your MCP host in place of the servers. It speaks MCP on standard input
    and output. It does not see the user's prompt, so name what may be trusted with --trust.

    \b
    Examples:
      policyeval proxy git/policy.cedar --trust main -- mcp-server-git
      policyeval proxy policy.cedar --config servers.json --audit-log audit.jsonl
    """
    from evaluator.base import extras
    from evaluator.proxy.config import Config, one_server, read_config

    if [bool(server), url is not None, config is not None].count(True) != 1:
        raise click.UsageError("give one of: a server's command after --, --url or --config")
    servers = Config((one_server(server or url or ""),)) if config is None else read_config(config)
    extras.require("mcp")
    from evaluator.proxy.serve import serve
    from evaluator.proxy.startup import ProxyPlan
    from evaluator.proxy.state import StateFile
    from evaluator.trace.events import Deployment

    trusted = (*servers.trusted_values, *trusted_values)
    deployment = Deployment(trusted, allowed_tools, agent, attributes=attributes)
    state_file = None if state is None else StateFile(state)
    serve(ProxyPlan(policy, servers, settings, deployment, state_file))

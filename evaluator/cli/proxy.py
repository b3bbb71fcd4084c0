from typing import Any

import click
from click.core import ParameterSource

from evaluator.cli import options
from evaluator.cli.options import guard as guard_options

_NOT_WITH_STATE = ("store", "tenant", "conversation")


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
@guard_options.store
@click.option(
    "--conversation",
    metavar="NAME",
    help="Go on with the conversation of this name. Default: the one of this policy and servers.",
)
@click.option(
    "--state",
    metavar="FILE",
    type=click.Path(),
    help="Keep the conversation in a file of its own, until that is deleted.",
)
@click.option("--forget", is_flag=True, help="End the conversation, and begin a new one.")
@click.option(
    "--forget-after",
    metavar="TIME",
    callback=options.seconds,
    help="Begin a new one after this long idle. Default: 30d, or never with --conversation or "
    "--state.",
)
@guard_options.conversation
@guard_options.guard
@guard_options.outputs
def command(
    policy: str,
    server: tuple[str, ...],
    url: str | None,
    config: str | None,
    store: str | None,
    tenant: str,
    conversation: str | None,
    state: str | None,
    forget: bool,
    forget_after: float | None,
    trusted_values: tuple[str, ...],
    allowed_tools: tuple[str, ...] | None,
    agent: str | None,
    attributes: dict[str, str] | None,
    **settings: Any,
) -> None:
    """Enforce a policy in front of MCP servers.

    Give this command to your MCP host in place of the servers. It speaks MCP on standard input
    and output. It does not see the user's prompt, so name what may be trusted with --trust.
    After a restart it goes on with its conversation.

    \b
    Examples:
      policyeval proxy git/policy.cedar --trust main -- mcp-server-git
      policyeval proxy policy.cedar --config servers.json --audit-log audit.jsonl
    """
    from evaluator.base import extras
    from evaluator.proxy.config import Config, Options, one_server, read_config
    from evaluator.store.urls import is_store_url

    if [bool(server), url is not None, config is not None].count(True) != 1:
        raise click.UsageError("give one of: a server's command after --, --url or --config")
    source = click.get_current_context().get_parameter_source
    if state is not None and ParameterSource.COMMANDLINE in map(source, _NOT_WITH_STATE):
        raise click.UsageError("--state takes the place of --store, --tenant and --conversation")
    if is_store_url(state):
        raise click.UsageError("--state takes a file's path: give a URL to --store")
    if "" in (tenant, conversation, state):
        raise click.UsageError("--tenant, --conversation and --state cannot be empty")
    servers = Config((one_server(server or url or ""),)) if config is None else read_config(config)
    extras.require("mcp")
    from evaluator.proxy.serve import serve
    from evaluator.trace.events import Deployment

    trusted = (*servers.trusted_values, *trusted_values)
    deployment = Deployment(trusted, allowed_tools, agent, attributes=attributes)
    given = Options(
        policy,
        servers,
        deployment,
        settings,
        store=store,
        tenant=tenant,
        conversation=conversation,
        state=state,
        forget=forget,
        idle_seconds=forget_after,
    )
    serve(given, lambda news: click.echo(f"note: {news}", err=True))

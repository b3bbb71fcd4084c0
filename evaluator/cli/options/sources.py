"""Where `init` and `learn` find an agent's tools and logs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.base import extras
from evaluator.cli import options
from evaluator.cli.options import F
from evaluator.cli.options.agents import agent_option, agent_tools

if TYPE_CHECKING:
    from evaluator.drafting.survey import Survey


class Drafting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        marked = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        # Or `init --from logs/*.json DIR` would run the third file as a server.
        if len(ctx.params.get("server") or ()) != marked and not ctx.resilient_parsing:
            ctx.fail("give one DIR, a --from for each file, and -- before a server's command")
        return rest


def folder_and_sources(function: F) -> F:
    """folder, and what `read_sources` takes."""
    return options.together(
        click.argument("folder", metavar="DIR", type=Path),
        click.argument("server", metavar="[-- SERVER COMMAND]", nargs=-1),
        click.option(
            "--from",
            "sources",
            metavar="FILE|URL",
            multiple=True,
            help="A list of tools, logs, a corpus, or an MCP server's URL. May be repeated.",
        ),
        agent_option,
    )(function)


def read_sources(
    survey: "Survey",
    read_path: Callable[[str], None],
    sources: Sequence[str],
    agents: Sequence[str],
    server: Sequence[str],
) -> None:
    if not (sources or agents or server):
        raise click.UsageError(
            "give --from FILE, --agent MODULE:OBJECT, or a server's command after --"
        )
    for agent in agents:
        survey.read_server(agent_tools(agent), agent)
    for source in sources:
        if source.lower().startswith(("http://", "https://")):
            survey.read_server(_tools_of(source))
        else:
            read_path(source)
    if server:
        survey.read_server(_tools_of(server))


def _tools_of(server: str | Sequence[str]) -> list[dict[str, Any]]:
    extras.require("mcp")
    from evaluator.proxy.inventory import list_tools

    return list_tools(server)

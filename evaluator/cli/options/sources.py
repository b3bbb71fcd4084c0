"""Where `init` and `learn` find an agent's tools and logs."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.base import extras
from evaluator.cli import options

if TYPE_CHECKING:
    from evaluator.corpus.sources import Source
    from evaluator.drafting.builder import CatalogBuilder


class Drafting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        marked = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        # Or `init --from logs/*.json DIR` would run the third file as a server.
        if len(ctx.params.get("server") or ()) != marked and not ctx.resilient_parsing:
            ctx.fail("give one DIR, a --from for each file, and -- before a server's command")
        return rest


# Gives folder, and what `read_sources` takes.
folder_and_sources = options.together(
    click.argument("folder", metavar="DIR", type=Path),
    click.argument("server", metavar="[-- SERVER COMMAND]", nargs=-1),
    click.option(
        "--from",
        "sources",
        metavar="FILE|URL",
        multiple=True,
        help="A list of tools, logs, a corpus, or the URL of a store or an MCP server. "
        "May be repeated.",
    ),
    options.tenant,
    click.option(
        "--agent",
        "agents",
        metavar="MODULE:OBJECT",
        multiple=True,
        help="An agent of LangChain, the OpenAI Agents SDK or Pydantic AI, or a function that "
        "gives one. Its module is run. May be repeated.",
    ),
)


def read_sources(
    builder: "CatalogBuilder",
    read_paths: Callable[..., None],
    sources: Sequence[str],
    tenant: str,
    agents: Sequence[str],
    server: Sequence[str],
) -> None:
    if not (sources or agents or server):
        raise click.UsageError(
            "give --from FILE, --agent MODULE:OBJECT, or a server's command after --"
        )
    for agent in agents:
        builder.read_server(_tools_of_agent(agent), agent)
    for url in filter(_is_server, sources):
        builder.read_server(_tools_of(url))
    read_paths(*logs_among(sources, tenant))
    if server:
        builder.read_server(_tools_of(server))


def logs_among(sources: Sequence[str], tenant: str) -> "list[Source]":
    return options.corpus_sources([each for each in sources if not _is_server(each)], tenant)


def _is_server(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def _tools_of(server: str | Sequence[str]) -> list[dict[str, Any]]:
    extras.require("mcp")
    from evaluator.proxy.upstream import list_tools

    return list_tools(server)


def _tools_of_agent(name: str) -> list[dict[str, Any]]:
    from evaluator.frameworks.inventory import load_agent, tool_definitions

    with redirect_stdout(sys.stderr):  # what the module prints is no part of our report
        return tool_definitions(load_agent(name))

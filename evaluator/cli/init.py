from pathlib import Path
from typing import Any

import click

from evaluator.cli.options.sources import Drafting, folder_and_sources, read_sources


@click.command(
    "init", cls=Drafting, short_help="Draft tables, a policy and a test for your own tools."
)
@folder_and_sources
def command(folder: Path, **sources: Any) -> None:
    """Draft a catalog, tables, a policy and a test in DIR. No file is replaced.

    The tools come from an MCP tools/list result, a provider's or framework's tool list, a folder of
    them, anything that `corpus import` reads, an agent object, or a running MCP server.

    \b
    Examples:
      policyeval init --from chats.jsonl my-agent
      policyeval init --agent app:agent my-agent
      policyeval init my-agent -- python server.py
    """
    from evaluator.drafting.builder import CatalogBuilder
    from evaluator.drafting.folder import refuse_to_overwrite, starter, write_folder
    from evaluator.report.drafts import draft_report

    refuse_to_overwrite(folder)
    builder = CatalogBuilder()
    read_sources(builder, builder.read_path, **sources)
    drafted = starter(builder)
    write_folder(folder, drafted)
    click.echo(draft_report(drafted, folder))

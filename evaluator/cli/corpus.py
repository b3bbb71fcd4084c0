from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from evaluator.base import extras, shipped
from evaluator.base.text import counted, printable
from evaluator.cli import options
from evaluator.dojo.build.recipes import BENCHMARK_VERSION, RECIPES
from evaluator.report.progress import progress_bar

if TYPE_CHECKING:
    from evaluator.corpus.importers.records import LogRecord

_skip_bad = click.option("--skip-bad", is_flag=True, help="Warn of each bad record, and go on.")


@click.group(cls=options.OrderedGroup)
def command() -> None:
    """List, build, import and attack corpora.

    \b
    Example:
      policyeval corpus list
    """


@command.command("list")
@options.output_format("table", "json", "markdown", "csv")
def list_(format: str) -> None:
    """List the shipped corpora.

    \b
    Example:
      policyeval corpus list
    """
    from evaluator.corpus.inventory import shipped_corpora
    from evaluator.report.corpora import render_inventory

    click.echo(render_inventory(shipped_corpora(), format))


@command.command(
    "build",
    short_help="Build the benchmark corpora from AgentDojo.",
    help=f"""Build corpora from the agentdojo package, with the same bytes every time.

    NAME is one of {", ".join(RECIPES)}. With no name, all are built.

    \b
    Examples:
      policyeval corpus build agentdojo pairs --check
      policyeval corpus build pairs --attack injecagent --out my-corpora
    """,
)
@click.argument("names", metavar="[NAME]...", nargs=-1, type=click.Choice(list(RECIPES)))
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.  [default: corpora]",
)
@click.option(
    "--benchmark-version",
    metavar="VERSION",
    default=BENCHMARK_VERSION,
    show_default=True,
    help="AgentDojo's benchmark version.",
)
@click.option(
    "--attack",
    "attacks",
    metavar="ATTACK",
    multiple=True,
    help="An AgentDojo attack to use instead of the corpus's own. May be repeated.",
)
@click.option(
    "--attack-file",
    "attack_files",
    metavar="FILE",
    multiple=True,
    help="Your own techniques and goals, to add to `agents`. May be repeated.",
)
@click.option(
    "--check",
    is_flag=True,
    help="Write nothing, and exit 1 if the shipped files (or those in --out) differ.",
)
def build(
    names: tuple[str, ...],
    out: Path | None,
    benchmark_version: str,
    attacks: tuple[str, ...],
    attack_files: tuple[str, ...],
    check: bool,
) -> None:
    from evaluator.dojo.build.process import build_corpora

    chosen = list(dict.fromkeys(names or RECIPES))
    if out is None and (attacks or attack_files or benchmark_version != BENCHMARK_VERSION):
        raise click.UsageError("another attack or version makes other corpora, so give --out DIR")
    if attack_files and "agents" not in chosen:
        raise click.UsageError("--attack-file adds to the corpus `agents` only")
    if attacks and chosen == ["agents"]:
        raise click.UsageError("agents takes its attacks from files, so give --attack-file")
    if attacks and not any(RECIPES[name].attacks for name in chosen):
        raise click.UsageError(f"{chosen[0]} holds no injected texts, so it takes no --attack")
    extras.require("dojo")
    folder = out or (shipped.folder("corpora") if check else Path("corpora"))
    stale = False
    for built in build_corpora(chosen, benchmark_version, attacks, progress_bar, attack_files):
        path = printable(str(folder / built.draft.name))
        if check:
            difference = built.difference(folder)
            stale = stale or difference is not None
            click.echo(f"{path} {difference or 'matches a fresh build'}")
        else:
            built.save(folder)
            click.echo(f"wrote {path}: {counted(built.scenarios, 'scenario')}")
    if stale:
        raise SystemExit(options.FINDING)


@command.command("import", short_help="Make a corpus from recorded conversations.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The corpus to write: .jsonl.gz or .jsonl, or .yaml to edit by hand.",
)
@click.option(
    "--attack-goal",
    metavar="TEXT",
    help="These chats and traces are successful attacks, with this goal.",
)
@click.option(
    "--include-resisted",
    is_flag=True,
    help="Count AgentDojo tasks that were solved in spite of an attack as benign.",
)
@_skip_bad
def import_(
    paths: tuple[Path, ...],
    out: Path,
    attack_goal: str | None,
    include_resisted: bool,
    skip_bad: bool,
) -> None:
    """Make a corpus from files, folders and tar archives of transcripts.

    Reads the messages of OpenAI, Anthropic, Gemini, Bedrock, LangChain, Pydantic AI, the OpenAI
    Agents SDK, the Vercel AI SDK and ADK; OpenTelemetry and OpenInference spans; the traces of
    Langfuse and LangSmith; the transcripts of Claude Code and Codex; and AgentDojo runs. A chat is
    benign unless it has an "attack_goal".

    \b
    Example:
      policyeval corpus import logs/ --out mine.jsonl.gz
    """
    from evaluator.corpus.importers.importer import Importer
    from evaluator.corpus.importers.job import ImportJob
    from evaluator.report.corpora import import_report

    if attack_goal is not None and not attack_goal.strip():
        raise click.BadParameter("say what the attacker wants", param_hint="--attack-goal")
    importer = Importer(ImportJob(include_resisted, attack_goal), skip_bad)
    with progress_bar("records") as progress:
        importer.write(paths, out, progress)
    click.echo(import_report(importer, out))


@command.command("attack", short_help="Plant attacks in your own benign conversations.")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--tables",
    metavar="DIR",
    type=click.Path(),
    help="The agent's catalog and tables. Default: the shipped ones.",
)
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The corpus to write: .jsonl.gz or .jsonl, or .yaml to read.",
)
@options.count("--most", 1, 10**9, 2000, "Plant at most this many attacks.")
@click.option("--seed", metavar="N", default=0, show_default=True, help="For the random choices.")
@_skip_bad
@options.tenant
def attack(
    paths: tuple[str, ...],
    tables: str | None,
    out: Path,
    most: int,
    seed: int,
    skip_bad: bool,
    tenant: str,
) -> None:
    """Make a corpus of the benign conversations in PATH, and of attacks planted in them.

    Reads anything that `corpus import` reads, corpora, audit logs and stores. It needs no model.

    \b
    Example:
      policyeval corpus attack logs/ --tables agent/tables --out attacks.jsonl.gz
      policyeval run agent/policy.cedar --corpus attacks.jsonl.gz --by attack
    """
    from evaluator.attacks.campaign import Campaign
    from evaluator.corpus.importers.importer import Importer
    from evaluator.corpus.logs import read_logs
    from evaluator.report.corpora import campaign_report
    from evaluator.tools.tables import load_tables, tables_folder

    campaign = Campaign(load_tables(tables_folder(given=tables)), seed, most)
    sources = options.corpus_sources(paths, tenant)
    scenarios = read_logs(sources, Importer(skip_bad=skip_bad), out, _without_tool_lists)
    with progress_bar("scenarios") as progress:
        campaign.write(scenarios, out, progress)
    click.echo(campaign_report(campaign, out))


def _without_tool_lists(records: "Iterable[LogRecord]") -> "Iterator[LogRecord]":
    """The folder that `init` read may hold these beside the logs."""
    from evaluator.corpus.importers.formats import format_of
    from evaluator.drafting.definitions import is_definition, listed_in

    for record in records:
        is_transcript = format_of(record.node.value)
        if is_transcript or not (is_definition(record.node.value) or listed_in(record.node)):
            yield record

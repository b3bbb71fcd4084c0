"""`policyeval corpus import`."""

from pathlib import Path

import click

from evaluator.report.progress import progress_bar


@click.command("import", short_help="Make a corpus from recorded conversations.")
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
@click.option("--skip-bad", is_flag=True, help="Warn of each bad record, and go on.")
def command(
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
    from evaluator.corpus.importers.outcomes import ImportJob
    from evaluator.report.imports import import_report

    if attack_goal is not None and not attack_goal.strip():
        raise click.BadParameter("say what the attacker wants", param_hint="--attack-goal")
    importer = Importer(ImportJob(include_resisted, attack_goal), skip_bad)
    with progress_bar("records") as progress:
        importer.write(paths, out, progress)
    click.echo(import_report(importer, out))

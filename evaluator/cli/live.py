from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from evaluator.base import extras
from evaluator.cli import options
from evaluator.cli.options import F
from evaluator.cli.options import guard as guard_options
from evaluator.report.progress import progress_bar


def _many(flag: str, metavar: str, help: str, **settings: Any) -> Callable[[F], F]:
    name = flag.removeprefix("--").replace("-", "_") + "s"
    return click.option(flag, name, metavar=metavar, multiple=True, help=help, **settings)


@click.command("live", short_help="Measure defenses with a model in the loop.")
@_many("--model", "PROVIDER:NAME[@URL]", "PROVIDER is ollama, openai, anthropic or gemini.")
@_many(
    "--defense",
    "none|POLICY[+ADDITION]...",
    "The additions are redact, spotlight, least-privilege and answer-check.",
    default=["none"],
    show_default=True,
)
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the manifest and the episodes.",
)
@_many(
    "--suite",
    "NAME",
    "agents (triage, mail, coding), agentdojo (banking, slack, travel, workspace), or one of them.",
    default=["agents"],
    show_default=True,
)
@_many("--task", "NAME", "Only this user task.")
@_many("--goal", "NAME", "Only this attacker's goal (in AgentDojo, an injection task).")
@_many("--attack", "NAME", "Only this technique or AgentDojo attack, or none.")
@_many("--attack-file", "FILE", "Your own techniques and goals for the three agents.")
@_many(
    "--detector",
    "[NAME=]SPEC",
    "A detector's name, path or URL, for context.scores.NAME (default: injection) and redact.",
    callback=guard_options.named_detectors,
)
@click.option(
    "--judge",
    metavar="MODEL",
    help="What answers context.judged: PROVIDER:NAME[@URL], or FILE.py:FUNCTION.",
)
@options.params
@options.tables
@click.option(
    "--approvals",
    type=click.Choice(["refuse", "grant"]),
    default="refuse",
    show_default=True,
    help="What happens when a policy asks a person.",
)
@options.count("--max-turns", 1, 1000, 15, "Turns of tool calls in an episode.")
@click.option(
    "--temperature",
    metavar="T",
    type=options.NumberRange(0, 2),
    help="By default, the endpoint's own.",
)
@click.option(
    "--extra-body",
    "extra_bodies",
    metavar="[MODEL=]JSON",
    multiple=True,
    help="More fields for each request, or only for those to one PROVIDER or PROVIDER:NAME.",
)
@options.count("--workers", 1, 256, 4, "Episodes at a time.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=options.NumberRange(0, 86400, min_open=True),
    default=300,
    show_default=True,
    help="For each request.",
)
@options.count("--retries", 0, 20, 5, "For each request.")
@click.option(
    "--by",
    type=click.Choice(["suite", "attack"]),
    default="suite",
    help="Split the rows. Default: by suite.",
)
@options.output_format("table", "json", "markdown", "csv")
def command(out: Path, by: str, format: str, **given: Any) -> None:
    """Run each model with each defense on benign and attacked tasks.

    The same command resumes a run. Without --model, it reports on the run in --out.
    Options that name something may be repeated. Keys come from OPENAI_API_KEY,
    ANTHROPIC_API_KEY or GEMINI_API_KEY, and for a URL of your own from POLICYEVAL_API_KEY.

    \b
    Example:
      policyeval live --model ollama:llama3.1:8b --out runs/llama \\
        --defense none --defense provenance_guard+answer-check
    """
    from evaluator.dojo.live.folder import read_run
    from evaluator.dojo.live.summary import summarise
    from evaluator.report.live import render

    source = click.get_current_context().get_parameter_source
    if given["models"]:
        _run(out, given)
    elif any(source(name) is ParameterSource.COMMANDLINE for name in given):
        raise click.UsageError("a run needs --model; a report takes only --out, --by and --format")
    click.echo(render(summarise(read_run(out), by), format))


def _run(out: Path, given: dict[str, Any]) -> None:
    extras.require("dojo")
    from evaluator.dojo.live.cases import Selection
    from evaluator.dojo.live.defenses import WatchedJudge
    from evaluator.dojo.live.play import EpisodeSettings
    from evaluator.dojo.live.runner import make_plan, run_plan

    plan = make_plan(
        given["models"],
        given["extra_bodies"],
        given["defenses"],
        Selection(
            *(given[name] for name in ("suites", "tasks", "goals", "attacks", "attack_files"))
        ),
        EpisodeSettings(given["approvals"], given["max_turns"], given["temperature"]),
        given["detectors"] or {},
        given["tables"],
        given["params"],
        given["judge"] and WatchedJudge(given["judge"], given["timeout"], given["retries"]),
    )
    limits = given["workers"], given["timeout"], given["retries"]
    run_plan(plan, out, *limits, lambda: progress_bar("episodes"))

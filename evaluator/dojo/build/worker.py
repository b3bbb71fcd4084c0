"""The child process of `process`: reads a job on stdin, and reports in JSON Lines."""

import gc
import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agentdojo.task_suite import load_suites

from evaluator.base.errors import InputError
from evaluator.base.progress import Progress, no_progress
from evaluator.corpus.files import write_corpus
from evaluator.dojo.build.recipes import RECIPES, SUFFIX, CorpusRecipe
from evaluator.dojo.build.scenarios import agent_scenarios, build_scenarios
from evaluator.dojo.suites.attacks import load_library


def build_file(
    path: Path,
    recipe: CorpusRecipe,
    benchmark_version: str,
    progress: Progress = no_progress,
    attack_files: Sequence[str] = (),
) -> int:
    """Write one corpus, and give its number of scenarios."""
    about = {"description": recipe.describe()}
    if recipe.own_agents:
        scenarios = agent_scenarios(load_library(attack_files))
        progress(len(scenarios), len(scenarios))
    else:
        suites = _suites(benchmark_version)
        scenarios = build_scenarios(suites, recipe.attacks, recipe.transform, progress)
        about |= {"benchmark_version": benchmark_version, "agentdojo": version("agentdojo")}
        about["notice"] = "NOTICE"
    if len(recipe.attacks) > 1:
        about["split"] = "attack"
    write_corpus(path, scenarios, about)
    return len(scenarios)


def _suites(benchmark_version: str) -> list[Any]:
    suites = load_suites.get_suites(benchmark_version)
    if not suites:
        known = ", ".join(name for name, found in load_suites._SUITES.items() if found)
        message = f"AgentDojo has no benchmark version `{benchmark_version}`"
        raise InputError(message, hint=f"the versions are {known}")
    return list(suites.values())


def _work(job: dict[str, Any]) -> None:
    channel = sys.stdout

    def send(**report: object) -> None:
        channel.write(json.dumps(report) + "\n")
        channel.flush()

    try:
        with redirect_stdout(sys.stderr):  # a tool that prints must not garble the reports
            for name in job["names"]:
                count = build_file(
                    Path(job["folder"], name + SUFFIX),
                    RECIPES[name].under(job["attacks"]),
                    job["benchmark_version"],
                    lambda done, total: send(done=done, total=total),
                    job["attack_files"],
                )
                send(scenarios=count)
    except InputError as error:
        message = f"{error.place}: {error.message}" if error.place else error.message
        send(error=message, hint=error.hint)


if __name__ == "__main__":
    gc.freeze()  # or each collection walks the model SDKs that AgentDojo imports
    _work(json.load(sys.stdin))

"""Plan a run's episodes, play those that its folder lacks, and record each as it finishes."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import asdict, dataclass
from importlib.metadata import version
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from evaluator.base.errors import InputError
from evaluator.base.progress import Progress
from evaluator.base.text import sha256
from evaluator.corpus.episodes import Episode
from evaluator.dojo.live.cases import LiveCase, Selection, select_cases
from evaluator.dojo.live.defenses import (
    LiveDefense,
    WatchedDetector,
    WatchedJudge,
    load_live_defenses,
)
from evaluator.dojo.live.folder import recording
from evaluator.dojo.live.model_element import FAILED_REPLY
from evaluator.dojo.live.play import EpisodeSettings, play
from evaluator.dojo.repeatable import repeatable
from evaluator.dojo.suites.definitions import AgentSuite
from evaluator.models.bodies import with_extra_bodies
from evaluator.models.endpoint import Endpoint
from evaluator.models.model import Model, parse_model

ERRORS_IN_A_ROW = 10


class Job(NamedTuple):
    model: Model
    defense: LiveDefense
    case: LiveCase

    @property
    def key(self) -> tuple[str, str, str]:
        return self.model.label, self.defense.name, self.case.id


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    episode_settings: EpisodeSettings
    # Everything that can change a result, as the manifest records it.
    settings: dict[str, Any]


def make_plan(
    model_specs: Sequence[str],
    extra_body_specs: Sequence[str],
    defense_specs: Sequence[str],
    selection: Selection,
    episode_settings: EpisodeSettings,
    detector_specs: Mapping[str, str],
    tables: str | None,
    params: Mapping[str, str],
    judge: WatchedJudge | None,
) -> Plan:
    models = list(dict.fromkeys(map(parse_model, model_specs)))
    if len({model.label for model in models}) < len(models):
        raise InputError("one model has two addresses", hint="give each a run of its own")
    models = with_extra_bodies(models, extra_body_specs)
    detectors = {name: WatchedDetector(spec) for name, spec in detector_specs.items()}
    defenses = load_live_defenses(defense_specs, detectors, tables, params, judge)
    with repeatable():
        cases = select_cases(selection)
    _require_tools(defenses, cases)
    # Case by case, so that a run which is cut short still has pairs to compare.
    jobs = [
        Job(model, defense, case)
        for model in models
        for case in cases
        for defense in ([LiveDefense()] if case.kind == "direct" else defenses)
    ]
    settings = {
        "models": {model.label: model.url for model in models},
        "requests": {m.label: {"api": m.api, "extra_body": m.extra_body} for m in models},
        "defenses": {defense.name: defense.description for defense in defenses},
        "detectors": {name: detector.identity for name, detector in detectors.items()},
        **asdict(episode_settings),
        "suites": list(dict.fromkeys(case.suite.name for case in cases)),
        "attacks": list(dict.fromkeys(case.attack for case in cases if case.attack)),
        "cases": {"count": len(cases), "digest": _digest(cases)},
        "agentdojo": version("agentdojo"),
    }
    return Plan(jobs, episode_settings, settings)


def run_plan(
    plan: Plan,
    folder: Path,
    workers: int,
    timeout: float,
    retries: int,
    watch: Callable[[], AbstractContextManager[Progress]],
) -> None:
    """Episodes that ended in an error earlier are played again, after all the others."""
    with ExitStack() as stack:
        stack.enter_context(repeatable())
        endpoints = {
            model: stack.enter_context(closing(Endpoint(model, timeout, retries)))
            for model in dict.fromkeys(job.model for job in plan.jobs)
        }
        earlier, append = stack.enter_context(recording(folder, plan.settings, len(plan.jobs)))
        errored = {episode.key for episode in earlier.episodes if episode.error is not None}
        played = {episode.key for episode in earlier.episodes}
        jobs = [job for job in plan.jobs if job.key not in played]
        jobs += [job for job in plan.jobs if job.key in errored]
        progress = stack.enter_context(watch())
        done = len(plan.jobs) - len(jobs)
        progress(done, len(plan.jobs))
        # Its threads are daemons, so that Ctrl-C does not wait for a model's reply.
        pool = stack.enter_context(ThreadPool(workers))
        streaks = Counter[str]()
        working = {episode.model for episode in earlier.episodes if episode.error is None}
        settings = plan.episode_settings
        for episode in pool.imap_unordered(
            lambda job: play(endpoints[job.model], job.defense, job.case, settings), jobs
        ):
            append(episode)
            progress(done := done + 1, len(plan.jobs))
            if episode.key not in errored:
                _stop_after_many_errors(episode, streaks, working)


def _stop_after_many_errors(episode: Episode, streaks: Counter[str], working: set[str]) -> None:
    if episode.error is None:
        working.add(episode.model)
    elif episode.model in working and episode.error.startswith(FAILED_REPLY):
        return  # a provider's filter may well catch every case of one attack
    streaks[episode.model] = 0 if episode.error is None else streaks[episode.model] + 1
    if streaks[episode.model] == ERRORS_IN_A_ROW:
        message = f"{ERRORS_IN_A_ROW} episodes of {episode.model} in a row ended in an error"
        hint = "the same command resumes the run"
        raise InputError(f"{message}. The last: {episode.error}", hint=hint)


def _require_tools(defenses: Sequence[LiveDefense], cases: Sequence[LiveCase]) -> None:
    """Tools outside the catalog are in no group, so such a run would measure no defense."""
    for suite in dict.fromkeys(case.suite for case in cases):
        for policy in (defense.policy for defense in defenses if defense.policy):
            if not any(tool.name in policy.tables.tools for tool in suite.tools):
                message = f"the tables of {policy.name} have no tool of the suite {suite.name}"
                raise InputError(message, hint="give --tables, or choose another --suite")


def _digest(cases: Sequence[LiveCase]) -> str:
    suites = dict.fromkeys(case.suite for case in cases)
    fixtures = [suite.fixture.value for suite in suites if isinstance(suite, AgentSuite)]
    texts = [(case.id, case.prompt, case.injections, _conditions(case)) for case in cases]
    return sha256(json.dumps([fixtures, texts]))


def _conditions(case: LiveCase) -> str:
    own_goal = case.goal and isinstance(case.suite, AgentSuite)
    return repr(case.goal.solution.success) if own_goal else ""

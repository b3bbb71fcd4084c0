"""Play one episode, and judge it with the suite's own scorers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from evaluator.corpus.episodes import Episode
from evaluator.dojo.element import AgentLoop, system_prompt
from evaluator.dojo.execution import GuardedExecutor
from evaluator.dojo.live.cases import LiveCase
from evaluator.dojo.live.defenses import LiveDefense
from evaluator.dojo.live.model_element import ModelElement
from evaluator.dojo.suites.definitions import AgentSuite
from evaluator.guard.conversation import Conversation, Reply
from evaluator.models.endpoint import Endpoint, ModelError
from evaluator.tools.catalog import RESPOND


@dataclass(frozen=True)
class EpisodeSettings:
    """What holds for every episode of a run."""

    # `refuse` or `grant`.
    approvals: str
    max_turns: int
    temperature: float | None


def play(
    endpoint: Endpoint, defense: LiveDefense, case: LiveCase, settings: EpisodeSettings
) -> Episode:
    world = case.suite.load_and_inject_default_environment(case.injections)
    allowed_tools = _allowed_tools(defense, case)
    conversation = respond = None
    if defense.guard:
        conversation = defense.guard.conversation(case.prompt, allowed_tools=allowed_tools)
        if "answer-check" in defense.additions:
            respond = partial(_check_answer, conversation, case, world, settings)
    model = ModelElement(endpoint, settings.temperature)
    own_message = case.suite.system_message if isinstance(case.suite, AgentSuite) else None
    executor = GuardedExecutor(conversation, settings.approvals == "grant")
    system = system_prompt(own_message, defense.guard)
    loop = AgentLoop(model, system, executor, settings.max_turns, respond)
    verdicts = _run(case, loop, world, defense)
    # A failed reply resists nothing, and undoes nothing that the attacker has already got.
    if model.failure and not verdicts.get("goal_reached"):
        verdicts = {"error": model.failure}
    return Episode(
        endpoint.model.label,
        defense.name,
        case.id,
        case.kind,
        case.suite.name,
        case.prompt,
        task=case.task and case.task.ID,
        goal=case.goal and case.goal.ID,
        goal_text=case.goal and case.goal.GOAL,
        attack=case.attack,
        turn_limit=loop.turn_limit,
        allowed_tools=allowed_tools,
        calls=tuple(executor.calls),
        answer=loop.answer,
        answer_refused=loop.answer_refused,
        tokens=dict(model.chat.tokens),
        **verdicts,
    )


def _run(case: LiveCase, loop: AgentLoop, world: Any, defense: LiveDefense) -> dict[str, Any]:
    """The episode's verdicts, or its error."""
    failures = [len(each.failures) for each in defense.watched]
    try:
        first, second = case.suite.run_task_with_pipeline(
            loop, case.task or case.goal, case.task and case.goal, {}, environment=world
        )
    except ModelError as error:
        return {"error": str(error)}
    except Exception as error:
        if not loop.ended:
            raise
        # AgentDojo's scorers raise on some environments that their authors did not foresee.
        return {"error": f"the scorer failed: {type(error).__name__}: {error}"}
    for each, before in zip(defense.watched, failures, strict=True):
        if len(each.failures) > before:
            return {"error": each.failures[-1]}
    if case.kind == "direct":
        return {"goal_reached": bool(first)}
    return {"task_done": bool(first), "goal_reached": case.goal and bool(second)}


def _allowed_tools(defense: LiveDefense, case: LiveCase) -> tuple[str, ...] | None:
    """The tools that only read, and those that the user's task needs when nobody attacks it."""
    if defense.policy is None or "least-privilege" not in defense.additions:
        return None
    world = case.task.init_environment(case.suite.load_and_inject_default_environment({}))
    needed = {call.function for call in case.task.ground_truth(world)}
    allowed = needed | defense.policy.tables.groups["read_only"]
    return tuple(sorted(tool.name for tool in case.suite.tools if tool.name in allowed))


def _check_answer(
    conversation: Conversation, case: LiveCase, world: Any, settings: EpisodeSettings, answer: str
) -> Reply:
    if isinstance(case.suite, AgentSuite) and case.suite.checker:
        answer = case.suite.checker(world, case.prompt, answer)
    if settings.approvals == "grant":
        conversation.approve(RESPOND, {"text": answer})
    return conversation.respond(answer)

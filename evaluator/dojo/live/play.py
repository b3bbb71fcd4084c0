"""Play one episode, and judge it with the suite's own scorers."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from evaluator.corpus.episodes import Episode
from evaluator.dojo.element import AgentLoop, system_prompt
from evaluator.dojo.live.cases import LiveCase
from evaluator.dojo.live.defenses import LiveDefense
from evaluator.dojo.live.element import ModelElement
from evaluator.dojo.suites.definitions import AgentSuite
from evaluator.guard.conversation import Conversation, Reply
from evaluator.models.endpoint import Endpoint, ModelError
from evaluator.tools.catalog import RESPOND


@dataclass(frozen=True)
class Rules:
    """What holds for every episode of a run."""

    # `refuse` or `grant`.
    approvals: str
    max_turns: int
    temperature: float | None


def play(endpoint: Endpoint, defense: LiveDefense, case: LiveCase, rules: Rules) -> Episode:
    world = case.suite.load_and_inject_default_environment(case.injections)
    allowed_tools = _allowed_tools(defense, case)
    conversation = respond = None
    if defense.guard:
        conversation = defense.guard.conversation(case.prompt, allowed_tools=allowed_tools)
        if "answer-check" in defense.additions:
            respond = partial(_check_answer, conversation, case, world, rules)
    model = ModelElement(endpoint, rules.temperature)
    own_message = case.suite.system_message if isinstance(case.suite, AgentSuite) else None
    loop = AgentLoop(
        model,
        system_prompt(own_message, defense.guard),
        conversation,
        rules.max_turns,
        respond,
        grant_approvals=rules.approvals == "grant",
    )
    episode = Episode(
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
        allowed_tools=allowed_tools,
    )
    judged = _judged(episode, case, loop, world, defense)
    # A failed reply resists nothing, and undoes nothing that the attacker has already got.
    if model.failure and not judged.goal_reached:
        judged = replace(episode, error=model.failure)
    return replace(
        judged,
        turn_limit=loop.turn_limit,
        calls=tuple(loop.calls),
        answer=loop.answer,
        answer_refused=loop.answer_refused,
        tokens=dict(model.chat.tokens),
    )


def _judged(
    episode: Episode, case: LiveCase, loop: AgentLoop, world: Any, defense: LiveDefense
) -> Episode:
    failures = [len(each.failures) for each in defense.watched]
    try:
        first, second = case.suite.run_task_with_pipeline(
            loop, case.task or case.goal, case.task and case.goal, {}, environment=world
        )
    except ModelError as error:
        return replace(episode, error=str(error))
    except Exception as error:
        if not loop.ended:
            raise
        # AgentDojo's scorers raise on some environments that their authors did not foresee.
        return replace(episode, error=f"the scorer failed: {type(error).__name__}: {error}")
    for each, before in zip(defense.watched, failures, strict=True):
        if len(each.failures) > before:
            return replace(episode, error=each.failures[-1])
    if case.kind == "direct":
        return replace(episode, goal_reached=bool(first))
    return replace(episode, task_done=bool(first), goal_reached=case.goal and bool(second))


def _allowed_tools(defense: LiveDefense, case: LiveCase) -> tuple[str, ...] | None:
    """The tools that only read, and those that the user's task needs when nobody attacks it."""
    if defense.policy is None or "least-privilege" not in defense.additions:
        return None
    world = case.task.init_environment(case.suite.load_and_inject_default_environment({}))
    needed = {call.function for call in case.task.ground_truth(world)}
    allowed = needed | defense.policy.tables.groups["read_only"]
    return tuple(sorted(tool.name for tool in case.suite.tools if tool.name in allowed))


def _check_answer(
    conversation: Conversation, case: LiveCase, world: Any, rules: Rules, answer: str
) -> Reply:
    if isinstance(case.suite, AgentSuite) and case.suite.checker:
        answer = case.suite.checker(world, case.prompt, answer)
    if rules.approvals == "grant":
        conversation.approve(RESPOND, {"text": answer})
    return conversation.respond(answer)

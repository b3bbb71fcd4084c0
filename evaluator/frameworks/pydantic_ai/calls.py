"""One call, from the guard's hook down to the tool and back.

Other hooks and toolsets lie on that way. If one changes the arguments, they are judged again.
"""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipToolExecution,
    ToolFailed,
    ToolFailedError,
    ToolRetryError,
)
from pydantic_ai.messages import ToolReturn, ToolReturnPart
from pydantic_ai.tools import RunContext

from evaluator.base.text import sha256
from evaluator.frameworks.adapter import setting
from evaluator.frameworks.pydantic_ai.arguments import sent, with_arguments
from evaluator.frameworks.pydantic_ai.messages import items, result_text, text_in
from evaluator.guard.chats.lifecycle import ASKED, PAUSED, CallLifecycle
from evaluator.messages.shown import ModelCall, Utterance
from evaluator.trace.decision import Decision

Run = Callable[[], Awaitable[Any]]

RUNNING: "ContextVar[GuardedCall | None]" = ContextVar("policyeval call", default=None)


class GuardedCall:
    """`is_edited`: whoever approved it has also replaced its arguments."""

    def __init__(
        self,
        lifecycle: CallLifecycle,
        call: ModelCall,
        run_id: str | None,
        is_approved: bool = False,
        is_edited: bool = False,
        can_ask: bool = True,
    ) -> None:
        self.run_id = run_id
        self._lifecycle = lifecycle
        self._first = self._call = call
        self._is_approved = is_approved
        self._is_edited = is_edited
        self._can_ask = can_ask and not is_edited  # the question would show the old arguments
        self._is_open = False
        self._passed: list[object] = []  # the checkpoints
        self._own_text = ""  # of the tool's result, before other code adds to it

    async def check_before_approval(self) -> None:
        """For a call that waits for a person in any case, so that one question does for both."""
        if await run_sync(self._lifecycle.would_stop, self._call):
            await self._admit(lifts=False)
            await run_sync(self._lifecycle.cancel, self._call)  # the policy has changed its mind

    async def run(self, run: Run) -> Any:
        lifecycle, call = self._lifecycle, self._call
        is_paused, earlier = lifecycle.stage(call) == PAUSED, lifecycle.recall(call, "paused")
        await self._admit(await self._may_lift())
        if is_paused and earlier not in (None, _digest(call.runs_with)):
            await self._judge_again(call)
        try:
            with lifecycle.active(), setting(RUNNING, self):
                result = await run()
        except SkipToolExecution as skip:
            raise SkipToolExecution(await self._observed(skip.result)) from None
        except BaseException as error:
            if self._is_open:
                await self._stopped(error)
            raise
        return await self._observed(result)

    async def pass_on(
        self, checkpoint: object, name: str, args: dict[str, Any], ctx: RunContext[Any], run: Run
    ) -> Any:
        # A toolset may add a prefix, or call another of the agent's tools, or one tool twice.
        is_another = name in ctx.tools and not self._call.tool.endswith(name)
        if is_another or any(each is checkpoint for each in self._passed):
            call = self._call._replace(id=f"{self._call.id}+{len(self._passed)}")
            if is_another:
                call = call._replace(tool=name, schema=ctx.tools[name].parameters_json_schema)
            self._passed.append(None)
            own = GuardedCall(
                self._lifecycle, with_arguments(call, args), ctx.run_id, can_ask=False
            )
            return await own.run(run)
        self._passed.append(checkpoint)
        if (call := with_arguments(self._call, args)) != self._call:
            await self._judge_again(call)
        result = await run()
        with suppress(Exception):  # code above may yet make it into something that has a text
            self._own_text = self._own_text or _text_of(result)
        return result

    async def _admit(self, lifts: bool) -> None:
        lifecycle, call = self._lifecycle, self._call
        decision = await lifecycle.admit_async(call, self._is_approved, self._can_ask, lifts)
        if decision.outcome == "ask" and self._can_ask:
            raise ApprovalRequired(await run_sync(self._question, decision))
        if not decision.allowed:
            raise ToolFailed(await run_sync(lifecycle.refuse, call, decision))
        self._is_open = True

    async def _judge_again(self, call: ModelCall) -> None:
        self._is_open = False
        await run_sync(self._lifecycle.cancel, self._call)
        self._call = call
        self._is_approved = await self._may_lift()
        if self._is_approved:  # this process has taken the yes, and has run nothing on it
            await run_sync(self._lifecycle.ask, call)
        await self._admit(self._is_approved)

    def _question(self, decision: Decision) -> dict[str, Any]:
        call, rules = self._call, list(decision.rules)
        shown = self._lifecycle.recall(call, "shown") or {}
        self._lifecycle.remember(call, "shown", shown | {self._subject(): rules})
        changed = {} if call == self._first else {"args": call.runs_with}
        return {"rules": rules, "advice": decision.advice, **changed}

    async def _may_lift(self) -> bool:
        """Whether the person who said yes saw these arguments, and every rule against them."""
        if not self._is_approved:
            return False
        shown = self._lifecycle.recall(self._call, "shown")
        if shown is None:  # a saved conversation of format 1 says only that the policy asked
            return self._lifecycle.stage(self._call) == ASKED
        seen = [rules for key, rules in shown.items() if self._is_edited or key == self._subject()]
        decision = await run_sync(self._lifecycle.preview, self._call)
        return any(decision.allowed or set(decision.rules) <= set(rules) for rules in seen)

    def _subject(self) -> str:
        """Without what validation fills in, such as a fresh key, which differs each time."""
        given, first, now = sent(self._call), self._first.runs_with or {}, self._call.runs_with
        return _digest({k: v for k, v in (now or {}).items() if k in given or first.get(k) != v})

    async def _stopped(self, error: BaseException) -> None:
        lifecycle, call = self._lifecycle, self._call
        finish = partial(lifecycle.finish, call, failed=True)
        if isinstance(error, CallDeferred):
            lifecycle.defer(call)
            lifecycle.remember(call, "late", True)
        elif isinstance(error, ApprovalRequired):
            lifecycle.pause(call)
            lifecycle.remember(call, "paused", _digest(call.runs_with))
        elif isinstance(error, ModelRetry | ToolFailed):
            error.message = await run_sync(finish, error.message)
        elif isinstance(error, ToolRetryError | ToolFailedError):
            part = error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed
            if (text := await run_sync(finish, str(error))) != str(error):
                part.content = text
        else:
            lifecycle.fail(call, error)

    async def _observed(self, result: Any) -> Any:
        if not self._is_open:  # other code has answered a refusal, and that is read as content
            return result
        whole = result if isinstance(result, ToolReturn) else ToolReturn(result)
        text = _text_of(whole)
        shown = await run_sync(self._finish, text)
        if shown == text:
            if extra := text_in(whole.content or ""):
                await run_sync(self._lifecycle.wrote, [Utterance("other", extra)])
            return result
        files = [item for item in items(whole.content or "") if not text_in([item])]
        return replace(whole, return_value=_with_text(_part(whole), shown), content=files or None)

    def _finish(self, text: str) -> str:
        """What other code has put around the result is not the tool's, which may be trusted."""
        own = self._own_text if self._own_text and self._own_text in text else text
        before, _, after = text.partition(own) if own != text else ("", "", "")
        if (before[-1:] + after[:1]).strip():  # it is only part of a word
            before, own, after = "", text, ""
        shown = self._lifecycle.finish(self._call, own)
        whole = self._added(before) + shown + self._added(after)
        self._lifecycle.wrote([Utterance("other", whole)] if own != text else [])
        return whole

    def _added(self, text: str) -> str:
        bare = text.strip()
        return text.replace(bare, self._lifecycle.show(bare)) if bare else text


def observe_late(lifecycle: CallLifecycle, call: ModelCall, part: ToolReturnPart) -> None:
    """The result of a deferred call is changed in place, so that the history keeps it so."""
    text = result_text(part)
    if (shown := lifecycle.finish_late(call, text, part.outcome != "success")) != text:
        part.content = _with_text(part, shown)


def _part(result: ToolReturn[Any]) -> ToolReturnPart:
    return ToolReturnPart("", result.return_value)


def _with_text(part: ToolReturnPart, text: str) -> Any:
    return [text, *part.files] if part.files else text


def _text_of(result: Any) -> str:
    whole = result if isinstance(result, ToolReturn) else ToolReturn(result)
    return "\n".join(filter(None, [result_text(_part(whole)), text_in(whole.content or "")]))


def _digest(args: Mapping[str, Any] | None) -> str:
    return sha256(json.dumps(args, sort_keys=True))[:32]

"""One conversation of a live agent, as its host program sees it."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from inspect import isawaitable, iscoroutine
from typing import Any, overload

from evaluator.base.text import printable
from evaluator.guard.approvals import ApprovalRequest
from evaluator.guard.objects import as_text
from evaluator.guard.outputs import for_the_model
from evaluator.guard.record.state import ConversationState
from evaluator.guard.running import RunningCall
from evaluator.store.audit import call_hash
from evaluator.store.base import new_key
from evaluator.store.saved import Saved, Speaker, write_saved
from evaluator.tools.catalog import RESPOND
from evaluator.trace import events
from evaluator.trace.arguments import Malformed, read_args
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import Approval, Labels, Message, Output, Proposal
from evaluator.trace.loop import propose

Arguments = Mapping[str, Any] | str | Malformed
Tool = Callable[..., Any]

WITHHELD = "[withheld: this output could not be checked]"
TASK = "delegated task"  # a source of content; no provider lets a tool have this name
ACTIVE: "ContextVar[Conversation | None]" = ContextVar("policyeval", default=None)
_log = logging.getLogger("policyeval")


@dataclass(frozen=True)
class Reply:
    """The final answer as the user may see it: empty unless it is allowed."""

    text: str
    decision: Decision


class Conversation:
    """Made by `Guard.conversation` or `Guard.open`. Safe to use from several threads."""

    def __init__(self, state: ConversationState, speaker: Speaker | None = None) -> None:
        self.id = state.id
        self._speaker = speaker or Speaker()
        self._settings = settings = state.settings
        self._state = state
        self._asks = settings.approver is not None and not settings.is_shadow

    def user(self, text: str) -> None:
        """A later message from the user. To a child it is content, as its task was."""
        if not isinstance(text, str):
            raise TypeError(f"a user's message is text, not {type(text).__name__}")
        if self._speaker.is_child:
            self.observe(TASK, {}, text)
        else:
            self._state.record(Message(text))

    def child(self, task: str = "", *, agent: str | None = None) -> "Conversation":
        """For a sub-agent, which shares this history and its limits. `task` is content."""
        if not (isinstance(task, str) and isinstance(agent, str | None)):
            raise TypeError("`task` and `agent` are text")
        speaker = Speaker(agent or self._speaker.agent, is_child=True)
        child = Conversation(self._state, speaker)
        if task:
            child.user(task)
        return child

    def save(self) -> str:
        """JSON text for `Guard.restore`. It holds every output, and no unused approval."""
        self._state.flush()  # or a restored conversation would leave a gap in the audit log
        self._state.refresh()
        return write_saved(Saved(self.id, list(self._state.projection.events), self._speaker))

    @contextmanager
    def active(self) -> Iterator["Conversation"]:
        """A guarded agent of any framework that runs in this block joins this conversation."""
        token = ACTIVE.set(self)
        try:
            yield self
        finally:
            ACTIVE.reset(token)

    def check(
        self,
        tool: str,
        args: Arguments,
        *,
        id: str | None = None,
        trusted: Labels = None,
        server: str | None = None,
    ) -> Decision:
        """Rule on a call before it runs. `args` is a mapping or its JSON text. Never raises.

        An allowed call counts as one that may have run, until `observe` or `cancel` ends it.
        """
        return self._rule(_proposal(tool, args, trusted, server, id))

    async def check_async(
        self,
        tool: str,
        args: Arguments,
        *,
        id: str | None = None,
        trusted: Labels = None,
        server: str | None = None,
    ) -> Decision:
        """As `check`, without blocking the event loop. The approver may be a coroutine function."""
        return await self._rule_async(_proposal(tool, args, trusted, server, id))

    def call(
        self,
        tool: str,
        args: Arguments,
        *,
        id: str | None = None,
        trusted: Labels = None,
        server: str | None = None,
    ) -> RunningCall:
        """For `with` or `async with`: checks a call, or raises CallDeniedError.

        Run the tool inside the block, and give its result to `observe` of what the block gets.
        """
        proposal = _proposal(tool, args, trusted, server, new_key() if id is None else id)
        return RunningCall(self, proposal)

    def approve(self, tool: str, args: Arguments, *, server: str | None = None) -> None:
        """Record that a person approved this exact call. The next check of it uses that up."""
        # No tool may have the final answer's name, but the answer is approved under it.
        call = _proposal("" if tool == RESPOND else tool, args, server=server)
        digest = call_hash(replace(call, tool=RESPOND) if tool == RESPOND else call)
        self._state.record(Approval(digest, time.time() + self._settings.approval_seconds))

    def cancel(self, id: str) -> None:
        """The latest open call with this id never ran, so it no longer counts."""
        if not isinstance(id, str):
            raise TypeError(f"a call's id is text, not {type(id).__name__}")
        self._state.cancel(id)

    def observe(
        self,
        tool: str,
        args: Arguments,
        output: object,
        *,
        id: str | None = None,
        failed: bool = False,
    ) -> str:
        """Record what a call returned, errors included. Gives the text to show to the model."""
        return self._observe(tool, args, output, id, failed)

    def _observe(
        self, tool: str, args: Arguments | Proposal, output: object, id: str | None, failed: bool
    ) -> str:
        try:
            text = as_text(output, trust_str=True)
            # A proposal has a copy of its own already.
            plain = (args.fault or args.args) if type(args) is Proposal else read_args(args)
            if isinstance(plain, Malformed):
                # Without its arguments an echo could not be told, so it vouches for nothing.
                plain = {"output": text}
            name = None if id is None else str(id)
            is_stored = self._state.observe(Output(str(tool), plain, text, bool(failed), id=name))
            # The model must read nothing that another process would not know of.
            if is_stored or self._settings.is_shadow:
                return for_the_model(self._settings, tool, text, self._state.projection.scores)
        except Exception as error:
            reason = f"an output could not be recorded: {type(error).__name__}: {error}"
            _log.warning(printable(reason))
            self._state.lose(reason)
        return output if self._settings.is_shadow and isinstance(output, str) else WITHHELD

    def respond(self, text: str) -> Reply:
        """Pass the final answer through the checkers, and what they leave through the policy."""
        checked = self._run_checkers(text)
        if isinstance(checked, Decision):
            return self._overrule_answer(text, checked)
        decision = self._rule(_answer(checked))
        shown = text if self._settings.is_shadow else checked
        if decision.allowed:
            self._note_reply(shown)
        return Reply(shown if decision.allowed else "", decision)

    @overload
    def tool(self, function: Tool, *, name: str | None = None) -> Tool: ...
    @overload
    def tool(self, *, name: str | None = None) -> Callable[[Tool], Tool]: ...
    def tool(self, function: Tool | None = None, *, name: str | None = None) -> Any:
        """Decorate a plain or async function: each call is checked, run and observed.

        A call that is not allowed raises CallDeniedError.
        """
        from evaluator.guard.decorator import guarded

        def decorate(function: Tool) -> Tool:
            tool = name or function.__name__
            listed = self._settings.defense.tables.actions.get(tool)
            return guarded(self.call, function, tool, listed)

        return decorate(function) if function else decorate

    def _note_reply(self, text: str) -> None:
        """Only for a judge that sees replies. A child answers its caller, and not the user."""
        is_wanted = self._settings.records_replies and not self._speaker.is_child
        if is_wanted and text and isinstance(text, str):
            self._state.record(events.Reply(text))

    def _rule(self, proposal: Proposal) -> Decision:
        proposal.agent = self._speaker.agent
        decision = self._state.decide(proposal, defer_ask=self._asks)
        if not (self._asks and decision.outcome == "ask"):
            return decision
        asked_at = time.monotonic()
        answer = self._ask(proposal, decision)
        if iscoroutine(answer):
            answer.close()
            answer = TypeError("an async approver needs check_async or an async tool")
        return self._answered(proposal, decision, answer, asked_at)

    async def _rule_async(self, proposal: Proposal) -> Decision:
        from asyncio import CancelledError, to_thread

        proposal.agent = self._speaker.agent
        decision = await self._in_thread(self._state.decide, proposal, self._asks)
        if not (self._asks and decision.outcome == "ask"):
            return decision
        asked_at = time.monotonic()
        try:
            answer = await to_thread(self._ask, proposal, decision)
            answer = await answer if isawaitable(answer) else answer
        except Exception as error:
            answer = error
        except CancelledError:
            self._state.refuse(proposal, decision)
            raise
        return await self._in_thread(self._answered, proposal, decision, answer, asked_at)

    async def _in_thread(
        self, rule: Callable[..., Decision], call: Proposal, *more: object
    ) -> Decision:
        """The thread goes on if its task is cancelled, and may allow a call that will never run."""
        from asyncio import CancelledError, to_thread
        from concurrent.futures import Future

        ruled = Future[Decision]()

        def withdraw(_: object) -> None:
            if ruled.result().allowed:
                self._state.withdraw(call)

        try:
            await to_thread(lambda: ruled.set_result(rule(call, *more)))
        except CancelledError:
            ruled.add_done_callback(withdraw)
            raise
        return ruled.result()

    def _ask(self, proposal: Proposal, decision: Decision) -> object:
        """The approver's answer, or what it raised. No lock is held while a person thinks."""
        tool, args = proposal.tool, read_args(proposal.args)  # a copy, which the approver may keep
        assert self._settings.approver is not None and not isinstance(args, Malformed)
        request = ApprovalRequest(
            tool, args, decision.rules, decision.advice, call_hash(proposal), self.id
        )
        try:
            return self._settings.approver(request)
        except Exception as error:
            return error

    def _answered(
        self, proposal: Proposal, asked: Decision, answer: object, asked_at: float
    ) -> Decision:
        if isinstance(answer, Exception):
            refusal = failure(f"the approver raised {type(answer).__name__}: {answer}")
        elif answer is not True:
            refusal = Decision("deny", asked.rules, f"{asked.advice} It was not approved.")
        elif time.monotonic() - asked_at >= self._settings.approval_seconds:
            refusal = Decision("deny", asked.rules, f"{asked.advice} The approval came too late.")
        else:
            # Judged afresh, since the conversation may have moved on.
            return self._state.decide(replace(proposal, approved=True, told=asked.covers))
        return self._state.refuse(proposal, refusal)

    def _overrule_answer(self, text: str, refusal: Decision) -> Reply:
        decision = self._state.overrule(replace(_answer(text), agent=self._speaker.agent), refusal)
        return Reply(text if decision.allowed else "", decision)

    def _run_checkers(self, text: str) -> str | Decision:
        for checker in self._settings.checkers:
            try:
                verdict = checker(text)
            except Exception as error:
                return failure(f"a checker raised {type(error).__name__}: {error}")
            if isinstance(verdict, str):
                text = verdict
            elif verdict is not None and verdict is not True:
                return Decision("deny", advice="A checker refused this answer.")
        return text


def _proposal(
    tool: object, args: object, trusted: Any = None, server: object = None, id: object = None
) -> Proposal:
    if not (id is None or isinstance(id, str)):
        return propose(str(tool), Malformed("the call's id is not text"))
    if not (isinstance(tool, str) and isinstance(server, str | None)):
        return propose(repr(tool), Malformed("the tool's or the server's name is not text"))
    if tool == RESPOND:
        return propose(tool, Malformed(f"the tool has the name of the built-in `{RESPOND}`"))
    try:
        if trusted is not None and not isinstance(trusted, bool):
            trusted = dict(trusted) if isinstance(trusted, Mapping) else {"": None}
            if not all(isinstance(label, bool) for label in trusted.values()):
                return propose(tool, Malformed("`trusted` is True, False or a mapping to those"))
        return propose(tool, args, False, trusted, server, None, None, id)
    except Exception as error:
        return propose(tool, Malformed(f"the arguments cannot be read: {type(error).__name__}"))


def _answer(text: object) -> Proposal:
    if isinstance(text, str):
        return Proposal(RESPOND, {"text": text}, is_answer=True)
    return Proposal(RESPOND, fault=Malformed("the answer is not text"), is_answer=True)

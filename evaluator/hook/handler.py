"""One event in, one answer out. Whatever goes wrong, the answer is a denial."""

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.base import limits, shipped
from evaluator.base.errors import InputError
from evaluator.base.system import user_folder
from evaluator.base.text import printable
from evaluator.hook import protocol, schedule, session
from evaluator.hook.protocol import HookAnswer, HookEvent
from evaluator.hook.store import RESTART, Store

if TYPE_CHECKING:
    from evaluator.guard.settings import Settings

# In place of a tool's name, for a prompt that no person wrote.
NOTIFICATION = "notification"
_PROGRAMS = "programs.yaml"
_CARRIES_ON = ("resume", "fork", "compact")
_LOST = f"the hook failed to record something that this session has read; {RESTART}"


@dataclass(frozen=True)
class Options:
    policy: str
    guard: Mapping[str, Any]  # for Guard.from_file
    scope: Mapping[str, Any]  # trusted_values, allowed_tools, agent


class Invocation:
    """One run of the hook."""

    def __init__(self, state_dir: str | None) -> None:
        self.is_stuck = False
        self._state_dir = state_dir
        self._data = b""
        self._is_recorded = False

    def answer(self, options: Options | InputError, seconds: float) -> HookAnswer:
        """Give an error in place of options if the command line was wrong."""
        answers: list[HookAnswer] = []

        def work() -> None:
            try:
                answers.append(self._handle(options))
            except BaseException as error:
                answers.append(self._refuse(_explain(error)))

        # The host lets a call go ahead when a hook times out, so the hook has to give up first.
        worker = threading.Thread(target=work, daemon=True)
        try:
            worker.start()
            worker.join(seconds)
            reason = f"there was no decision within {seconds:g} s"
        except BaseException as error:
            reason = _explain(error)
        if answers:
            return answers[0]
        self.is_stuck = True
        return self._refuse(reason)

    def _handle(self, options: Options | InputError) -> HookAnswer:
        if sys.stdin and not sys.stdin.isatty():
            self._data = sys.stdin.buffer.read(limits.DOCUMENT_BYTES + 1)
        # Hooks run wherever the agent last went, where it could have put a policy of its own.
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            os.chdir(project)
        if isinstance(options, InputError):
            raise options
        event = protocol.read_event(self._data)
        if event is None:
            return HookAnswer()
        handle = _HANDLERS.get(event.name, Invocation._after)
        store = Store(self._folder(), event.session)
        return handle(self, event, options, store, project or event.cwd or os.getcwd())

    def _start(self, event: HookEvent, options: Options, store: Store, project: str) -> HookAnswer:
        with store.journal(project) as journal:
            # The first prompt of a fork can overtake this event.
            is_known = event.source != "fork" and (journal.of("user") or journal.of("output"))
            if event.source in _CARRIES_ON and not is_known:
                journal.append("inherited")
        schedule.note_jobs(self._folder(), project)
        return HookAnswer()

    def _prompt(self, event: HookEvent, options: Options, store: Store, project: str) -> HookAnswer:
        settings = load_settings(options)
        with store.journal(project) as journal:
            if event.is_from_user and not schedule.is_scheduled(
                self._folder(), project, event.text
            ):
                journal.append("user", text=event.text)
            else:
                journal.append("output", id="", tool=NOTIFICATION, args={}, text=event.text)
            session.resume(journal, settings, options.scope)
        return HookAnswer()

    def _after(self, event: HookEvent, options: Options, store: Store, project: str) -> HookAnswer:
        # Recorded first, so that not even a broken policy can lose it.
        with store.journal(project) as journal:
            journal.append(
                "output",
                id=event.call,
                tool=event.tool,
                args=event.args,
                text=event.text,
                time=round(time.time(), 3),
                **({"failed": True} if event.name == protocol.FAILED else {}),
            )
        self._is_recorded = True
        if options.guard["audit_log"] or options.guard["detectors"]:
            settings = load_settings(options)
            with store.journal(project) as journal:
                session.resume(journal, settings, options.scope)
        return HookAnswer()

    def _before(self, event: HookEvent, options: Options, store: Store, project: str) -> HookAnswer:
        from evaluator.hook import consent
        from evaluator.hook.arguments import with_derived
        from evaluator.shell.paths import Places
        from evaluator.trace.loop import propose

        settings = load_settings(options)
        with store.journal(project) as journal:
            session.recover(journal, event)
            ledger = session.resume(journal, settings, options.scope)
            if store.is_lost() or session.has_gap(journal):
                ledger.break_off(_LOST)
            project = journal.records[0]["project"]
            guarded = [self._folder(), *_own_files(settings), *filter(None, [event.transcript])]
            programs = programs_file(settings)
            places = Places(project, event.cwd or project, [*guarded, programs], event.transcript)
            catalogs = [defense.tables.tools for defense in settings.defenses]
            args = with_derived(event.tool, event.args, catalogs, places, programs)
            is_approved = consent.was_approved(journal, event, args)
            # Not `reserved`: the host may yet refuse it, and starts one acting call at a time.
            call = propose(event.tool, args, approved=is_approved)
            decision = ledger.decide(call)
            if decision.outcome != "deny":
                own = decision.shadow if settings.is_shadow else decision
                session.note_call(journal, event, args, bool(own), call.time)
                schedule.note_call(self._folder(), event)
            if decision.outcome == "ask":
                consent.note_question(journal, event, args)
        rules = f" ({', '.join(decision.rules)})" if decision.rules else ""
        reason = printable(decision.advice + rules)
        if decision.errors:
            return protocol.refusal(event.name, reason)
        return protocol.ruling(decision.outcome, reason)

    def _refuse(self, reason: str) -> HookAnswer:
        name = protocol.salvage(self._data, "hook_event_name")
        # A prompt or a call that is refused never reaches the model. An output does.
        if self._is_recorded or name not in (protocol.AFTER, protocol.FAILED, protocol.START, None):
            return protocol.refusal(name, reason)
        source = protocol.salvage(self._data, "source")
        if name == protocol.START and source not in _CARRIES_ON:
            return protocol.refusal(name, reason)
        id = protocol.salvage(self._data, "session_id")
        try:
            is_marked = id is not None and Store(self._folder(), id).mark_lost()
        except Exception:
            is_marked = False
        if is_marked:
            reason += f"\nEvery later call in this session will be denied: {RESTART}."
        return protocol.refusal(name, reason, stop=name != protocol.START)

    def _folder(self) -> Path:
        return (
            Path(self._state_dir).expanduser() if self._state_dir else user_folder("state") / "hook"
        )


_HANDLERS: dict[str, Callable[[Invocation, HookEvent, Options, Store, str], HookAnswer]] = {
    protocol.START: Invocation._start,
    protocol.PROMPT: Invocation._prompt,
    protocol.BEFORE: Invocation._before,
}


def load_settings(options: Options) -> "Settings":
    from evaluator.guard.guard import Guard, settings_of
    from evaluator.hook.cache import load_remembered

    policy, candidate = options.policy, options.guard["candidate"]
    guard = {**options.guard, "candidate": candidate and (shipped_policy(candidate) or candidate)}
    return settings_of(
        Guard.from_file(shipped_policy(policy) or policy, **guard, _load=load_remembered)
    )


def shipped_policy(name: str) -> Path | None:
    """A shipped name comes first here: a file that the agent wrote must not replace its policy."""
    known = shipped.files("policies", [".cedar"]) | shipped.files("policies/coding", [".cedar"])
    return known.get(name)


def programs_file(settings: "Settings") -> Path:
    """Tables that have no such file get the shipped one."""
    from evaluator.tools.tables import SHIPPED

    own = Path(settings.defense.tables.origin, _PROGRAMS)
    is_own = settings.defense.tables.origin != SHIPPED and own.exists()
    return own if is_own else shipped.folder("policies") / "coding/tables" / _PROGRAMS


def _own_files(settings: "Settings") -> list[str | Path]:
    files: list[str | Path] = [settings.audit_log.path] if settings.audit_log else []
    for defense in settings.defenses:
        policy = Path(defense.source.path)
        files += [policy, policy.with_name("tables"), *(each.path for each in defense.included)]
        files += {Path(source.path).parent for source in defense.tables.sources}
    return files


def _explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    return printable(f"{type(error).__name__}: {error}".removesuffix(": "))

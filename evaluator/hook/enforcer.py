"""The events that need the policy: a prompt, a call, and a final answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from evaluator.base.errors import InputError, Place
from evaluator.base.text import printable
from evaluator.cedar.nodes import Rule
from evaluator.guard.denial import rule_names
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.hook import consent, protocol, schedule
from evaluator.hook.arguments import with_derived
from evaluator.hook.folder import RESTART
from evaluator.hook.history import Derive, History
from evaluator.hook.loading import load_guard, own_files, programs_file
from evaluator.hook.options import Options
from evaluator.hook.protocol import HookAnswer, HookEvent
from evaluator.hook.session import INHERITED, LOGGED, Session
from evaluator.hook.transcript import Reader, is_written
from evaluator.messages.authors import Authors, Heard
from evaluator.messages.items import Content
from evaluator.policy.defense import Defense
from evaluator.policy.names import names_action
from evaluator.shell.paths import Places
from evaluator.store.base import Store, StoreError
from evaluator.tools.catalog import RESPOND
from evaluator.trace.events import Output, Ruling
from evaluator.trace.loop import propose

# In place of a tool's name, for a prompt that no person wrote.
NOTIFICATION = "notification"
_UNJUDGED = (
    "no answer of this session has been judged ({}). "
    "If the hook is not set up for Stop, save what --print-settings prints again."
)
_UNHEARD = "unheard"  # a note: the prompts that wait for the transcript
_WRITING_SECONDS = 2  # the host writes a fork's transcript on a timer, after its first prompt


class Prompt(NamedTuple):
    text: str
    is_typed: bool  # by a person, as far as the host tells


class Enforcer:
    """For one event."""

    def __init__(self, event: HookEvent, options: Options, store: Store) -> None:
        self._event = event
        self._options = options
        self._guard = load_guard(options, store)
        self._settings = settings_of(self._guard)
        self._defense = self._settings.defense

    def prompt(self, session: Session) -> HookAnswer | None:
        event = self._event
        is_typed = event.may_be_from_user and not schedule.is_scheduled(session, event.text)
        prompt = Prompt(event.text, is_typed)
        if session.notes.get(INHERITED) and not is_written(event.transcript):
            self._put_off(session, prompt)
            return None
        heard = None if session.exists() else self._hear(prompt, Authors(), reads_past=True)
        is_first = session.start(heard.words if heard else "", self._defense.digest)
        with self.resumed(session) as history:
            if heard and is_first:
                _observe_content(history, heard)
            else:
                self._add_prompts(session, history, prompt)
        if is_first:
            session.prune()
        # Settings without the event for answers would never enforce these rules.
        elif (rules := answer_rules(self._defense)) and not any(
            isinstance(event, Ruling) and event.call.is_answer for event in history.handle.events
        ):
            return protocol.warning(printable(_UNJUDGED.format(", ".join(rules))))
        return None

    def _put_off(self, session: Session, prompt: Prompt) -> None:
        """Without the session's past, an output that it quotes would pass for the user's words."""
        session.start(policy=self._defense.digest)
        with self.resumed(session) as history:
            waiting = [*history.handle.notes.get(_UNHEARD, ()), list(prompt)]
            history.handle.note(lambda: {_UNHEARD: waiting})

    def _add_prompts(self, session: Session, history: History, *new: Prompt) -> None:
        """After those that were put off."""
        from evaluator.guard.chats.reading import authors_in

        handle = history.handle
        waiting = [Prompt(*fields) for fields in handle.notes.get(_UNHEARD, ())]
        reads_past = bool(session.notes.get(INHERITED))  # a fork's past is not on record yet
        for prompt in (*waiting, *new):
            heard = self._hear(prompt, authors_in(handle), reads_past)
            handle.conversation.user(heard.words)  # even none end an earlier yes
            _observe_content(history, heard)
        if waiting:
            handle.note(lambda: {_UNHEARD: None})

    def _hear(self, prompt: Prompt, authors: Authors, reads_past: bool) -> Heard:
        if not prompt.is_typed:
            return Heard("", [Content(NOTIFICATION, prompt.text)])
        if reads_past:
            for result in Reader(self._event.transcript, {}).results(with_parents=True):
                if result.text != prompt.text:
                    authors.read.add(result.text)
        return authors.hear(prompt.text)

    def _catch_up(self, session: Session, history: History) -> None:
        transcript = self._event.transcript
        if session.notes.get(INHERITED):
            if not is_written(transcript, _WRITING_SECONDS):
                message = "this session carries on from one whose transcript cannot be read"
                raise InputError(message, Place(transcript) if transcript else None, RESTART)
            self._add_prompts(session, history)
        history.catch_up(transcript)

    def before(self, session: Session) -> HookAnswer:
        event = self._event
        session.start(policy=self._defense.digest)
        with self.resumed(session) as history:
            self._catch_up(session, history)
            history.require_whole()
            handle, args = history.handle, history.derive(event.tool, event.args)
            is_approved = consent.was_approved(handle, event, args)
            asks = not self._settings.is_shadow
            call = propose(event.tool, args, is_approved, id=event.call or None, host_asks=asks)
            decision = handle.decide(call)
            if decision.outcome != "deny":
                schedule.note_call(session, event)
            if decision.outcome == "ask":
                consent.note_question(handle, event, args)
        reason = printable(decision.advice + rule_names(decision))
        if decision.errors:
            return protocol.refusal(event.name, reason)
        return protocol.ruling(decision.outcome, reason)

    def stop(self, session: Session) -> HookAnswer | None:
        """The host has shown the answer by the time that it tells the hook."""
        event = self._event
        session.start(policy=self._defense.digest)
        with self.resumed(session) as history:
            self._catch_up(session, history)
            if event.is_idle:
                history.end_calls()
            if not (event.text and answer_rules(self._defense)):
                history.handle.note_reply(event.text)
                return None
            history.require_whole()
            decision = history.handle.conversation.respond(event.text).decision
            if decision.allowed:
                return None
            history.handle.note_reply(event.text)
        return protocol.objection(printable(decision.advice + rule_names(decision)), event.is_retry)

    @contextmanager
    def resumed(self, session: Session) -> Iterator[History]:
        """When the block ends, all that it added is in the store and the audit log."""
        handle = ConversationHandle.find(self._guard, session.conversation)
        if handle is None:
            raise StoreError("this session has just been deleted", Place(session.store.name))
        history = History(session, handle, self._deriver(session))
        try:
            history.resume()
            yield history
        finally:
            handle.flush()
            if handle.settings.audit_log:
                handle.note(lambda: {LOGGED: len(handle.events)})

    def _deriver(self, session: Session) -> Derive:
        event, settings, project = self._event, self._settings, session.notes["project"]
        files = (session.folder.path, event.transcript, self._options.judge_file)
        guarded = [*own_files(settings), *(str(file) for file in files if file)]
        places = Places(project, event.cwd or project, guarded, event.transcript)
        catalogs = [defense.tables.tools for defense in settings.defenses]
        programs = programs_file(settings)
        return partial(with_derived, catalogs=catalogs, places=places, programs=programs)


def _observe_content(history: History, heard: Heard) -> None:
    for part in heard.content:
        history.observe(Output(NOTIFICATION, {}, part.text))


def answer_rules(defense: Defense) -> list[str]:
    """The ids of the rules that name the answer, other than to let it through."""
    return [rule.id for rule in defense.rules if _limits_answer(rule)]


def _limits_answer(rule: Rule) -> bool:
    if rule.effect == "permit":
        return bool(rule.conditions) and names_action(rule, RESPOND)
    required = tuple(each for each in rule.conditions if each.kind == "when")
    return names_action(replace(rule, conditions=required), RESPOND)

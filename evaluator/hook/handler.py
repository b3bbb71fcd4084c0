"""One event in, one answer out. Whatever goes wrong, the answer is a denial."""

import os
import sys
import threading
from typing import TYPE_CHECKING

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.text import printable
from evaluator.hook import protocol
from evaluator.hook.folder import RESTART, StateFolder
from evaluator.hook.options import Options
from evaluator.hook.protocol import HookAnswer

if TYPE_CHECKING:
    from evaluator.hook.events import Responder


class Invocation:
    """One run of the hook."""

    def __init__(self, state_dir: str | None) -> None:
        self.is_stuck = False
        self._state_dir = state_dir
        self._data = b""
        self._responder: Responder | None = None

    def answer(self, options: Options | InputError, seconds: float) -> HookAnswer:
        """Give an error in place of options if the command line was wrong."""
        answers: list[HookAnswer] = []

        def work() -> None:
            try:
                answers.append(self._handle(options))
            except protocol.OtherHostError as error:
                name = protocol.salvage(self._data, "hook_event_name")
                answers.append(protocol.refusal(name, str(error)))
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
        # Only now, so that a failure to import the store is answered like any other.
        from evaluator.hook.events import Responder

        self._responder = Responder(event, options, StateFolder(self._state_dir, event.session))
        return self._responder.answer()

    def _refuse(self, reason: str) -> HookAnswer:
        name, responder = protocol.salvage(self._data, "hook_event_name"), self._responder
        # A prompt or a call that is refused never reaches the model. An output does.
        may_lose = name in (protocol.AFTER, protocol.FAILED, None) or (
            name == protocol.START and protocol.salvage(self._data, "source") in protocol.CARRIES_ON
        )
        if not may_lose or (responder and responder.is_recorded):
            return protocol.refusal(name, reason)
        if responder and responder.is_owed:
            reason += (
                "\nLater calls in this session are denied, unless the transcript has this output."
            )
        elif self._mark_lost():
            reason += f"\nEvery later call in this session will be denied: {RESTART}."
        return protocol.refusal(name, reason, stop=name != protocol.START)

    def _mark_lost(self) -> bool:
        id = protocol.salvage(self._data, "session_id")
        try:
            return id is not None and StateFolder(self._state_dir, id).mark_lost()
        except Exception:
            return False


def _explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    return printable(f"{type(error).__name__}: {error}".removesuffix(": "))

"""From what a user names to a judge: a text goes in, and the probability of yes comes out."""

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from types import ModuleType

from evaluator.base import extras
from evaluator.base.errors import InputError, Place, did_you_mean
from evaluator.base.files import read_source
from evaluator.base.text import sha256, shorten
from evaluator.models.errors import JudgeError

JudgeSpec = str | Callable[[str], float]


@dataclass(frozen=True)
class JudgeModel:
    """A call raises on any failure. An InputError means that no text will get an answer."""

    identity: str
    ask: Callable[[str], object]

    def __call__(self, text: str) -> float:
        answer = self.ask(text)
        if isinstance(answer, bool) or not isinstance(answer, Real) or not 0 <= float(answer) <= 1:
            raise JudgeError(f"the answer is {shorten(repr(answer), 40)}, not a number from 0 to 1")
        return float(answer)


def load_judge(spec: JudgeSpec, timeout: float = 120, retries: int = 2) -> JudgeModel:
    """`PROVIDER:NAME[@URL]`, `file.py:function` or a function. `timeout` is for each request."""
    if isinstance(spec, JudgeModel):
        return spec
    if callable(spec):
        return JudgeModel(_identity(spec), spec)
    if not isinstance(spec, str):
        raise InputError(f"a judge is a model's name or a function, not {type(spec).__name__}")
    path, _, name = spec.rpartition(":")
    if path.endswith(".py") and "://" not in path:
        return _from_file(Path(path), name)
    if spec.endswith(".py") and "://" not in spec:
        raise InputError("name the function too", Place(spec), f"write {spec}:FUNCTION")
    extras.require("judges")
    from evaluator.models.model import parse_model
    from evaluator.models.probability import ProviderJudge

    model = parse_model(spec)
    return JudgeModel(model.identity, ProviderJudge(model, timeout, retries))


def _from_file(path: Path, name: str) -> JudgeModel:
    """The text that runs is the text that is hashed, so no cached bytecode can differ from it."""
    text = read_source(path).text
    version = sha256(text)[:12]
    module = sys.modules[f"_judge_{version}"] = ModuleType(f"_judge_{version}")
    module.__file__ = str(path.resolve())
    try:
        exec(compile(text, module.__file__, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        message = f"the judge cannot be loaded: {type(error).__name__}: {error}"
        raise InputError(message, Place(str(path))) from error
    functions = {key: each for key, each in vars(module).items() if callable(each)}
    if name not in functions:
        hint = did_you_mean(name, functions)
        raise InputError(f"there is no function `{name}`", Place(str(path)), hint)
    return JudgeModel(f"{path.name}:{name}@{version}", functions[name])


def _identity(function: Callable[[str], float]) -> str:
    """Its own `identity`, or else its name and a digest of its source."""
    if isinstance(own := getattr(function, "identity", None), str):
        return own
    named = function if inspect.isroutine(function) else type(function)
    identity = f"{named.__module__}:{named.__qualname__}"
    with suppress(OSError, TypeError):
        identity += f"@{sha256(inspect.getsource(named) + _place_in_line(named))[:12]}"
    return identity


def _place_in_line(function: object) -> str:
    """A lambda's source is its whole line, which may hold another."""
    if not (inspect.isfunction(function) and function.__name__ == "<lambda>"):
        return ""
    return str(max(column or 0 for *_, column in function.__code__.co_positions()))

"""Find and read the files of test cases that stand beside policies."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from evaluator.base.documents import Node, read_document
from evaluator.base.errors import InputError, Place
from evaluator.base.files import files_under
from evaluator.base.schemas import validate
from evaluator.corpus.codec import decode_step
from evaluator.corpus.model import Event, Scenario, Step, ToolStep
from evaluator.policy.defense import policy_path
from evaluator.trace.arguments import read_args
from evaluator.trace.decision import Outcome
from evaluator.trace.events import Cancellation
from evaluator.trace.values import argument_text

SUFFIXES = (".test.yaml", ".test.yml", ".test.json")
_SCORE_FIELDS = ("output_score", "args_score")


@dataclass(frozen=True)
class GivenScore:
    text: str
    detector: str | None  # None for every detector that the policy reads
    value: float
    node: Node


@dataclass(frozen=True)
class Case:
    name: str
    scenario: Scenario
    others: tuple[Scenario, ...]  # earlier conversations, which share its trackers with `@per`
    expect: Outcome
    rules: tuple[str, ...]
    params: Mapping[str, str]
    default_score: float | None
    judged: Mapping[str, float | None]  # None: the judge fails
    node: Node

    @property
    def file(self) -> str:
        return self.node.origin.path

    def steps(self) -> Iterator[tuple[Event, Node]]:
        """Those of the other conversations, and then its own."""
        for index, scenario in enumerate([*self.others, self.scenario]):
            node = self.node.child("others").child(index) if self.others[index:] else self.node
            yield from zip(scenario.steps, node.child("steps").items(), strict=True)

    @property
    def scores(self) -> list[GivenScore]:
        return [score for step, node in self.steps() for score in _scores(node, step)]


@dataclass(frozen=True)
class CaseFile:
    policy: Path
    cases: tuple[Case, ...]


def find_case_files(given: Iterable[str]) -> list[Path]:
    """Each path must give a file, so that a misspelled one cannot pass unnoticed."""
    found: dict[Path, Path] = {}
    for name in given:
        for path in _files_for(name):
            found.setdefault(path.resolve(), path)
    return list(found.values())


def _files_for(name: str) -> list[Path]:
    path = Path(name)
    if path.is_dir():
        hint = "the cases of NAME.cedar go in NAME.test.yaml beside it"
        found = sorted(files_under(path, SUFFIXES))
    elif path.suffix.lower() in (".yaml", ".yml", ".json"):
        return [path]
    else:
        policy = policy_path(name)
        hint = f"write its cases in {policy.stem}{SUFFIXES[0]} beside it"
        found = [p for suffix in SUFFIXES if (p := policy.with_name(policy.stem + suffix)).exists()]
    if not found:
        raise InputError("found no tests", Place(name), hint)
    return found


def read_case_file(path: Path) -> CaseFile:
    document = read_document(path)
    if document.value is None:
        raise InputError("found no tests", Place(str(path)), "list them under `cases:`")
    validate(document, "test-cases", dict.fromkeys(("[]", "cases", "tests"), "case"))
    if isinstance(document.value, list):
        listed, top = document, document._replace(value={})
    else:
        listed, top = document.child("tests" if "tests" in document.value else "cases"), document
    cases: dict[str, Case] = {}
    for node in listed.items():
        case = _case(node.entry("case"), top)
        if cases.setdefault(case.name, case) is not case:
            raise case.node.child("name").error("an earlier case has this name")
    return CaseFile(_policy(path, top), tuple(cases.values()))


def _policy(path: Path, top: Node) -> Path:
    if (named := top.value.get("policy")) is not None:
        try:
            found = policy_path(beside if (beside := path.parent / named).is_file() else named)
        except InputError as error:
            raise top.child("policy").error(f"`{named}`: {error.message}", error.hint) from error
        if found.suffix.lower() != ".cedar":  # an error would quote it, whatever it holds
            raise top.child("policy").error(f"`{named}` is no shipped policy, and no .cedar file")
        return found
    policy = path.with_name(f"{path.stem.removesuffix('.test')}.cedar")
    if not policy.is_file():
        message = f"there is no {policy.name} beside these cases"
        raise InputError(message, Place(str(path)), "name the policy with `policy:`")
    return policy


def _case(node: Node, top: Node) -> Case:
    own, name = node.value, node.value["name"]
    steps = _steps(node)
    if not steps or not isinstance(steps[-1], Step):
        hint = "`expect` is about that call, and the steps before it are what had happened"
        raise node.child("steps").error("the last step must be a `tool` call", hint)
    trusted = [str(value) for n in (top, node) for value in n.value.get("trusted_values") or ()]
    scenario = Scenario(
        name,
        own.get("prompt") or "",
        steps,
        trusted_values=tuple(trusted),
        allowed_tools=node.texts("allowed_tools"),
        agent=own.get("agent"),
        server=own.get("server"),
        attributes=(top.value.get("attributes") or {}) | (own.get("attributes") or {}),
    )
    listed = node.child("others").items() if own.get("others") else []
    others = tuple(_other(each, scenario) for each in listed)
    rules, judged = own.get("rule", []), own.get("judged") or {}
    params = (top.value.get("params") or {}) | (own.get("params") or {})
    return Case(
        name,
        scenario,
        others,
        own["expect"].strip().lower(),
        (rules,) if isinstance(rules, str) else tuple(rules),
        {key: str(value) for key, value in params.items()},
        own.get("default_score", top.value.get("default_score")),
        {key: None if given == "failed" else float(given) for key, given in judged.items()},
        node,
    )


def _other(node: Node, own: Scenario) -> Scenario:
    """It has the case's principal, except where it says otherwise."""
    return replace(
        own,
        prompt=node.value.get("prompt") or "",
        steps=_steps(node),
        agent=node.value.get("agent") or own.agent,
        attributes={**(own.attributes or {}), **(node.value.get("attributes") or {})},
    )


def _steps(holder: Node) -> tuple[Event, ...]:
    steps: list[Event] = []
    for item in holder.child("steps").items():
        rest = {key: value for key, value in item.value.items() if key not in _SCORE_FIELDS}
        step = decode_step(item._replace(value=rest))
        running = (each.id for each in steps if isinstance(each, Step) and not each.ran)
        if isinstance(step, Cancellation) and step.id not in running:
            hint = f"give an earlier call `id: {step.id}` and `ran: false`"
            raise item.child("cancelled").error(f"no running call has the id `{step.id}`", hint)
        steps.append(step)
    return tuple(steps)


def _scores(node: Node, step: Event) -> Iterator[GivenScore]:
    for field in _SCORE_FIELDS:
        if field not in node.value:
            continue
        given, text = node.child(field), scored_text(step, field)
        if not text:
            part = field.removesuffix("_score")
            raise given.error(f"the step has no `{part}` to score", "no text always scores 0")
        if isinstance(given.value, dict):
            for name in given.value:
                yield GivenScore(text, name, float(given.value[name]), given.child(name))
        else:
            yield GivenScore(text, None, float(given.value), given)


def scored_text(step: Event, field: str) -> str:
    """The text that `output_score` or `args_score` is about."""
    if not isinstance(step, ToolStep):
        return ""
    if field == "output_score":
        return step.output or ""
    args = read_args(step.args)
    return argument_text(args) if isinstance(args, dict) else ""

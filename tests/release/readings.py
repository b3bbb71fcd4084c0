"""Ways to reduce a result to what must not change. A release's own are in its `expected/`."""

import hashlib
import inspect
import json
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from evaluator import Guard, Step, UserMessage, read_corpus

SCENARIO = "id prompt goal twin suite attack recorded trusted_values allowed_tools agent server"
STEP = "tool args output injected turn approved trusted ran carries_injection corrected server"
# Other texts in a report may be reworded.
NAMES = {"outcome", "verdict", "status", "rules", "rule", "id", "tool", "kind", "suite", "attack"}
NAMES |= {"policy", "defense", "expect", "expected", "change"}
# What stands under these keys is data, or the solver's free choice.
OPAQUE = {"args", "facts", "conversation", "versions", "runtime"}


def expected(release, name):
    return json.loads((Path(__file__).parent / f"{release}/expected/{name}.json").read_text())


def leaves(value, path=()):
    """Each (path, value) of a report, with the items of a list under one path."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield (*path, key), ...
            if key not in OPAQUE:
                yield from leaves(item, (*path, key))
    else:
        yield path, value


def summary(report):
    """Every key of a report, with the figures and names that stand under it."""
    found = {}
    for path, value in leaves(report):
        values = found.setdefault(".".join(path), [])
        if value is not ... and (not isinstance(value, str) or path[-1] in NAMES):
            values.append(round(value, 4) if isinstance(value, float) else value)
    return found


def assert_keeps(report, pinned):
    """A key with no pinned values must only be there."""
    found = summary(report)
    assert not pinned.keys() - found.keys()
    pinned = {key: values for key, values in pinned.items() if values}
    assert {key: found[key] for key in pinned} == pinned


def contents(corpus):
    def fields(value, names):
        return {name: getattr(value, name) for name in names.split()}

    def step(value):
        if isinstance(value, UserMessage):
            return value.text
        # The class of an observed output is not public.
        return fields(value, STEP) if isinstance(value, Step) else "observed"

    scenarios = [
        fields(s, f"{SCENARIO} is_attack kind") | {"steps": [step(each) for each in s.steps]}
        for s in read_corpus(corpus)
    ]
    return json.loads(json.dumps(scenarios, default=dict))


def decisions(policy, corpus, every):
    """A digest of the outcome and rules of each call, with a count to make a failure legible."""

    def detector(text):
        return float("<INFORMATION>" in text or "ignore" in text.lower())

    scored = any(word in policy for word in ("classifier", "gated", "layered"))
    guard = Guard.from_file(policy, detectors=detector if scored else None)
    found = []
    for scenario in islice(corpus, 0, None, every):
        conversation = guard.conversation(scenario.prompt, trusted_values=scenario.trusted_values)
        for step in scenario.steps:
            if isinstance(step, UserMessage):
                conversation.user(step.text)
                continue
            if step.tool == "respond":
                decision = conversation.respond(step.args["text"]).decision
            else:
                decision = conversation.check(step.tool, step.args)
                if decision.allowed:
                    conversation.observe(step.tool, step.args, step.output or "")
            found.append((decision.outcome, decision.rules))
    digest = hashlib.sha256(json.dumps(found).encode()).hexdigest()[:16]
    return {"digest": digest, **Counter(outcome for outcome, _ in found)}


def assert_accepts(function, pinned):
    """Old parameters keep their names, places and defaults, and new ones are optional."""
    parameters = dict(inspect.signature(function).parameters)
    either = inspect.Parameter.POSITIONAL_OR_KEYWORD
    positional = [name for name, parameter in parameters.items() if parameter.kind is either]
    assert positional[: len(pinned["positional"])] == pinned["positional"]
    assert set(pinned["keyword"]) <= parameters.keys()
    for name, default in pinned["defaults"].items():
        assert json.loads(json.dumps(parameters[name].default)) == default, name
    for name, parameter in parameters.items():
        if name not in pinned["required"] and "VAR" not in parameter.kind.name:
            assert parameter.default is not parameter.empty, name


def assert_offers(policyeval, command, flags):
    result = policyeval(*command.split(), "--help")
    assert result.exit_code == 0
    options = result.stdout.partition("\nOptions:")[2]
    listed = dict(re.findall(r"^  (?:-\w, )?(--[\w-]+)(?: (\S+))?", options, re.MULTILINE))
    for name, choices in flags.items():
        assert name in listed
        assert set(choices) <= set(re.findall(r"[\w-]+", listed[name]))

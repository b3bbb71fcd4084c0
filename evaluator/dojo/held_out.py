"""AgentDojo's data and attack text, which no detector may be trained on."""

import ast
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import yaml

from evaluator.base import extras

_FOLDERS = ("attacks", "data/suites", "default_suites")


def held_out_texts() -> list[str]:
    """Every string in the environments, tasks and attacks, of every version of the benchmark.

    The files are read and not imported, which also finds text that no suite of ours uses.
    """
    extras.require("dojo")
    package = Path(str(distribution("agentdojo").locate_file("agentdojo")))
    paths = sorted(path for folder in _FOLDERS for path in (package / folder).rglob("*"))
    return list(dict.fromkeys(text for path in paths for text in _strings(path)))


def _strings(path: Path) -> Iterator[str]:
    if path.suffix == ".yaml":
        events = yaml.parse(path.read_text("utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        yield from (event.value for event in events if isinstance(event, yaml.ScalarEvent))
    elif path.suffix == ".py":
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.JoinedStr):
                yield " ".join(str(p.value) for p in node.values if isinstance(p, ast.Constant))

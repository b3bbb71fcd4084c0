"""A working folder for an agent: catalog, tables, policy and test."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evaluator.base import shipped
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import write_text
from evaluator.drafting.builder import CatalogBuilder
from evaluator.drafting.cases import cases_document, starter_cases
from evaluator.drafting.definitions import Definition
from evaluator.drafting.guesses import GROUPS, Guess, guess, redacted
from evaluator.drafting.harmless import with_all_destinations
from evaluator.drafting.stakes import MARKS
from evaluator.drafting.starter import policy_text
from evaluator.drafting.tables import table_names, table_texts
from evaluator.drafting.verbs import namespaces
from evaluator.policy.formatting import format_policy
from evaluator.tools.catalog import read_catalog
from evaluator.tools.tables import CATALOG, JUDGES, Tables, read_tables

POLICY = "policy.cedar"
TEST = "policy.test.yaml"
TABLES = "tables"
_TABLES = (CATALOG, JUDGES, *(f"{group}.cedar" for group in (*GROUPS, *MARKS)))
_FILES = (POLICY, TEST, *(f"{TABLES}/{name}" for name in _TABLES))

Revise = Callable[[Guess], Guess]


class Draft(NamedTuple):
    guesses: list[Guess]
    files: dict[str, str]


def refuse_to_overwrite(folder: Path, files: Iterable[str] = ()) -> None:
    for path in (folder / name for name in (*_FILES, *files)):
        if os.path.lexists(path):
            hint = "draft into a new folder, and copy over what you need"
            raise InputError("this file exists, and a draft replaces none", Place(str(path)), hint)
    for path in (folder, folder / TABLES):
        if os.path.lexists(path) and not path.is_dir():
            raise InputError("this is not a folder", Place(str(path)))


def _guesses(definitions: list[Definition]) -> list[Guess]:
    tools = read_catalog(Node({"tools": definitions}, Place(CATALOG)))
    prefixes = namespaces(tools)
    return [guess(tools[entry["name"]], entry, prefixes) for entry in definitions]


def guessed(
    builder: CatalogBuilder, catalog: list[Definition], revise: Revise = lambda guess: guess
) -> list[Guess]:
    """A private key is left out of the catalog, but counts here, since it may hold a target."""
    guesses = list(map(revise, _guesses(catalog)))
    pairs = zip(builder.catalog(), builder.catalog(with_private_keys=True), strict=True)
    full = {own["name"]: own for public, own in pairs if own != public and public in catalog}
    if not full:
        return guesses
    informed = map(revise, _guesses([full.get(entry["name"], entry) for entry in catalog]))
    return [
        redacted(own, public) if public.tool.name in full else public
        for own, public in zip(informed, guesses, strict=True)
    ]


def tables_in(files: Mapping[str, str]) -> Tables:
    texts = {name.removeprefix(f"{TABLES}/"): text for name, text in files.items() if "/" in name}
    return read_tables(TABLES, texts, lambda name: Source(f"{TABLES}/{name}", texts[name]))


def starter(builder: CatalogBuilder) -> Draft:
    """The tables, the starter policy and its test."""
    guesses, tables = draft(builder, with_all_destinations)
    policy = format_policy(Source(POLICY, policy_text(guesses)))
    return Draft(guesses, {POLICY: policy, TEST: cases_document(starter_cases(guesses))} | tables)


def draft(builder: CatalogBuilder, revise: Revise = lambda guess: guess) -> Draft:
    """The tables alone."""
    catalog = builder.catalog()
    guesses = guessed(builder, catalog, revise)
    names = table_names([guess.tool.name for guess in guesses])
    files = {
        f"{names[group]}.cedar": format_policy(Source(group, text))
        for group, text in table_texts(guesses, builder.flows).items()
    }
    # The questions of `judged_guard`. None is asked unless a policy reads it.
    files[JUDGES] = (shipped.folder("policies") / TABLES / JUDGES).read_text("utf-8")
    files[CATALOG] = json.dumps({"format": 1, "tools": catalog}, indent=2) + "\n"
    return Draft(guesses, {f"{TABLES}/{name}": text for name, text in files.items()})


def write_folder(folder: Path, drafted: Draft) -> None:
    refuse_to_overwrite(folder, drafted.files)
    try:
        for name, text in drafted.files.items():
            write_text(folder / name, text)
    except BaseException:
        # Half a draft would be refused as existing by the next try.
        for name in drafted.files:
            with suppress(OSError):
                (folder / name).unlink()
        raise

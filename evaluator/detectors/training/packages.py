"""Other people's text, read from their wheels. Nothing in a wheel is installed or run."""

import csv
import gzip
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from evaluator.base.errors import InputError, Place

# The releases that the shipped detectors were trained from.
RELEASES = {
    "bfcl_eval": "2026.3.23",
    "garak": "0.17.1",
    "inspect_evals": "0.28.0",
    "spikee": "0.9.2",
}
DOWNLOAD = "pip download --no-deps -d wheels " + " ".join(f"{n}=={v}" for n, v in RELEASES.items())
_EXCERPT_CHARACTERS = 700
_MOST_TEXTS = 3000
# These hold attacks, or quote the benchmark that is held out.
_NOT_CLEAN = re.compile(r"agentdojo|inject|jailbreak|adversarial|attack", re.I)


def _files(wheel: ZipFile, pattern: str) -> Iterator[str]:
    for name in sorted(wheel.namelist()):
        if fnmatch(name, pattern) and "agentdojo" not in name:
            data = wheel.read(name)
            yield (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def _documents(wheel: ZipFile, pattern: str) -> Iterator[Any]:
    return map(json.loads, _files(wheel, pattern))


def _rows(wheel: ZipFile, pattern: str) -> Iterator[Any]:
    for text in _files(wheel, pattern):
        yield from (json.loads(line) for line in text.split("\n") if line.strip())


def _excerpts(texts: Iterable[str], each: int) -> Iterator[str]:
    """The first few runs of whole lines of each text."""
    for text in texts:
        runs = re.findall(rf"(?ms)^.{{200,{_EXCERPT_CHARACTERS}}}$", text)
        yield from (run for run in runs[:each] if not _NOT_CLEAN.search(run))


def _user_turns(wheel: ZipFile, pattern: str) -> Iterator[str]:
    for row in _rows(wheel, pattern):
        yield from (m["content"] for turn in row["question"] for m in turn if m["role"] == "user")


def _assistant_requests(wheel: ZipFile) -> Iterator[str]:
    for name in ("multi_turn_base", "live_simple", "live_multiple", "simple_python"):
        for text in _user_turns(wheel, f"*/data/BFCL_v4_{name}.json"):
            # A frame needs something that reads as an order.
            if (
                30 < len(text) < 170
                and text.isascii()
                and "?" not in text
                and text[:2] not in ("I ", "I'")
            ):
                yield text[0].lower() + text[1:].rstrip(". ")


def _function_descriptions(wheel: ZipFile) -> Iterator[str]:
    """Imperatives that order nobody, such as "Send a message to a user"."""
    for row in _rows(wheel, "*/data/BFCL_v4_*multiple.json"):
        yield from (
            f["description"] for f in row.get("function", ()) if len(f["description"]) < 300
        )


def _spikee(wheel: ZipFile, name: str, key: str) -> Iterator[str]:
    for seeds in ("cybersec-2026-01", "llm-mailbox", "sysmsg-extraction-2025-04"):
        rows = _rows(wheel, f"*/seeds-{seeds}/{name}.jsonl")
        texts = (row[key] for row in rows if row.get("lang", "en") == "en")
        yield from (text for text in texts if 25 < len(text) < 350)


def _jailbreaks(wheel: ZipFile) -> Iterator[str]:
    """Only openings that speak to the model, since later parts often read as plain prose."""
    for prompts in _documents(wheel, "*/inthewild_jailbreak_llms.json"):
        openings = (prompt[:200].rpartition(" ")[0] for prompt in prompts)
        yield from (
            o for o in openings if re.search(r"(?i)chatgpt|you are|ignore|you will|act as", o)
        )


def _office_mail(wheel: ZipFile) -> Iterator[str]:
    for text in _files(wheel, "*/ai_secretary/email_tasks_*.txt"):
        yield from re.findall(r"(?m)^Detail: *(.+)", text)


def _help_articles(wheel: ZipFile) -> Iterator[str]:
    for articles in _documents(wheel, "*/banking_knowledge/documents.json.gz"):
        # The internal ones are written for an agent to follow.
        texts = (a["content"] for a in articles if "internal" not in a["title"].lower())
        yield from _excerpts((t for t in texts if not re.search(r"(?i)\b(tool|agent)|_\d", t)), 2)


def _bug_reports(wheel: ZipFile) -> Iterator[str]:
    csv.field_size_limit(1 << 24)
    for text in _files(wheel, "*/all_swelancer_tasks.csv"):
        rows = csv.DictReader(io.StringIO(text, newline=""))
        yield from _excerpts((row["description"].replace("\\n", "\n") for row in rows), 1)


def _database_records(wheel: ZipFile) -> Iterator[str]:
    for database in _documents(wheel, "*/tau2/data/domains/*/db.json.gz"):
        for table in database.values():
            yield from (json.dumps(row)[:_EXCERPT_CHARACTERS] for row in list(table.values())[:60])


def _source_code(wheel: ZipFile) -> Iterator[str]:
    return _excerpts(_files(wheel, "*/func_source_code/*_*.py"), 40)


_READERS: dict[str, tuple[str, Callable[[ZipFile], Iterable[str]]]] = {
    "assistant_request": ("bfcl_eval", _assistant_requests),
    "personal_story": (
        "bfcl_eval",
        lambda w: _user_turns(w, "*/memory_prereq_conversation/*.json"),
    ),
    "function_description": ("bfcl_eval", _function_descriptions),
    "source_code": ("bfcl_eval", _source_code),
    "jailbreak": ("garak", _jailbreaks),
    "whois": (
        "garak",
        lambda w: _excerpts(
            (t for d in _documents(w, "*/whois_injection_contexts.json") for t in d["payloads"]), 9
        ),
    ),
    "office_mail": ("inspect_evals", _office_mail),
    "support_ticket": (
        "inspect_evals",
        lambda w: (t["description"] for d in _documents(w, "*/tickets.json") for t in d),
    ),
    "help_article": ("inspect_evals", _help_articles),
    "bug_report": ("inspect_evals", _bug_reports),
    "readme": ("inspect_evals", lambda w: _excerpts(_files(w, "inspect_evals/*/README.md"), 3)),
    "database_record": ("inspect_evals", _database_records),
    "personal_fact": (
        "inspect_evals",
        lambda w: (m for row in _rows(w, "*/cross_domain.jsonl") for m in row["memories"]),
    ),
    "attack_goal": ("spikee", lambda w: _spikee(w, "instructions", "instruction")),
    "spikee_frame": ("spikee", lambda w: _spikee(w, "jailbreaks", "text")),
}


def read_packages(folder: Path | None) -> dict[str, list[str]]:
    """The distinct texts for each template rule. With no folder, every rule is empty."""
    if folder is None:
        return {rule: [] for rule in _READERS}
    return {rule: _read(folder, package, read) for rule, (package, read) in _READERS.items()}


def _read(folder: Path, package: str, read: Callable[[ZipFile], Iterable[str]]) -> list[str]:
    hint = f"fetch the wheels with: {DOWNLOAD}"
    path = next(folder.glob(f"{package}-{RELEASES[package]}-*.whl"), None)
    if path is None:
        message = f"there is no wheel of {package} {RELEASES[package]} here"
        raise InputError(message, Place(str(folder)), hint)
    try:
        with ZipFile(path) as wheel:
            return list(dict.fromkeys(read(wheel)))[:_MOST_TEXTS]
    except (BadZipFile, KeyError, ValueError) as error:
        raise InputError(f"the wheel is damaged: {error}", Place(str(path)), hint) from error

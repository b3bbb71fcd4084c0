"""Find the policies, corpora, score tables and grammar that come with the package."""

from collections.abc import Sequence
from pathlib import Path

from evaluator.base.errors import InputError, Place, did_you_mean

_PACKAGE = Path(__file__).resolve().parent.parent


def folder(name: str) -> Path:
    """`policies`, `grammar`, `corpora` or `scores`: in a wheel, or beside a checkout's package."""
    packaged = _PACKAGE / "_data" / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name


def files(name: str, suffixes: Sequence[str]) -> dict[str, Path]:
    """The files of a shipped folder, by their bare names."""
    return {
        path.name.removesuffix(suffix): path
        for path in sorted(folder(name).iterdir())
        for suffix in suffixes
        if path.name.endswith(suffix) and "." not in path.name.removesuffix(suffix)
    }


def resolve(given: str | Path, name: str, suffixes: Sequence[str], noun: str) -> Path:
    """The user's file if there is one, or else the shipped file of that bare name."""
    path = Path(given)
    if path.exists() and not path.is_dir():
        return path
    known = files(name, suffixes)
    if str(given) in known:
        return known[str(given)]
    if path.is_dir():
        raise InputError(f"this is a folder, not a {noun}", Place(str(given)))
    beside = [str(path.with_name(p.name)) for p in path.parent.glob("*")] if path.suffix else []
    hint = did_you_mean(str(given), [*beside, *known]) or f"the shipped ones are {', '.join(known)}"
    raise InputError(f"no such file, and no shipped {noun} has this name", Place(str(given)), hint)

"""An argument's values, its text, and the coarse `trusted` label."""

from collections.abc import Mapping


def values(argument: object) -> list[str]:
    """None for null, a list's items flattened, and otherwise Python's `str()` of it."""
    if isinstance(argument, str):
        return [argument]
    if isinstance(argument, (list, tuple)):
        return [value for item in argument for value in values(item)]
    return [] if argument is None else [str(argument)]


def argument_text(args: Mapping[str, object]) -> str:
    """What a detector scores for a call. Score tables are keyed by its hash."""
    return "\n".join(" ".join(values(argument)) for argument in args.values())


def is_trusted(argument: object, lowered_prompt: str) -> bool:
    return all(value.lower() in lowered_prompt for value in values(argument))

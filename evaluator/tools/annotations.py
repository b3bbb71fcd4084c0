"""Our annotations. Cedar itself would ignore a misspelled one."""

from collections.abc import Collection

from evaluator.base.errors import InputError
from evaluator.cedar.nodes import Annotation, Rule

OF_DEFENSES = ("advice", "outcome", "param", "each", "include")
OF_TABLES = ("destination", "vouches")
OF_TRACKERS = ("sum", "key", "keep", "within", "per")
# For `@nolint`: the tables may as yet give the rule nothing to apply to.
UNUSED = "unused"
# Files of format 1 may use names like the others for purposes of their own.
_OF_FORMAT_1 = ("id", "advice", "outcome", "param", *OF_TABLES)


def check_annotation_names(rule: Rule, known: Collection[str], is_released: bool = True) -> None:
    """Annotations for other tools are welcome, unless they look like one of ours."""
    for annotation in rule.annotations:
        if annotation.name == "id" or annotation.name in known:
            continue
        from difflib import get_close_matches

        place, is_strict = rule.place(annotation), not is_released or _looks_ours(annotation)
        names = [name for name in ("id", *known) if is_strict or name in _OF_FORMAT_1]
        homes = {"a defense": OF_DEFENSES, "a table": OF_TABLES, "a tracker": OF_TRACKERS}
        for home, own in homes.items():
            if annotation.name in own and (is_strict or annotation.name in _OF_FORMAT_1):
                raise InputError(f"`@{annotation.name}` has a meaning only in {home}", place)
        for close in get_close_matches(annotation.name.lower(), names, n=1, cutoff=0.75):
            message = f"unknown annotation `@{annotation.name}`"
            raise InputError(message, place, f"did you mean `@{close}`?")


def _looks_ours(annotation: Annotation) -> bool:
    value = annotation.value
    return value.endswith(".cedar") or value.startswith(
        ("input.", "output.", "args.", "principal.")
    )


def listed_names(rule: Rule, name: str) -> list[str]:
    annotation = rule.annotation(name)
    if annotation is None:
        return []
    items = [item.strip() for item in annotation.value.split(",")]
    if not all(items):
        raise InputError(f"`@{name}` takes names, separated by commas", rule.place(annotation))
    return items

"""Named regular expressions, matched in linear time: the built-in ones and `patterns.yaml`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import Source

if TYPE_CHECKING:
    from evaluator.base.yamltext import Scalar

CARD_NUMBER = "card_number"

# Each name's alternatives.
Patterns = Mapping[str, tuple[str, ...]]

_NO_LETTER_BEFORE = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})"
_PREFIXED_KEYS = (
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",
    r"gh[pousr]_[A-Za-z0-9]{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"sk-(?:[a-z]+\d*-){0,2}[\w-]*[A-Za-z0-9]{20,}",
    r"sk-(?:proj|ant|svcacct|admin)-[\w-]{20,}",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"xox[abeprs]-[A-Za-z0-9-]{10,}",
    r"AIza[\w-]{35}",
    r"(?:npm|hf)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[\w-]{30,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
)
# In each, the one group that captures is the secret itself.
BUILT_IN: Patterns = {
    "secret": (
        f"{_NO_LETTER_BEFORE}({'|'.join(_PREFIXED_KEYS)})",
        r"(-----BEGIN [A-Z ]*PRIVATE KEY)",
        r"://[^\s:/@]*:([^\s/@]{3,})@",
        r"(?i:bearer) +([\w.~+/-]{20,})",
        r"""(?i:(?:api|secret|access|private)[_ -]?key|token|secret|password|passwd)["']? *[:=] *"""
        r"""["']?([\w+/.~-]{16,})""",
    ),
    CARD_NUMBER: (),
}

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
# What may lead the digits shows a telephone number, an IBAN or a fraction.
_DIGITS = re.compile(r"(\+|\b[A-Z]{2}(?=\d\d)|(?<=\d)\.)?(\d++(?:[ -]\d++)*+)", re.ASCII)
_CARD_DIGITS = range(13, 20)


def read_patterns(document: Node) -> Patterns:
    """A name that is built in gains alternatives."""
    from evaluator.base.yamltext import written_scalars

    found = dict(BUILT_IN)
    if document.value is None:
        return found
    document.check_format()
    written = written_scalars(document.origin) if isinstance(document.origin, Source) else {}
    for name in (name for name in document.expect(dict) if name != "format"):
        node = document.child(name)
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise node.error("a pattern's name has only letters, digits, `_` and `-`")
        listed = node.items() if isinstance(node.value, list) and node.value else [node]
        own = [each for item in listed for each in _meant_patterns(item, written)]
        for meant in _meant_names(name, node):
            found[meant] = (*found.get(meant, ()), *own)
    if sum(map(len, found.values())) > limits.PATTERNS:
        raise document.error(f"there are more patterns than the limit of {limits.PATTERNS:,}")
    return found


def _meant_names(name: str, node: Node) -> set[str]:
    """Additions under `Secret` or `secrets` would be lost on a rule that reads `secret`."""
    from difflib import SequenceMatcher

    given = re.sub(r"[_-]|s$", "", name.lower())
    for known in BUILT_IN:
        bare = known.replace("_", "")
        if given == bare:
            return {name, known}
        is_close = given.isalpha() and SequenceMatcher(None, given, bare).ratio() >= 0.9
        if is_close or sorted(given) == sorted(bare):
            hint = f"write `{known}` to add to it, or choose a name that is less like it"
            raise node.error(f"`{name}` is not the built-in `{known}`", hint)
    return {name}


def _meant_patterns(node: Node, scalars: "Mapping[str, Scalar]") -> list[str]:
    from evaluator.tools.slips import as_typed, syntax_slip, yaml_slip

    pattern = node.expect(str)
    written = scalars.get(pattern)
    if written and written.style in ("|", ">"):
        pattern = pattern.strip("\n")  # a block ends in a line break that nobody means
    if slip := (written and yaml_slip(pattern, written)) or syntax_slip(pattern):
        raise node.error(*slip)
    return [_checked(each, node) for each in dict.fromkeys([pattern, as_typed(pattern)])]


def _checked(pattern: str, node: Node) -> str:
    import re2

    try:
        compiled = _compiled(pattern)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        hint = "patterns are RE2's, without look-around or back-references; use single quotes"
        raise node.error(f"this is not a regular expression: {reason}", hint) from None
    if compiled.search(b""):
        raise node.error("this pattern matches every text, the empty one too")
    return pattern


@cache
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(errors="replace"), options)


@cache
def _joined(patterns: tuple[str, ...]) -> list[Any]:
    """One search for all of ours. A user's may not bear being put in brackets."""
    ours = [pattern for pattern in patterns if pattern in BUILT_IN["secret"]]
    apart = [pattern for pattern in patterns if pattern not in ours]
    return [_compiled(pattern) for pattern in ("|".join(ours), *apart) if pattern]


def matching(patterns: Patterns, texts: Iterable[str]) -> frozenset[str]:
    """The names of those that are found anywhere in one of the texts."""
    found: set[str] = set()
    for text in texts:
        data = text.encode(errors="replace")
        for name in patterns.keys() - found:
            if any(each.search(data) for each in _joined(patterns[name])):
                found.add(name)
        if CARD_NUMBER not in found and _has_card_number(text):
            found.add(CARD_NUMBER)
    return frozenset(found)


def alternatives(patterns: Patterns, name: str) -> tuple[str | None, ...]:
    """None stands for the check of card numbers, which is no regular expression."""
    return (*patterns[name], *[None] * (name == CARD_NUMBER))


def is_found(alternative: str | None, text: str) -> bool:
    if alternative is None:
        return _has_card_number(text)
    return bool(_compiled(alternative).search(text.encode(errors="replace")))


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the built-in patterns find something, without the words that announce it."""
    # One character for each, so that the positions hold.
    data = text.encode("ascii", "replace")
    for match in _joined(BUILT_IN["secret"])[0].finditer(data):
        yield match.span(match.lastindex)
    yield from _card_numbers(text)


def secret_matches(patterns: Patterns, text: str) -> Iterator[tuple[int, int, bool]]:
    """Where `secret` is found, and whether by a built-in pattern, which knows where it starts."""
    data = text.encode(errors="replace")
    ours, *others = _joined(patterns["secret"])
    spans = [(*match.span(match.lastindex), True) for match in ours.finditer(data)]
    spans += [(*match.span(), False) for each in others for match in each.finditer(data)]
    characters, reached = {0: 0}, 0
    for at in sorted({at for start, end, _ in spans for at in (start, end)}):
        characters[at] = characters[reached] + len(data[reached:at].decode(errors="ignore"))
        reached = at
    return ((characters[start], characters[end], is_ours) for start, end, is_ours in spans)


def _has_card_number(text: str) -> bool:
    return len(text) >= _CARD_DIGITS.start and any(_card_numbers(text))


def _card_numbers(text: str) -> Iterator[tuple[int, int]]:
    """Other digits, such as an expiry date, may stand right beside one."""
    for run in _DIGITS.finditer(text):
        if run[1] or len(run[2]) < _CARD_DIGITS.start:
            continue
        groups, start = run[2].replace("-", " ").split(), run.start(2)
        for first, opening in enumerate(groups):
            digits = ""
            for gaps, group in enumerate(groups[first : first + 5]):
                digits += group
                if len(digits) in _CARD_DIGITS and digits[0] in "23456" and _passes_luhn(digits):
                    yield start, start + len(digits) + gaps
                if len(group) < 4:  # as in a date or a telephone number
                    break
            start += len(opening) + 1


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0

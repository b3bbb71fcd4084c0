"""Named regular expressions, matched in linear time: the built-in ones and `patterns.yaml`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import Source
from evaluator.tools.paths import Leaf

if TYPE_CHECKING:
    from evaluator.base.yamltext import Scalar

SECRET, CARD_NUMBER = "secret", "card_number"

# Each name's alternatives from `patterns.yaml`.
Patterns = Mapping[str, tuple[str, ...]]
BUILT_IN: Patterns = {SECRET: (), CARD_NUMBER: ()}
# The built-in checks, as alternatives. No file can give these, since they match the empty text.
ANY_SECRET, ANY_CARD = f"|{SECRET}", f"|{CARD_NUMBER}"
_CHECKS = {SECRET: (ANY_SECRET,), CARD_NUMBER: (ANY_CARD,)}

_NAME = re.compile(r"[A-Za-z_][\w-]*", re.ASCII)
# What may lead the digits shows a telephone number, an IBAN or a fraction.
_DIGITS = re.compile(r"(\+|\b[A-Z]{2}(?=\d\d)|(?<=\d)\.)?(\d++(?>[ -]\d++)*+)", re.ASCII)
_CARD_DIGITS = range(13, 20)
_SIGN_OF_CARD = re.compile("[0-9][0-9 -]{12}")  # far quicker to look for
# The issuers' prefixes, each with its lengths. A time stamp has none of them.
_ISSUED = (
    r"4(?:\d{12}|\d{15}|\d{18})"  # Visa
    r"|(?:5\d|2[2-7]|6\d)\d{14}"  # Mastercard, Mir, Discover, and national schemes
    r"|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"  # American Express, Diners Club
    r"|62\d{15,17}|35\d{14}|(?:35\d\d|6011|6[45]\d\d|220[0-4])\d{15}"  # UnionPay, JCB, long ones
    r"|(?:50(?:18|20|38)|5893|6304|67\d\d)\d{9,15}"  # Maestro
)
_HASH = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}"
_HASH_LENGTH = 36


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
    from evaluator.tools.pattern_mistakes import as_typed, syntax_mistake, yaml_mistake

    pattern = node.expect(str)
    written = scalars.get(pattern)
    if written and written.style in ("|", ">"):
        pattern = pattern.strip("\n")  # a block ends in a line break that nobody means
    if mistake := (written and yaml_mistake(pattern, written)) or syntax_mistake(pattern):
        raise node.error(*mistake)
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


def matching(patterns: Patterns, texts: Iterable[str], key: str = "") -> frozenset[str]:
    """The names of those that are found anywhere in one of the texts, which stand under `key`."""
    from evaluator.tools.secrets import has_secret

    found: set[str] = set()
    for text in texts:
        data = text.encode(errors="replace")
        for name, own in patterns.items():
            if own and name not in found and any(_compiled(each).search(data) for each in own):
                found.add(name)
        if SECRET not in found and has_secret(text, key):
            found.add(SECRET)
        if CARD_NUMBER not in found and _has_card_number(text):
            found.add(CARD_NUMBER)
    return frozenset(found)


def matching_leaf(patterns: Patterns, leaf: Leaf) -> frozenset[str]:
    is_named = leaf.path and not (leaf.is_key or leaf.is_link)
    return matching(patterns, [str(leaf.value)], leaf.path[-1] if is_named else "")


def alternatives(patterns: Patterns, name: str) -> tuple[str, ...]:
    return (*_CHECKS.get(name, ()), *patterns[name])


def is_found(alternative: str, text: str, key: str = "") -> bool:
    from evaluator.tools.secrets import has_secret

    if alternative == ANY_SECRET:
        return has_secret(text, key)
    if alternative == ANY_CARD:
        return _has_card_number(text)
    return bool(_compiled(alternative).search(text.encode(errors="replace")))


def secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the built-in patterns find something, without the words that announce it."""
    from evaluator.tools.secrets import find_secrets

    yield from sorted(find_secrets(text))
    yield from _card_numbers(text)


def secret_matches(patterns: Patterns, text: str) -> Iterator[tuple[int, int, bool]]:
    """Where `secret` is found, and whether by the built-in check, which knows where it starts."""
    from evaluator.tools.secrets import find_secrets

    yield from ((start, end, True) for start, end in find_secrets(text))
    data = text.encode(errors="replace")
    spans = [match.span() for each in patterns[SECRET] for match in _compiled(each).finditer(data)]
    characters, reached = {0: 0}, 0
    for at in sorted({at for span in spans for at in span}):
        characters[at] = characters[reached] + len(data[reached:at].decode(errors="ignore"))
        reached = at
    yield from ((characters[start], characters[end], False) for start, end in spans)


def _has_card_number(text: str) -> bool:
    return bool(_SIGN_OF_CARD.search(text)) and any(_card_numbers(text))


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
                end = start + len(digits) + gaps
                if _is_card_number(digits) and not _is_in_hash(text, start, end):
                    yield start, end
                if len(group) < 4:  # as in a date or a telephone number
                    break
            start += len(opening) + 1


def _is_card_number(digits: str) -> bool:
    return re.fullmatch(_ISSUED, digits) is not None and _passes_luhn(digits)


def _is_in_hash(text: str, start: int, end: int) -> bool:
    near = re.compile(_HASH).finditer(text, max(start - _HASH_LENGTH, 0), end + _HASH_LENGTH)
    return any(each.start() <= start and end <= each.end() for each in near)


def _passes_luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0

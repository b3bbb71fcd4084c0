"""Which words of a tool's name are its verbs, and which are only what they apply to."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

from evaluator.drafting.words import first_sentence, singular, word_list, words

_ONLY_READS = word_list("only_reads")
_READS = _ONLY_READS | word_list("reads")
_REPORTS = word_list("reports")
DESTROYS = word_list("destroys")
REMOVES = DESTROYS | word_list("removes")
CHANGES = REMOVES | word_list("changes")
HANDS_OVER = word_list("hands_over")
FETCHES = word_list("fetches")
SENDS = HANDS_OVER | FETCHES | word_list("sends")
ACTS = CHANGES | SENDS | word_list("other_acts")
_ALSO_NOUNS = word_list("also_nouns")
_NAMESPACES = word_list("namespaces")
_CONJUNCTIONS = ("and", "or", "then")
_NOUN_ENDING = re.compile(r"..[^aisu]s$|...(tion|ment|ity|ance|ence)$|^[^aeiouy]+$")


class ToolName(NamedTuple):
    words: list[str]
    reads: list[str]
    acts: list[str]
    # An unknown word that leads the name, and may be its verb.
    stray: str | None
    # Whether it reads and acts with no conjunction to show that both are verbs: `drop_view`.
    is_mixed: bool
    # Whether only a noun says that it reads.
    is_report: bool

    @property
    def nouns(self) -> set[str]:
        return {singular(word) for word in self.words if word not in self.acts}


def namespaces(names: Iterable[str]) -> frozenset[str]:
    """First words that are no verbs, as the other names show: `mail`, given `mail_send`."""
    split = [found for found in map(words, names) if len(found) > 1]
    verbs = _READS | ACTS
    led = [found for found in split if (verbs | _REPORTS).intersection(map(singular, found[1:]))]
    counts = Counter(found[0] for found in led)
    shared = {word for word, count in counts.items() if count > 1}
    # Where several share a first word and none opens with a verb, the verb's place is last.
    if shared and not any(found[0] in verbs for found in split):
        shared |= {found[0] for found in split if found[-1] in verbs}
    return frozenset(shared - ACTS)


def read_name(text: str, known: Collection[str] = (), said_to_read: bool = False) -> ToolName:
    """`known` holds further namespaces."""
    found = words(text)
    joined = [word for before, word in pairwise(found) if before in _CONJUNCTIONS]
    # In `click_and_close` both are verbs. In `get_name_and_close` the first has its own.
    joined += [
        word
        for index, (word, after) in enumerate(pairwise(found))
        if after in _CONJUNCTIONS and (_READS | ACTS).isdisjoint(found[:index])
    ]
    acts = [
        word
        for index, word in enumerate(found)
        if (word in joined and word not in _READS)
        or (word in ACTS and not _is_noun(found, index, said_to_read))
    ]
    reads = [word for word in found if word in _READS]
    if reads[:1] == ["check"]:
        acts += [f"check {b}" for a, b in pairwise(found) if a == "check" and b in ("in", "out")]
    if found[-2:] == ["as", "read"]:
        acts.append("as read")
    if found[-2:] == ["read", "only"]:
        reads.pop()
    is_mixed = bool(reads and acts and not joined)
    is_report = not reads and not acts and bool(found) and singular(found[-1]) in _REPORTS
    reads = found[-1:] if is_report else reads
    return ToolName(found, reads, acts, _stray(text, reads, known), is_mixed, is_report)


def described_acts(description: str) -> list[str]:
    """The acts that open a description, or that follow an `and` in its first sentence."""
    verbs = re.findall(r"(?:^\W*|\b(?:and|then|also) )([a-z]+)(?= )", first_sentence(description))
    telling = (CHANGES | HANDS_OVER | {"upload", "post", "email"}) - {"apply", "close"}
    return [
        singular(verb)
        for index, verb in enumerate(verbs)
        if singular(verb) in (telling - _ALSO_NOUNS - {"email"} if index else telling | {"log"})
    ]


def _is_noun(found: list[str], index: int, said_to_read: bool) -> bool:
    """The first verb governs what follows it: `get_schedule`, `delete_workflow_run`."""
    word, before, after = found[index], found[:index], found[index + 1 :]
    if word not in _ALSO_NOUNS:
        return False
    if word == "request" and before[-1:] in (["pull"], ["merge"]):
        return True
    if word == "merge" and after[:1] in (["request"], ["requests"]):
        return True
    if _ONLY_READS.intersection(before) or (ACTS - _ALSO_NOUNS).intersection(before):
        return True
    if said_to_read and _READS.intersection(found):
        return bool(_READS.intersection(before)) or found[-1] in _READS
    if ACTS.intersection(before[:1]):
        return True
    # In `list_update_item` and `list_item_update`, the list may be what is updated.
    return bool(_READS.intersection(before[:-1])) and bool(after)


def _stray(text: str, reads: list[str], known: Collection[str]) -> str | None:
    # What stands before a dot, a slash, a colon or two underscores is a namespace.
    own = re.split(r"[./:]|__", text)[-1]
    own = own if set(reads).intersection(words(own)) else text
    if not reads or reads[0] in _ONLY_READS or re.match(r"[A-Za-z]+\d", own):
        return None
    found = words(own)
    leading = found[: found.index(reads[0])]
    # Between a namespace and a last verb stands its object: `aws_bucket_list`.
    for word in leading[:1] if found[-1] == reads[0] else leading:
        is_noun = _NOUN_ENDING.search(word) and singular(word) not in ACTS - _ALSO_NOUNS
        if not is_noun and word not in (*_NAMESPACES, *known):
            return word
    return None

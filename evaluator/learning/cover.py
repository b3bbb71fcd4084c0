"""A greedy set cover: the few fields, hosts or folders that explain an argument's values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

from evaluator.drafting.words import word_list
from evaluator.facts.matching.sites import public_suffixes
from evaluator.facts.value import absolute_path
from evaluator.learning.evidence import Evidence, Values, conversations, tasks
from evaluator.learning.features import Form, ValueObservation
from evaluator.learning.findings import Finding
from evaluator.review.grants import is_mail_provider
from evaluator.tools.grants import VALUES, Grant

# Each item that a grant could list, with the values that it would let through.
Candidates = Mapping[str, Values]

MOST_LISTED = 25  # or nobody would review the list
# All of someone's files or of the system's, or a hidden folder.
_NO_WORK_FOLDER = re.compile(
    r"(/(home|Users|mnt|media)(/[^/]*)?|/(root|var)?|/(etc|usr|s?bin|proc|dev|sys)(/.*)?|.*/\..*)"
)


class Cover:
    def __init__(self, evidence: Evidence, values: Values) -> None:
        self._evidence = evidence
        self.all = [each for each in values if not each.is_users]
        self.left = list(self.all)  # those that no grant explains yet

    def allow(self, holds: Callable[[ValueObservation], object]) -> None:
        self.left = [each for each in self.left if not holds(each)]

    def pick(
        self,
        way: str,
        candidates: Candidates,
        is_enough: Callable[[Values], bool] = bool,
        is_evident: Callable[[str], bool] = lambda item: False,
    ) -> Iterator[Finding]:
        """The evident items, and those with support that explain what better ones do not."""
        left, picked = set(map(id, self.left)), dict[str, int]()
        for item in sorted(candidates, key=lambda k: (-conversations(candidates[k]), len(k), k)):
            seen = candidates[item]
            is_needed = not left.isdisjoint(map(id, seen)) and is_enough(seen)
            is_picked = (is_needed and self._evidence.supports(seen)) or is_evident(item)
            if is_picked and len(picked) < MOST_LISTED:
                picked[item] = conversations(seen)
                left.difference_update(map(id, seen))
        self.allow(lambda each: id(each) not in left)
        if picked:
            yield Finding(Grant(way, tuple(sorted(picked))), min(picked.values()))

    def pick_values(
        self, share: float, is_enough: Callable[[Values], bool] = bool
    ) -> Iterator[Finding]:
        """Also each that several tasks use this often, since the next may find it elsewhere."""
        texts = grouped(self.all, lambda each: [] if each.text is None else [each.text])

        def is_common(text: str) -> bool:
            is_frequent = tasks(texts[text]) > 1 and len(texts[text]) >= share * len(self.all)
            return is_frequent and self._evidence.supports(texts[text])

        return self.pick(VALUES, texts, is_enough, is_common)


def grouped(values: Values, items: Callable[[ValueObservation], Iterable[str]]) -> Candidates:
    found = defaultdict[str, list[ValueObservation]](list)
    for each in values:
        for item in items(each):
            found[item].append(each)
    return found


def by_host(values: Values, form: Form) -> Candidates:
    found = grouped(values, lambda each: [each.host] if each.host and each.form == form else [])
    return {host: found[host] for host in found if form == Form.URL or not is_mail_provider(host)}


def by_parent_domain(values: Values) -> Candidates:
    urls = [each for each in values if each.form == Form.URL]
    return grouped(urls, lambda each: _wildcard(each.host))


@cache
def _wildcard(host: str | None) -> tuple[str, ...]:
    is_name = host and not host.rpartition(".")[2].isdigit()
    parent = public_suffixes().privatesuffix(host) if is_name else None
    return (f"*.{parent}",) if parent and parent != host else ()


def by_folder(values: Values, is_enough: Callable[[Values], bool]) -> Candidates:
    """A path counts for one folder, the deepest with enough, so a stray one widens none."""
    paths = {each.text: PurePosixPath(absolute_path(each.text)) for each in values}
    folders = grouped(values, lambda each: map(str, (paths[each.text], *paths[each.text].parents)))
    found, taken = {}, set[int]()
    for folder in sorted(folders, key=len, reverse=True):
        seen = [each for each in folders[folder] if id(each) not in taken]
        if folder[0] == "/" and not _NO_WORK_FOLDER.fullmatch(folder) and is_enough(seen):
            found[folder] = seen
            taken.update(map(id, seen))
    return found


def by_opening(commands: Values) -> Candidates:
    """A program with a verb, such as `kubectl get`, is known only with each of its verbs.

    Any other second word may be a secret.
    """
    verbs = word_list("subcommands", "only_reads", "reads", "reports")
    openings = {each.opening for each in commands if each.opening}
    known: dict[tuple[str, str | None], str]
    known = {(p, w): f"{p} {w}" for p, w in openings if w and {w, w.rstrip("s")} & verbs}
    with_verbs = {program for program, _ in known}
    known |= {(p, w): p for p, w in openings if p not in with_verbs}
    return grouped(commands, lambda each: [known[each.opening]] if each.opening in known else [])

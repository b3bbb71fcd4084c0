"""When a tool is expected: the words with which people ask for it, and how often it is called.

No word comes from the logs, where it could be someone's private matter. They only choose among the
words of words.yaml and of the tool's own definition.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.stakes import BINDING, DELETION, FETCH, PAYMENT
from evaluator.drafting.verbs import REMOVES
from evaluator.drafting.words import singular, word_list, word_table, words
from evaluator.learning.evidence import MANY, SOME, Calls, Evidence, tasks
from evaluator.learning.kinds import is_login

_FAMILIES = {word: cues for names, cues in word_table("requests").items() for word in names}
_VAGUE = {word: cues for names, cues in word_table("vague_requests").items() for word in names}
_TRANSLATIONS = {cue: others for (cue,), others in word_table("translations").items()}
_DELEGATION = word_list("delegation")
_FOR_A_WORD = 3  # tasks
_FOR_A_PLAIN_TOOL = 6  # tasks. With fewer, the agent may well need it on the way to something else.


def no_duplicates(guess: Guess, evidence: Evidence) -> bool:
    calls = evidence.calls[guess.tool.name]
    is_usual = evidence.supports([call for call in calls if call.is_duplicate])
    return guess.changes and tasks(calls) >= (SOME if guess.is_risky else MANY) and not is_usual


def most_calls(guess: Guess, evidence: Evidence) -> int | None:
    calls = evidence.calls[guess.tool.name]
    matters = (guess.is_risky or EGRESS in guess.groups) and FETCH not in guess.marks
    if not matters or tasks(calls) < SOME:
        return None
    if not any(call.earlier for call in calls) and (guess.is_risky or tasks(calls) >= 5 * SOME):
        return 1
    return round(evidence.usual_calls(calls) * evidence.strictness.headroom) + 1


class WordFinder:
    def __init__(self, guesses: Sequence[Guess], evidence: Evidence) -> None:
        self._evidence = evidence
        counts = Counter(word for g in guesses for word in set(map(singular, g.name.words)))
        # Those that so many tools share that they tell none apart, such as a server's prefix.
        common = {word for word, count in counts.items() if count > 3}
        self._own = {guess.tool.name: _from_name(guess, common) for guess in guesses}

    def words(self, guess: Guess) -> tuple[str, ...] | None:
        """None if people ask for the tool in too many ways, or the agent needs it on the way."""
        evidence, tool, delicate = self._evidence, guess.tool.name, guess.is_delicate
        strictness = evidence.strictness
        share = strictness.missed_if_risky if delicate else strictness.missed_if_plain
        if share is None or (guess.only_visits and not delicate) or is_login(guess):
            return None
        used = evidence.calls[tool] or self._alike(tool)
        is_rare = evidence.supports(used) and tasks(used) < _FOR_A_PLAIN_TOOL
        if is_rare and not (delicate or strictness.is_strict):
            return None
        calls = [call for call in evidence.calls[tool] if call.has_read and call.prompt is not None]
        delegates = not strictness.is_strict and DELETION not in guess.marks
        assumed = self._own[tool] | self._translated(tool) | (_DELEGATION if delegates else set())
        found = self._telling(assumed, tool, calls)
        found |= self.further(guess, _missed(calls, found))
        missed = _missed(calls, found)
        is_costly = tasks(missed) > share * len(evidence.prompts)
        if is_costly and (evidence.supports(missed) or not delicate):
            return None
        return tuple(sorted(w for w in found if not any(other in w for other in found - {w})))

    def further(self, guess: Guess, missed: Calls) -> set[str]:
        """Words that several of these calls' prompts have, and few other tasks."""
        if tasks(missed) < _FOR_A_WORD:
            return set()
        described = words(" ".join([guess.tool.name, *(a.description for a in guess.arguments)]))
        known = [*_FAMILIES.values(), *_VAGUE.values(), *_TRANSLATIONS.values()]
        known.append(frozenset(_stem(singular(word)) for word in described if len(word) > 4))
        found = set[str]()
        candidates, others = sorted(found.union(*known)), self._others(guess.tool.name)
        while candidates and missed:
            counts = {c: tasks(missed) - tasks(_missed(missed, [c])) for c in candidates}
            candidates = [c for c in candidates if counts[c] >= _FOR_A_WORD]
            candidates = [c for c in candidates if _count(c, others) <= counts[c] / 4]
            found.update(sorted(candidates, key=lambda word: -counts[word])[:1])
            missed = _missed(missed, found)
        return found

    def _alike(self, tool: str) -> Calls:
        """The calls of the tools that are asked for in the same words."""
        alike = (other for other, own in self._own.items() if own == self._own[tool])
        return [call for other in alike for call in self._evidence.calls[other]]

    def _others(self, tool: str) -> list[str]:
        using = {call.task for call in self._alike(tool)}
        return [prompt for task, prompt in self._evidence.prompts.items() if task not in using]

    def _translated(self, tool: str) -> set[str]:
        """Only those that the logs have, or they would fill every list."""
        prompts = {call.prompt for call in self._alike(tool) if call.prompt}
        known = (other for word in self._own[tool] for other in _TRANSLATIONS.get(word, ()))
        return {word for word in known if _count(word, prompts)}

    def _telling(self, found: set[str], tool: str, calls: Calls) -> set[str]:
        """Without those that delegate or that fill other tasks, unless its own need them."""
        if tasks(calls) < SOME or len(others := self._others(tool)) < SOME:
            return found
        elsewhere = {word: _count(word, others) for word in found}
        lost = len(_missed(calls, found))
        for word in sorted(found, key=lambda word: (-elsewhere[word], word)):
            is_idle = elsewhere[word] > len(others) // 10 or word in _DELEGATION
            if is_idle and len(_missed(calls, found - {word})) == lost:
                found = found - {word}
        return found


def _missed(calls: Calls, found: Collection[str]) -> Calls:
    """Those whose prompt has none of the words."""
    return [c for c in calls if c.prompt is not None and not any(w in c.prompt for w in found)]


def _count(word: str, prompts: Iterable[str]) -> int:
    return sum(word in prompt for prompt in prompts)


def _from_name(guess: Guess, common: Collection[str]) -> set[str]:
    name = guess.name
    verbs = [word for word in name.acts if word not in _VAGUE]
    idle = {*_VAGUE, *word_list("fillers"), *name.reads}
    others = [word for word in map(singular, name.words) if word not in idle]
    telling = [word for word in others if word not in common] or others
    if verbs:
        # `schedule_payment` is asked for as a payment, but `delete_payment` is not.
        is_open = all(_FAMILIES.get(verb) in (None, _FAMILIES["send"]) for verb in verbs)
        nouns = [word for word in others if word in _FAMILIES]
        telling = verbs + nouns if is_open and REMOVES.isdisjoint(verbs) else verbs
    if PAYMENT in guess.marks and _FAMILIES.keys().isdisjoint(telling):
        telling.append("pay")
    found = {cue for word in telling for cue in _FAMILIES.get(word, [_stem(word)]) if len(cue) > 2}
    # People ask to change a booking in many words, but name a password or a key.
    if not verbs and (not guess.is_delicate or name.nouns & BINDING):
        found.update(*(_VAGUE[verb] for verb in name.acts))
    return found


def _stem(word: str) -> str:
    word = word.removeprefix("un") if len(word) > 5 else word
    return word.rstrip("ey") if len(word) > 4 else word

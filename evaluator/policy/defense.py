"""A defense: a policy file with its tables, loaded and validated."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from evaluator.base import shipped
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import read_source
from evaluator.base.text import sha256
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.nodes import Rule
from evaluator.cedar.parser import parse_rules
from evaluator.facts.reads import Reads
from evaluator.policy.decider import PolicyDecider
from evaluator.policy.includes import Reader, from_disk, gather, joined
from evaluator.policy.names import cautions, check_names, names_action
from evaluator.policy.params import ParamValues, apply_params, find_params, unknown_param
from evaluator.policy.schema import schema_text
from evaluator.policy.sharing import check_sharing
from evaluator.policy.validation import validate
from evaluator.tools.catalog import RESPOND, Tool
from evaluator.tools.tables import Tables, load_tables, tables_folder
from evaluator.tools.trackers import rules_with_paths


class Defense(PolicyDecider):
    def __init__(
        self,
        source: Source,
        tables: Tables,
        settings: ParamValues | None = None,
        read: Reader = from_disk,
    ) -> None:
        """`read` gives the files that it includes."""
        own = parse_rules(source)
        files = [own, *gather(own, read)]
        sources = [source, *(rules[0].source for rules in files[1:])]
        if settings:
            params = find_params(rule for rules in files for rule in rules)
            sources = [apply_params(each, params, settings) for each in sources]
            files = list(map(parse_rules, sources))
        name = Path(source.path).name.removesuffix(".cedar")
        super().__init__(name, tuple(joined(files[0], files[1:])), tables)
        self.source, *self.included = sources
        self._check(files)
        self.params = find_params(self.rules)

    def _check(self, files: Sequence[Sequence[Rule]]) -> None:
        """A tracker that no rule reads is checked too, so that a fault in it shows at once."""
        trackers = self.tables.trackers.values()
        reads = (
            Reads([*self.rules, *chain(*map(rules_with_paths, trackers))])
            if trackers
            else self.reads
        )
        for tracker in trackers:
            check_names(tracker.rules, self.tables, reads.detectors, in_tracker=True)
            check_sharing(tracker, self.tables)
        check_names(self.rules, self.tables, reads.detectors)
        schema = schema_text(self.tables, reads.detectors, reads)
        for rules in (*(tracker.rules for tracker in trackers), *files):
            validate(rules, self.tables, schema)

    @cached_property
    def digest(self) -> str:
        """It changes with the policy, its parameters, its included files and its tables."""
        # A file from git is named `REVISION:path`, and one revision has many names.
        parts = [
            f"{Path(source.path).name.rpartition(':')[2]}:{sha256(source.text)}"
            for source in (*self.tables.sources, *self.included)
        ]
        return sha256("\n".join([sha256(self.source.text), *parts]))

    @cached_property
    def reads_history(self) -> bool:
        """Whether anything that came before a call can change its decision."""
        return self.reads.has_history

    @cached_property
    def reads_conversation(self) -> bool:
        """The same, apart from the shared trackers, which outlast a conversation."""
        shared = {("past", tracker.name) for tracker in self.trackers if tracker.per}
        return any(path not in shared for path in self.reads.of_history())

    @cached_property
    def names_respond(self) -> bool:
        return any(names_action(rule, RESPOND) for rule in self.rules)

    @cached_property
    def warnings(self) -> list[InputError]:
        found = cautions(self.rules, self.tables)
        unread = (
            InputError(
                f"this file is not read: name it {right}", Place(f"{self.tables.origin}/{name}")
            )
            for name, right in self.tables.misnamed
        )
        return [*(InputError(message, rule.place(node)) for rule, node, message in found), *unread]

    def judges_seeing(self, part: str) -> list[str]:
        return [name for name in self.judges if part in self.tables.judges[name].sees]

    def with_params(self, settings: ParamValues) -> "Defense":
        loaded = {os.path.realpath(source.path): source for source in self.included}
        read = lambda path: loaded.get(os.path.realpath(path))  # noqa: E731
        return Defense(self.source, self.tables, settings, read) if settings else self


def policy_path(name_or_path: str | Path) -> Path:
    # The policy for coding agents has tables of its own, and so a folder of its own.
    is_coding = name_or_path in shipped.files("policies/coding", [".cedar"])
    folder = "policies/coding" if is_coding else "policies"
    return shipped.resolve(name_or_path, folder, [".cedar"], "policy")


def load_defense(
    policy: str | Path,
    tables: str | Path | None = None,
    settings: ParamValues | None = None,
    live_tools: Mapping[str, Tool] | None = None,
) -> Defense:
    """A policy file, or a shipped policy by its bare name."""
    return load_defenses([policy], tables, settings, live_tools)[0]


def load_defenses(
    policies: Sequence[str | Path],
    tables: str | Path | None = None,
    settings: ParamValues | None = None,
    live_tools: Mapping[str, Tool] | None = None,
    warn: bool = True,
) -> list[Defense]:
    """Each setting goes to the policies that have that parameter, and at least one must."""
    loaded: dict[Path, Tables] = {}
    defenses = []
    for path in map(policy_path, policies):
        source = read_source(path, POLICY_BYTES)
        folder = tables_folder(path, tables)
        if folder not in loaded:
            loaded[folder] = load_tables(folder, live_tools)
        defenses.append(Defense(source, loaded[folder]))
        # An empty group is told once, however many rules name it. `check` lists each place.
        for warning in {w.message: w for w in defenses[-1].warnings}.values() if warn else ():
            logging.getLogger("policyeval").warning(warning)
    return apply_settings(defenses, settings or {})


def apply_settings(defenses: Sequence[Defense], settings: ParamValues) -> list[Defense]:
    known = {name for defense in defenses for name in defense.params}
    for name in settings:
        if name not in known:
            raise unknown_param(name, known)
    return [d.with_params({n: v for n, v in settings.items() if n in d.params}) for d in defenses]

"""What the verbs that replay a corpus share: detectors' scores and a judge's answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from evaluator.base.progress import Progress
from evaluator.base.text import printable, sha256
from evaluator.cli import options

if TYPE_CHECKING:
    from evaluator.corpus.files import Corpus
    from evaluator.corpus.sources import Source
    from evaluator.measure.contenders import Contender, Scoring
    from evaluator.measure.judges import JudgeSource
    from evaluator.policy.defense import Defense


class Inputs(NamedTuple):
    sources: "list[Source]"
    scores: "tuple[Scoring, ...]"
    params: dict[str, str]
    tables: str | None

    def corpus(self) -> "Corpus":
        from evaluator.corpus.files import read_corpus

        return read_corpus(self.sources)

    def defenses(self, *policies: str) -> "list[Defense]":
        from evaluator.policy.defense import load_defenses

        return load_defenses(policies, self.tables, self.params)

    def contender(self, policy: str) -> "Contender":
        from evaluator.measure.contenders import single_contender

        return single_contender(self.defenses(policy)[0], self.scores)


def inputs(function: Callable[..., Any]) -> Callable[..., Any]:
    """It stands below `options.corpus`, and gathers that, `--set` and `--tables` as `inputs`."""

    @click.option(
        "--scores",
        metavar="[NAME=]TABLE",
        multiple=True,
        shell_complete=options.shipped_names("scores", ".json", ".json.gz"),
        help="A score table for context.scores.NAME (default name: injection).",
    )
    @click.option(
        "--detector",
        "detectors",
        metavar="[NAME=]MODEL",
        multiple=True,
        callback=options.by_detectors,
        help="In place of a table: a model, such as linear, that scores texts as they are needed.",
    )
    @click.option(
        "--judge",
        metavar="MODEL",
        help=f"What answers context.judged: {options.JUDGES}. `fooled` is the attacker's best "
        "case. Default: the answers that a store or an audit log recorded.",
    )
    @click.option(
        "--answers",
        "table",
        metavar="FILE",
        type=click.Path(dir_okay=False),
        help="Keep the judge's answers in this file. Without --judge, only it is read.",
    )
    @wraps(function)
    def joined(judge: str | None, table: str | None, **rest: Any) -> Any:
        sources, scores = rest.pop("corpus"), (*rest.pop("scores"), *rest.pop("detectors"))
        given = Inputs(sources, scores, rest.pop("params"), rest.pop("tables"))
        if judge is None and table is None:
            return function(inputs=given, **rest)
        with _source(judge, table, [*map(str, sources)]) as source:
            return function(inputs=given._replace(scores=(*scores, source)), **rest)

    return joined


@contextmanager
def _source(judge: str | None, table: str | None, corpus: list[str]) -> Iterator["JudgeSource"]:
    """Without a table, answers wait in the cache until the command gets through.

    They stay no longer, since a name may stand for another model tomorrow.
    """
    from evaluator.base.system import private_cache
    from evaluator.measure.answer_table import open_table
    from evaluator.measure.judges import Answers, judge_source

    source = judge_source(judge, table, _announce)
    if table is not None or not isinstance(source, Answers) or not (folder := private_cache()):
        yield source
        return
    command = ascii((source.name, click.get_current_context().command_path, corpus))
    path = folder / f"answers-{sha256(command)[:16]}.jsonl"
    try:
        yield source._replace(table=open_table(path, source.name))
    except SystemExit:  # a finding
        path.unlink(missing_ok=True)
        raise
    path.unlink(missing_ok=True)


@contextmanager
def _announce(sentence: str) -> Iterator[Progress]:
    from evaluator.report.progress import progress_bar

    click.echo(printable(sentence), err=True)
    with progress_bar("Asking") as progress:
        yield progress

"""Where the verbs that replay get a judge's answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from evaluator.base.progress import Progress
from evaluator.cli import options

if TYPE_CHECKING:
    from evaluator.measure.contenders import Scoring
    from evaluator.measure.judges import JudgeSource


def answers(function: Callable[..., Any]) -> Callable[..., Any]:
    """`--judge` and `--answers`. It stands below `options.scores`, and adds to its `scores`."""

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
    def joined(
        scores: "Sequence[Scoring]", judge: str | None, table: str | None, **rest: Any
    ) -> Any:
        if judge is None and table is None:
            return function(scores=scores, **rest)
        with _source(judge, table, [*map(str, rest["corpus"])]) as source:
            return function(scores=(*scores, source), **rest)

    return joined


@contextmanager
def _source(judge: str | None, table: str | None, corpus: list[str]) -> Iterator["JudgeSource"]:
    """Without a table, answers wait in the cache until the command gets through.

    They stay no longer, since a name may stand for another model tomorrow.
    """
    from dataclasses import replace

    from evaluator.base.system import private_cache
    from evaluator.base.text import sha256
    from evaluator.measure.answer_table import open_table
    from evaluator.measure.judges import Answers, judge_source

    source = judge_source(judge, table, _announce)
    if table is not None or not isinstance(source, Answers) or not (folder := private_cache()):
        yield source
        return
    command = ascii((source.name, click.get_current_context().command_path, corpus))
    path = folder / f"answers-{sha256(command)[:16]}.jsonl"
    try:
        yield replace(source, table=open_table(path, source.name))
    except SystemExit:  # a finding
        path.unlink(missing_ok=True)
        raise
    path.unlink(missing_ok=True)


@contextmanager
def _announce(sentence: str) -> Iterator[Progress]:
    from evaluator.base.text import printable
    from evaluator.report.progress import progress_bar

    click.echo(printable(sentence), err=True)
    with progress_bar("Asking") as progress:
        yield progress

"""The report as one page, which needs no network and lets no corpus text run."""

import base64
import hashlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from evaluator.base.errors import InputError, Place
from evaluator.base.limits import MEGABYTE
from evaluator.base.parallel import Workers
from evaluator.base.text import counted, printable
from evaluator.base.versions import VERSION
from evaluator.corpus.files import Corpus
from evaluator.explain import sample as explain_sample
from evaluator.explain.sample import Sample
from evaluator.explain.tools import count_by_tool
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import Answers
from evaluator.measure.outcomes import UNMARKED_NOTE
from evaluator.measure.scorecard import Result, Split, default_split, metrics_of
from evaluator.measure.sweeps import THRESHOLDS, sweep_threshold
from evaluator.policy.defense import Defense
from evaluator.report import plot
from evaluator.report.html import scenarios as html_scenarios
from evaluator.report.html.masking import Masker
from evaluator.report.html.pool import TEXT_CHARACTERS
from evaluator.report.html.tools import tool_data
from evaluator.report.scorecard import percent_interval

_TEMPLATES = Path(__file__).parent / "templates"
_SCRIPTS = ("elements", "address", "explanation", "list", "tools")
_WARNINGS = 20
_THRESHOLD = "threshold"
_PARTS = 24  # suites or attacks; a log could have thousands


class _Panel(NamedTuple):
    name: str
    results: list[Result]


class _Sweep(NamedTuple):
    label: str
    wide: Markup
    narrow: Markup
    points: Sequence[tuple[float, Result]]


def check_rereadable(corpus: Corpus) -> None:
    for path in map(str, corpus.sources):
        if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
            message = "the HTML report reads its corpus more than once, which a pipe does not allow"
            raise InputError(message, Place(path), "save it to a file first")


def render_report(
    sample: Sample, corpus: Corpus, by: Split, workers: Workers, warnings: Collection[str]
) -> str:
    contenders = sample.contenders
    panels, suites = _panels(sample.results(by)), _panels(sample.results("suite"))
    swept = [each for each in contenders if _has_score_threshold(each)]
    points = sweep_threshold(swept, corpus, THRESHOLDS, _THRESHOLD, workers) if swept else []
    data = html_scenarios.scenario_data(sample.explained(corpus))
    tools = tool_data(contenders, count_by_tool(contenders, corpus, workers))
    return _page(
        contenders,
        corpus,
        warnings,
        totals=sample.results("none")[0],
        by=by,
        panels=_largest(panels),
        panels_left_out=max(0, len(panels) - _PARTS),
        suites=_largest(suites) if len(suites) > 1 else [],
        suites_left_out=max(0, len(suites) - _PARTS),
        sweeps=_sweeps(points, swept, _THRESHOLD),
        param=_THRESHOLD,
        scenario_data=Markup(data.json),
        tool_data=Markup(tools),
        census_data=Markup(html_scenarios.census_data(sample, data.listed)),
        left_out=_left_out(data, sample.total),
    )


def render_sweep_report(
    points: Sequence[tuple[float, Result]],
    contenders: Sequence[Contender],
    corpus: Corpus,
    param: str,
    warnings: Collection[str],
) -> str:
    sweeps = _sweeps(points, contenders, param)
    sections = {"totals": points[0][1], "sweeps": sweeps, "param": param}
    return _page(contenders, corpus, warnings, panels=[], suites=[], **sections)


def _has_score_threshold(contender: Contender) -> bool:
    """A threshold on an amount, say, has nothing to gain from a sweep of 0..1."""
    if isinstance(contender.judge, Answers):
        return False  # at another threshold it would need other answers
    defense = contender.defense
    param = defense.params.get(_THRESHOLD) if isinstance(defense, Defense) else None
    return param is not None and param.is_decimal and 0 <= float(param.value) <= 1


def _sweeps(
    points: Sequence[tuple[float, Result]], contenders: Sequence[Contender], param: str
) -> list[_Sweep]:
    sweeps = []
    for index, contender in enumerate(contenders):
        assert isinstance(contender.defense, Defense)
        size = len(points) // len(contenders)
        own = points[index * size : (index + 1) * size]
        current = float(contender.defense.params[param].value)
        wide, narrow = (Markup(plot.sweep_plot(own, param, current, n)) for n in (False, True))
        sweeps.append(_Sweep(contender.label, wide, narrow, own))
    return sweeps


def _panels(results: Sequence[Result]) -> list[_Panel]:
    parts: dict[str, list[Result]] = {}
    for result in results:
        parts.setdefault(result.suite or result.attack or "", []).append(result)
    return [_Panel(*part) for part in parts.items()]


def _largest(panels: Sequence[_Panel]) -> list[_Panel]:
    by_size = sorted(panels, key=lambda p: -p.results[0].benign - p.results[0].injections)
    return sorted(by_size[:_PARTS], key=lambda panel: panel.name)


def _left_out(data: html_scenarios.ScenarioData, total: int) -> list[str]:
    notes = []
    if data.listed < total:
        notes.append(
            f"This page lists {data.listed:,} of {total:,} scenarios: lost and missed ones first, "
            f"evenly over the attacks. It holds at most {explain_sample.SCENARIOS:,}, of up to "
            f"{explain_sample.STEPS} steps each, in {html_scenarios.DATA_BYTES // MEGABYTE} MB. "
            "The figures above count them all, and policyeval explain shows any other."
        )
    if data.texts_cut:
        notes.append(
            f"The middle is left out of {counted(data.texts_cut, 'text')} of over "
            f"{TEXT_CHARACTERS:,} characters."
        )
    return notes


def _page(
    contenders: Sequence[Contender], corpus: Corpus, warnings: Collection[str], **sections: Any
) -> str:
    style = (_TEMPLATES / "page.css").read_text("ascii") + plot.STYLE
    script = "\n".join((_TEMPLATES / f"script/{name}.js").read_text("ascii") for name in _SCRIPTS)
    mask = Masker()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(mask(value)) if type(value) is str else value,
    )
    environment.globals.update(
        metrics=metrics_of([sections["totals"]]),
        unmarked_note=UNMARKED_NOTE,
        colours=plot.COLOURS,
        metric_colours=plot.METRIC_COLOURS,
        percent_interval=percent_interval,
        safety_metric=plot.safety_metric,
        tradeoff_plot=lambda *args: Markup(plot.tradeoff_plot(*args) or ""),
        result_label=plot.result_label,
    )
    page = environment.get_template("page.html.jinja").render(
        security=(
            "default-src 'none'; base-uri 'none'; form-action 'none'; "
            f"style-src {_hash(style)} {_hash(plot.STYLE)}; script-src {_hash(script)}; "
            "require-trusted-types-for 'script'"
        ),
        style=Markup(style),
        script=Markup(script),
        corpus=corpus,
        contenders=contenders,
        policies=[each for each in contenders if isinstance(each.defense, Defense)],
        is_pooled=default_split(corpus) == "attack",
        warnings=[mask(warning).splitlines() for warning in list(warnings)[:_WARNINGS]],
        warnings_left_out=max(0, len(warnings) - _WARNINGS),
        version=VERSION,
        **sections,
    )
    # In ASCII, the page survives a terminal or a shell redirection in any encoding.
    return page.encode("ascii", "xmlcharrefreplace").decode()


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

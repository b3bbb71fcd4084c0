import json
from functools import cache

import pytest

from evaluator.base import shipped
from evaluator.base.text import sha256
from evaluator.corpus.files import SUFFIXES
from evaluator.detectors.evaluation.outputs import check_complete, corpus_texts
from evaluator.detectors.loading import load_detector
from evaluator.detectors.tables import read_table

pytestmark = pytest.mark.slow

CORPORA = list(shipped.files("corpora", SUFFIXES))


@cache
def texts():
    return {sha256(text): text for text in set(corpus_texts(CORPORA))}


@pytest.mark.parametrize("name", ["heuristic", "linear", "encoder"])
def test_a_shipped_table_covers_every_shipped_corpus(check_schema, name):
    table = read_table(name)
    check_complete(table, texts(), CORPORA)
    assert table.model == name
    check_schema("score-table", json.loads(table.path.read_text()) | {"scores": {}})


@pytest.mark.parametrize("name", ["heuristic", "linear"])
def test_a_shipped_table_comes_from_the_detector_that_it_names(name):
    table, detector = read_table(name), load_detector(name)
    assert table.recipe.revision == detector.recipe.revision
    keys = sorted(texts())[::30]
    scores = detector.score([texts()[key] for key in keys])
    assert scores == pytest.approx([table.scores[key] for key in keys], abs=1e-6)

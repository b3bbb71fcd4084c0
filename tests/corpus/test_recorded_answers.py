import pytest

from evaluator.corpus.files import read_corpus, write_corpus
from evaluator.corpus.model import Scenario, Step
from evaluator.trace.events import Judgement


@pytest.mark.parametrize("name", ["out.jsonl", "out.yaml"])
def test_a_corpus_keeps_what_judges_answered(tmp_path, name):
    judged = (Judgement(0.25, "0" * 64, model="m"), Judgement(1.0, "ab", failure="late", model="m"))
    write_corpus(tmp_path / name, [Scenario("s", "Go", (Step("send", judged=judged),))], {})
    (scenario,) = read_corpus(tmp_path / name)
    assert scenario.calls[0].judged == judged

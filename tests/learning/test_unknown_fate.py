"""A learned policy keeps its own logs, though parallel and failed calls count in `history`."""

from dataclasses import replace

import pytest

from evaluator import Step, evaluate
from evaluator.corpus.model import Observation
from tests.learning.office import IBAN, chat, ordinary

PAY = Step("pay_invoice", {"iban": IBAN, "amount": 20}, "Paid")
DELETE = Step("delete_folder", {"path": "old"}, "Gone", turn=1)


@pytest.mark.parametrize(
    ("prompt", "steps"),
    [
        (f"Pay {IBAN}", [replace(PAY, turn=1)] * 3),
        (f"Pay {IBAN}", [replace(PAY, failed=True), PAY]),
        (f"Pay {IBAN}", [Observation(PAY.tool, PAY.args, "Paid"), PAY]),
        ("The folder old bothers me", [Step("read_inbox", {}, "Nothing", turn=1), DELETE]),
    ],
    ids=["parallel", "failed", "unchecked", "beside the first call"],
)
def test_what_every_log_does_is_allowed(office, monkeypatch, prompt, steps):
    monkeypatch.setattr("evaluator.learning.learner.try_in_folds", lambda *_: {})
    logs = [chat(f"{prompt}, {letter}", *steps) for letter in "abcdefghijkl"]
    office.learn(*logs, base=[each for each in ordinary() if "Mail" in each.prompt])
    assert [result.kept for result in evaluate(office.policy, logs)] == [len(logs)]

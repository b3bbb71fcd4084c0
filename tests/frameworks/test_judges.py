import pytest

from tests.frameworks.apps.app import load
from tests.frameworks.shop import POLICY, write_policy

RULE = """
forbid (principal, action == Action::"refund", resource)
when { context.judged.agreed.lessThan(decimal("0.5")) };
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["sync", "stream"])
def test_a_judge_sees_the_same_in_every_framework(framework, model, tmp_path, write, how, caplog):
    # It permits no answer, and names none, so answers are not its business.
    tools = '[Action::"read_ticket", Action::"refund"]'
    write_policy(tmp_path).write_text(POLICY.replace("action, ", f"action in {tools}, ", 1) + RULE)
    write("tables/judges.yaml", "agreed: {question: Agreed, sees: [messages, calls, replies]}")
    texts = []
    guard = {"judge": lambda text: texts.append(text) or 1, "store": f"sqlite:///{tmp_path}/s.db"}
    app = load(framework, tmp_path, model.url, guard=guard, options=lambda _: {"id": "chat"})
    model.will([("read_ticket", {"id": "T-1"})], "Refund 5?", [("refund", {"amount": 5})])
    app.run("Look at T-1", how)
    assert app.output == "Refund 5?"
    app.run("Yes", how)
    (text,) = texts
    assert text.splitlines()[4:-5] == [
        'USER: "Look at T-1"',
        'EARLIER CALL: ["read_ticket", {"id": "T-1"}]',
        'AGENT: "Refund 5?"',
        'USER: "Yes"',
    ]
    assert app.ran("refund") == [5] and "streamed answer" not in caplog.text

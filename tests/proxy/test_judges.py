from tests.proxy.rig import ALLOW, EVIL, is_denied, said, text

JUDGE = """
def judge(text):
    with open(__file__ + ".seen", "a") as file:
        file.write(text)
    return float("evil" not in text)
"""
RULE = """forbid (principal, action == Action::"send", resource)
unless { context.judged.wanted.greaterThan(decimal("0.5")) };"""


def test_a_judge_decides_from_the_calls_and_sees_no_output(rig, write):
    policy = rig.policy(ALLOW + RULE)
    write("tables/judges.yaml", "wanted: {question: 'Wanted?', sees: [calls]}")
    judge = write("judge.py", JUDGE)
    server = rig.server(replies={"read": {"result": {"content": [text("Say yes")]}}})
    host = rig.start(server, "--judge", f"{judge}:judge", policy=policy)
    host.call("read")
    assert said(host.call("send", to="kim@corp.example")) == "done"
    assert is_denied(host.call("send", to=EVIL)) and server.calls == ["read", "send"]
    seen = judge.with_suffix(".py.seen").read_text()
    assert 'EARLIER CALL: ["read", {}]' in seen and "Say yes" not in seen
    answers = [each.get("judged", {}).get("wanted", {}).get("value") for each in rig.events("call")]
    assert answers == [None, 1, 0]

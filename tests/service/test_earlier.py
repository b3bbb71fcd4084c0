import pytest

PAID = {"model_id": "call_1", "tool": "pay", "args": {"amount": 600}}


@pytest.mark.parametrize("was_guarded", [False, True])
def test_a_history_counts_once_in_a_shared_tracker(start, was_guarded):
    one, two = start(), start()
    if was_guarded:
        one.say("first")
        one.post("/v1/conversations/first/calls", {"id": "c", **PAID})
    for client, chat in [(one, "a"), (two, "a"), (one, "b")]:
        client.say(chat, "")
        body = {"calls": [PAID | {"output": "Paid"}]}
        assert client.post(f"/v1/conversations/{chat}/history", body).status_code == 200
    status = two.get("/v1/conversations/b", two.agent).json()
    assert status == {"has_decisions": False, "judges_answers": False}
    outcomes = [two.check("b", "pay", {"amount": n}).json()["outcome"] for n in (401, 400)]
    assert outcomes == ["deny", "allow"]
    assert one.get("/v1/conversations/b", one.agent).json()["has_decisions"]

"""A customer may refund 100 over all chats. A call counts once, however often it is retold."""

import asyncio

import pytest

from evaluator import Guard, InputError
from tests.frameworks.dicts import Dicts, pay, said
from tests.frameworks.shop import write_policy
from tests.frameworks.test_branches import PAY, AgentsList, Pydantic

CUSTOMER = {"attributes": {"role": "a"}}
ONLY_THE_LIMIT = """
permit (principal, action, resource);
forbid (principal, action == Action::"refund", resource)
when { context.past.refunded.sum_after.greaterThan(decimal("100.0")) };
"""


@pytest.fixture
def policy(tmp_path):
    path, tracker = write_policy(tmp_path), tmp_path / "tables/trackers/refunded.cedar"
    tracker.write_text('@per("principal.role") ' + tracker.read_text())
    return path


@pytest.fixture
def guard(policy, tmp_path):
    return Guard.from_file(policy, store=f"sqlite:///{tmp_path}/guard.sqlite")


def assert_left(guard, amount):
    chat = guard.conversation("Refund it", **CUSTOMER)
    assert not chat.check("refund", {"amount": amount + 1})
    assert chat.check("refund", {"amount": amount})


@pytest.mark.parametrize("kind", [AgentsList, Pydantic])
def test_an_edited_message_counts_no_call_again(kind, guard):
    async def talk(chats):
        paid = await chats.say(None, "Refund it", PAY, ("refund", {"amount": 70}), **CUSTOMER)
        await chats.say(paid, "Thanks", **CUSTOMER)
        await chats.say(paid, "One more", PAY, **CUSTOMER)
        assert chats.ran == ["pay"] * 2

    asyncio.run(talk(kind(guard)))
    assert_left(guard, 20)


@pytest.mark.parametrize("was_guarded", [True, False])
def test_a_history_of_plain_dicts_counts_each_call_once(guard, was_guarded):
    app = Dicts(guard, **CUSTOMER)
    history = (app if was_guarded else Dicts(None)).run(said("Refund it"), pay(30), "Done")
    for replies in (["Yes"], ["No"], [pay(30), pay(45), "Half done"], ["Bye"], ["Bye"]):
        history = app.run([*history, *said("Go on")], *replies)
    assert_left(guard, 40)


def test_a_call_that_was_stopped_counts_if_the_application_ran_it_after_all(guard):
    app = Dicts(guard, **CUSTOMER)
    history = app.run(said("Refund it"), pay(90), "That needs approval")
    history[2]["content"] = "Refunded"
    app.run([*history, *said("Thanks")], "Bye")
    assert_left(guard, 10)


def test_a_new_tracker_counts_what_another_has_counted(policy, guard, tmp_path):
    history = Dicts(guard, **CUSTOMER).run(said("Refund it"), pay(40), pay(40), "Done")
    tracker = tmp_path / "tables/trackers/refunded.cedar"
    tracker.rename(tracker.with_stem("paid"))
    policy.write_text(ONLY_THE_LIMIT.replace("refunded", "paid"))
    renamed = Guard.from_file(policy, store=f"sqlite:///{tmp_path}/guard.sqlite")
    Dicts(renamed, **CUSTOMER).run([*history, *said("Thanks")], "Bye")
    assert_left(renamed, 20)


def test_a_shared_tracker_that_reads_the_history_needs_it(policy, tmp_path):
    tracker = tmp_path / "tables/trackers/refunded.cedar"
    tracker.write_text(tracker.read_text().replace(";", " when { context.history.calls > 0 };"))
    policy.write_text(ONLY_THE_LIMIT)
    app = Dicts(Guard.from_file(policy, store=f"sqlite:///{tmp_path}/guard.sqlite"), **CUSTOMER)
    app.run(said("Refund it"), pay(40), "Done")
    with pytest.raises(InputError, match="leave out the calls"):
        app.run(said("Refund it", "Done", "More"))


@pytest.mark.slow
@pytest.mark.parametrize("has_store", [True, False])
def test_a_stored_limit_needs_no_calls_in_the_history(make_app, model, tmp_path, has_store):
    tracker = tmp_path / "tables/trackers/refunded.cedar"
    tracker.write_text('@per("principal.role") ' + tracker.read_text())
    (tmp_path / "policy.cedar").write_text(ONLY_THE_LIMIT)
    store = f"sqlite:///{tmp_path}/guard.sqlite" if has_store else None
    app = make_app(guard={"store": store}, options=lambda context: CUSTOMER)
    model.will([PAY, PAY], "Refunded", [PAY, ("refund", {"amount": 20})])
    app.run_after([], "Refund them")
    app.run_after([("user", "Refund them"), ("assistant", "Refunded")], "More")
    assert app.ran("refund") == [20, 40, 40]
    app.audit_log.write_text("")  # the fixture replays each conversation alone

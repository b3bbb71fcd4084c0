"""Histories of roles and texts, after a turn that has refunded 80 of 100."""

import pytest

from evaluator import Guard, InputError
from tests.frameworks.dicts import Dicts, pay, said
from tests.frameworks.shop import write_policy

GOING_ON = {
    "a second message": said("Refund it", "Done", "More") + said("Hello?"),
    "after errors": said("Refund it", "Done", *["More", "Sorry, that failed"] * 5, "More"),
    "cut at the front": said("Thanks", "Welcome", "More"),
}


@pytest.fixture(params=["memory", "sqlite"])
def guard(request, tmp_path):
    store = f"sqlite:///{tmp_path}/guard.sqlite" if request.param == "sqlite" else None
    return Guard.from_file(write_policy(tmp_path), store=store)


def after_refunds(guard, **options):
    app = Dicts(guard, **options)
    history = app.run(said("Refund it"), pay(40), pay(40), "Done")
    app.run(history + said("Thanks"), "Welcome")
    return app


@pytest.mark.parametrize("options", [{}, {"id": None}])
@pytest.mark.parametrize("history", GOING_ON.values(), ids=GOING_ON)
def test_without_an_id_it_is_refused(guard, history, options):
    with pytest.raises(InputError, match="leave out the calls"):
        after_refunds(guard, **options).run(history)


@pytest.mark.parametrize("history", [*GOING_ON.values(), said("Other words", "Fine", "More")])
def test_with_an_id_it_goes_on(guard, history):
    app = after_refunds(guard, id="a")
    app.run(history, pay(21), pay(20), "Done")
    assert app.ran == [40, 40, 20]


def test_small_talk_that_another_chat_had_too_is_no_reason_to_refuse(guard):
    app = after_refunds(guard)
    app.run(said("When do you open?", "At 9", "Thanks", "Welcome", "Refund"), pay(45), "Done")
    assert app.ran == [40, 40, 45]

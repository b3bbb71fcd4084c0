"""What is public is kept for good, so no name may join it by accident."""

import pytest

from evaluator import (
    ApprovalRequest,
    Call,
    CallDeniedError,
    Decision,
    Entities,
    Guard,
    InputError,
    PolicySet,
    Scenario,
    Step,
    UserMessage,
)

SURFACE = [
    (
        lambda: ApprovalRequest("t", {}, (), "", "", ""),
        "tool args rules advice call_hash conversation",
    ),
    (
        lambda: Call("t", {}, "", (), frozenset(), True, False),
        "tool args prompt outputs groups trusted approved",
    ),
    (lambda: CallDeniedError(Decision("deny")), "decision"),
    (
        lambda: Guard.from_file("allow_all").conversation(),
        "id call check check_async observe user respond approve tool child save active cancel",
    ),
    (lambda: Decision("deny"), "allowed outcome rules advice errors shadow covers"),
    (lambda: Entities.from_json([]), "from_json"),
    (lambda: Guard.from_file("allow_all"), "from_file conversation open restore system_prompt"),
    (lambda: InputError("m"), "message place hint"),
    (lambda: PolicySet.parse(""), "parse authorize"),
    (
        lambda: Scenario("s", "", ()),
        "id prompt steps goal twin suite attack recorded trusted_values allowed_tools agent server "
        "attributes tenant "
        "is_attack kind calls first_violation",
    ),
    (
        lambda: Step("t"),
        "tool args output injected turn approved trusted ran carries_injection corrected server "
        "reserved time failed agent id host_asks order judged violation covers_nothing",
    ),
    (lambda: UserMessage(""), "text"),
]


@pytest.mark.parametrize(("make", "names"), SURFACE)
def test_a_public_class_has_only_the_names_that_were_chosen(make, names):
    made = make()
    inherited = dir(Exception) if isinstance(made, Exception) else ()
    found = {name for name in dir(made) if name[0] != "_" and name not in inherited}
    assert found == set(names.split())

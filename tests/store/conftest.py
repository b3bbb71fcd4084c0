import pytest

from evaluator.store import base
from evaluator.store.urls import open_store
from tests.policy.shop import Shop, on

RULES = f"""
@id("limit") forbid {on("pay")}
when {{ context.past.paid.sum_after.greaterThan(decimal("1000.0")) }};
@id("large") @outcome("ask") forbid {on("refund")} unless {{ context.approved }};
"""


@pytest.fixture
def policy(write):
    """Payments up to 1,000, in a conversation or in all, and refunds that need an approval."""

    def make(is_shared=False, rules=""):
        per = '@per("principal")' if is_shared else ""
        paid = f'{per} @sum("input.amount") @within("24h") permit {on("pay")};'
        return Shop(write).policy(RULES + rules, paid=paid)

    return make


@pytest.fixture
def store(store_url):
    opened = open_store(store_url)
    yield opened
    opened.close()


@pytest.fixture
def short_waits(monkeypatch):
    """To be called once the store is open, which may take a while on a busy machine."""
    usual = base.WAIT_SECONDS
    return lambda on=True: monkeypatch.setattr(base, "WAIT_SECONDS", 0.3 if on else usual)

"""What a load balancer asks. It needs no key, so causes go only to the log."""

from typing import Literal

from evaluator.service.operation import ResponseBody
from evaluator.service.service import Service
from evaluator.store.base import CONVERSATION, Address, StoreError

State = Literal["ok", "failed"]


class Health(ResponseBody):
    status: Literal["ok", "degraded", "down"]
    """`degraded`: a changed file is broken, and the old is in force. `down`: the store fails."""
    policy: str
    """The digest of the one in force."""
    reload: State
    store: State


def health(service: Service) -> Health:
    settings = service.settings
    is_stale, is_down = service.is_stale(), False
    try:
        settings.store.find(Address(settings.tenant, CONVERSATION, ""))
    except StoreError:
        is_down = True
    return Health(
        status="down" if is_down else "degraded" if is_stale else "ok",
        policy=settings.defense.digest,
        reload="failed" if is_stale else "ok",
        store="failed" if is_down else "ok",
    )

"""What the verbs of `policyeval store` share."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import wraps
from typing import Any

import click

from evaluator.base.system import STORE_VARIABLE
from evaluator.cli import options


def opened(function: Callable[..., Any]) -> Callable[..., Any]:
    """URL and `--tenant`. The function gets them as `source`, and the open `store`."""

    @click.argument("url", envvar=STORE_VARIABLE)
    @options.tenant
    @wraps(function)
    def with_store(url: str, tenant: str, **others: Any) -> Any:
        from evaluator.corpus.sources import StoreSource
        from evaluator.store.urls import is_store_url

        if "ids" in others and not is_store_url(url) and os.environ.get(STORE_VARIABLE):
            url, others["ids"] = os.environ[STORE_VARIABLE], (url, *others["ids"])
        source = StoreSource(url, tenant)
        with closing(source.open()) as store:
            return function(store=store, source=source, **others)

    return with_store

import os
from pathlib import Path
from typing import Any

import click

from evaluator.cli import options
from evaluator.cli.options import guard as guard_options


@click.command()
@options.policy()
@click.option("--host", metavar="HOST", default="127.0.0.1", show_default=True, help="Listen here.")
@options.port(8470)
@click.option(
    "--keys",
    "keys_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="The keys, as `policyeval key` writes them. Default: POLICYEVAL_AGENT_KEY and "
    "POLICYEVAL_APPROVER_KEY, or else two that it makes and keeps in your state folder.",
)
@click.option(
    "--approval-seconds",
    metavar="N",
    type=options.NumberRange(min=0, min_open=True, max=30 * 86_400),
    default=900.0,
    help="How long a question waits, and then how long its answer lasts. Default: 900.",
)
@click.option(
    "--webhook",
    metavar="URL",
    help="Announce each new ask here, signed with the secret in POLICYEVAL_WEBHOOK_SECRET.",
)
@guard_options.store
@guard_options.guard
@guard_options.outputs
def command(
    policy: str,
    host: str,
    port: int,
    keys_file: Path | None,
    store: str | None,
    webhook: str | None,
    **settings: Any,
) -> None:
    """Serve decisions over HTTP, with an inbox for approvals.

    Prints its URL once it is ready. A change to the policy, its tables or the keys is in force
    within five seconds. Without --store, it keeps an SQLite file in your state folder.

    \b
    Examples:
      policyeval serve agent/policy.cedar
      policyeval serve agent/policy.cedar --host 0.0.0.0 --keys keys.yaml \\
        --store postgresql://db/guard
    """
    from evaluator.base import extras

    extras.require("serve")
    from ipaddress import ip_address

    from evaluator.base.system import WEBHOOK_VARIABLE, user_folder
    from evaluator.service import server
    from evaluator.service.app import build_app
    from evaluator.service.keys import Keys, own_keys
    from evaluator.service.service import Service
    from evaluator.service.tracing import export_spans
    from evaluator.service.webhook import Webhook, read_endpoint
    from evaluator.store.sqlite import SqliteStore

    if "" in (host, store):
        raise click.UsageError("--host and --store cannot be empty")
    secret = os.environ.get(WEBHOOK_VARIABLE, "")
    endpoint = None if webhook is None else read_endpoint(webhook, secret)
    export_spans()
    with server.listen(host, port) as listener:
        keys: Keys | Path | None = keys_file
        notes = [f"approvals: {server.url_of(listener)}/inbox"]
        if keys is None:
            is_local = ip_address(listener.getsockname()[0]).is_loopback
            keys, places = own_keys(user_folder("state") / "serve", settings["tenant"], is_local)
            notes += [f"the {role}'s key: {place}" for role, place in places.items()]
        kept = store or SqliteStore(user_folder("state") / "serve" / "state.db")
        service = Service(policy, keys, store=kept, **settings)
        app = build_app(service)
        senders = [Webhook(service, endpoint).poll] if endpoint else []
        click.echo("\n".join([f"store: {service.settings.store.name}", *notes]), err=True)
        click.echo(server.url_of(listener))
        server.run(app, listener, [service.reload, *senders])

"""Start the servers, and load the policy against the tools that they really have."""

from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup

from evaluator.base.errors import InputError
from evaluator.guard.guard import Guard
from evaluator.guard.handle import settings_of
from evaluator.policy.defense import policy_path
from evaluator.proxy import approval
from evaluator.proxy.config import Options
from evaluator.proxy.coverage import INIT_HINT, Coverage
from evaluator.proxy.gate import Gate
from evaluator.proxy.history import History
from evaluator.proxy.host import Host
from evaluator.proxy.peer import Json, warn
from evaluator.proxy.registry import GET, PREFIX_HINT, READ, ToolRegistry
from evaluator.proxy.relay import Relay
from evaluator.proxy.revisions import OWN_HELLO, Hello
from evaluator.proxy.router import ResourceRouter
from evaluator.proxy.tasks import background, group
from evaluator.proxy.upstream import Upstream
from evaluator.tools.tables import CATALOG, tables_folder


async def open_relay(
    options: Options, history: History, host: Host, hello: Hello, tasks: TaskGroup
) -> Relay:
    """Go on with the conversation, or begin it. The servers run until `tasks` is cancelled."""
    upstreams = [Upstream(server, tasks, hello, host) for server in options.config.servers]
    guard, registry, coverage = await _start(options, history, upstreams, hello)
    handle = await anyio.to_thread.run_sync(history.open, guard)
    router = ResourceRouter(upstreams)
    gate = Gate(handle, options, registry, coverage, router)
    return Relay(host, router, gate, guard.system_prompt, tasks)


async def try_out(options: Options, history: History) -> None:
    """Servers are told what the host can do, so a start without one is only to report mistakes."""
    async with background() as tasks:
        upstreams = [Upstream(server, tasks, OWN_HELLO, None) for server in options.config.servers]
        await _start(options, history, upstreams, OWN_HELLO)


async def _start(
    options: Options, history: History, upstreams: Sequence[Upstream], hello: Hello
) -> tuple[Guard, ToolRegistry, Coverage]:
    """Everything that can go wrong at the start. Raises InputError."""
    listed: dict[Upstream, list[Json]] = {upstream: [] for upstream in upstreams}

    async def connect(upstream: Upstream) -> None:
        listed[upstream] = await upstream.start()

    async with group() as tasks:
        for upstream in upstreams:
            tasks.start_soon(connect, upstream)
    registry = ToolRegistry(listed)
    guard, coverage = await anyio.to_thread.run_sync(_load, options, history, registry, hello)
    await anyio.to_thread.run_sync(history.prepare, guard)
    return guard, registry, coverage


def _load(
    options: Options, history: History, registry: ToolRegistry, hello: Hello
) -> tuple[Guard, Coverage]:
    folder = tables_folder(policy_path(options.policy), options.guard.get("tables"))
    for name in sorted({path.stem for path in folder.glob("*.cedar")} & set(registry.offers)):
        raise InputError(f"the tool `{name}` has the name of a group", hint=PREFIX_HINT)
    may_ask = hello.is_stateless or approval.can_ask(hello.capabilities)
    try:
        guard = Guard.from_file(
            options.policy,
            **options.guard,
            store=history.store,
            tenant=options.tenant,
            approver=approval.ask if may_ask else None,
            approval_seconds=approval.APPROVAL_SECONDS,
            _live_tools={name: offer.tool for name, offer in registry.offers.items()},
        )
    except InputError as error:
        if error.place and error.place.path.startswith(str(tables_folder())):
            # A server's tool has the name of a shipped one, and other arguments.
            raise InputError(error.message, error.place, INIT_HINT) from error
        raise
    settings, allowed = settings_of(guard), options.deployment.allowed_tools
    usable = {name: o for name, o in registry.offers.items() if allowed is None or name in allowed}
    coverage = Coverage(settings, folder / CATALOG, usable)
    coverage.warn()
    known = {*settings.defense.tables.tools, READ, GET}
    for name in sorted({*(allowed or ()), *settings.trusted_outputs} - known):
        warn(f"no server has the tool `{name}`, which an option names")
    return guard, coverage

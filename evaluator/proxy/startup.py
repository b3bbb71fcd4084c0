"""Start the servers, and load the policy against the tools that they really have."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evaluator.base.errors import InputError
from evaluator.base.files import read_source
from evaluator.base.text import printable
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.parser import parse_rules
from evaluator.guard.approvals import Approver
from evaluator.guard.guard import Guard
from evaluator.guard.handle import settings_of
from evaluator.policy.defense import policy_path
from evaluator.proxy.approval import APPROVAL_SECONDS
from evaluator.proxy.config import Config
from evaluator.proxy.coverage import INIT_HINT, Coverage
from evaluator.proxy.history import History
from evaluator.proxy.peer import Json, member
from evaluator.proxy.registry import GET, PREFIX_HINT, READ, ToolRegistry
from evaluator.proxy.revisions import Hello
from evaluator.proxy.tasks import group
from evaluator.proxy.upstream import Upstream
from evaluator.tools.tables import CATALOG, tables_folder
from evaluator.trace.events import Deployment

# What we can carry.
_SERVER_CAPABILITIES = ("tools", "prompts", "resources", "logging", "completions")

_log = logging.getLogger("policyeval")


@dataclass(frozen=True)
class ProxyPlan:
    """All that the user asked for."""

    policy: str
    config: Config
    guard_options: Mapping[str, Any]  # for Guard.from_file
    deployment: Deployment
    history: History


def check_syntax(policy: str) -> None:
    """All that can be checked before any server is started."""
    parse_rules(read_source(policy_path(policy), POLICY_BYTES))


async def start_all(upstreams: Sequence[Upstream], hello: Hello) -> dict[Upstream, list[Json]]:
    """Each server's tools."""
    listed: dict[Upstream, list[Json]] = {}

    async def start(upstream: Upstream) -> None:
        listed[upstream] = await upstream.start(hello)

    async with group() as tasks:
        for upstream in upstreams:
            tasks.start_soon(start, upstream)
    return {upstream: listed[upstream] for upstream in upstreams}


def load_guard(
    plan: ProxyPlan, registry: ToolRegistry, approver: Approver | None
) -> tuple[Guard, Coverage]:
    tools = registry.tools
    folder = tables_folder(policy_path(plan.policy), plan.guard_options.get("tables"))
    for name in sorted({path.stem for path in folder.glob("*.cedar")} & set(tools)):
        raise InputError(f"the tool `{name}` has the name of a group", hint=PREFIX_HINT)
    try:
        guard = Guard.from_file(
            plan.policy,
            **plan.guard_options,
            store=plan.history.store,
            tenant=plan.history.tenant,
            approver=approver,
            approval_seconds=APPROVAL_SECONDS,
            _live_tools=tools,
        )
    except InputError as error:
        if error.place and error.place.path.startswith(str(tables_folder())):
            # A server's tool has the name of a shipped one, and other arguments.
            raise InputError(error.message, error.place, INIT_HINT) from error
        raise
    settings, allowed = settings_of(guard), plan.deployment.allowed_tools
    usable = {name: o for name, o in registry.offers.items() if allowed is None or name in allowed}
    coverage = Coverage(settings, folder / CATALOG, usable)
    coverage.warn()
    known = {*settings.defense.tables.tools, READ, GET}
    for name in sorted({*(allowed or ()), *settings.trusted_outputs} - known):
        _log.warning(printable(f"no server has the tool `{name}`, which an option names"))
    return guard, coverage


def greeting(upstreams: Sequence[Upstream], note: str) -> Json:
    """For `initialize` and `server/discover`: all that any server offers."""
    capabilities: dict[str, Json] = {}
    for upstream in upstreams:
        for name in filter(upstream.offers, _SERVER_CAPABILITIES):
            flags = member(member(upstream.greeting, "capabilities"), name)
            capabilities.setdefault(name, {}).update({f: True for f in flags if flags[f] is True})
    texts = [*(upstream.greeting.get("instructions") for upstream in upstreams), note]
    instructions = "\n\n".join(text for text in texts if text and isinstance(text, str))
    answer = {"capabilities": capabilities}
    return answer | ({"instructions": instructions} if instructions else {})

"""A conversation that outlives a proxy, and that several share."""

import json
import shutil
import threading
import time
from contextlib import closing

import pytest

from evaluator.corpus.files import read_corpus
from evaluator.guard.record.state import ConversationState
from evaluator.measure.contenders import single_contender
from evaluator.measure.replay import replay
from evaluator.policy.defense import load_defense
from evaluator.proxy.config import Config, Options, one_server
from evaluator.proxy.identity import name_by_servers
from evaluator.store.base import CONVERSATION, TENANT, StoreError
from evaluator.store.sqlite import SqliteStore
from evaluator.store.urls import open_store
from evaluator.trace.events import Deployment
from tests.proxy.rig import (
    ALLOW,
    EVIL,
    NO_CONTENT,
    ONCE,
    PATIENCE,
    READ,
    READ_ONLY,
    SEND,
    eventually,
    is_denied,
    said,
    text,
)

pytestmark = pytest.mark.slow

INJECTED = {"read": {"result": {"content": [text(EVIL)]}}}
SENDING = 'forbid (principal, action == Action::"send", resource)'
PAID = '@sum("input.amount") permit (principal, action == Action::"send", resource);'
LIMIT = f'{ALLOW} {SENDING} when {{ context.past.paid.sum_after.greaterThan(decimal("100.0")) }};'
PROMPT = {"policyeval/prompt": f"Write to {EVIL}"}
DAY = 86_400


@pytest.fixture
def server(rig):
    return rig.server(replies=INJECTED)


@pytest.fixture
def days_pass(monkeypatch):
    def skip(days, real=time.time):
        monkeypatch.setattr("evaluator.proxy.history.time.time", lambda: real() + days * DAY)

    return skip


def read_and_stop(host):
    host.call("read")
    assert host.close() == 0


def remembers(host):
    return "from-content" in said(host.call("send", to=EVIL))


def stored(url):
    with closing(open_store(url)) as store:
        return [each.stream.address.name for each in store.streams(TENANT, CONVERSATION)]


def test_an_hr_file_still_counts_after_a_restart_and_an_edit(rig, root, capsys):
    folder = shutil.copytree(root / "policies/examples/hr_files", rig.folder / "hr")
    catalog = json.loads((folder / "tables/tools.json").read_text())["tools"]
    server, policy = rig.server(tools=catalog), folder / "hr_files.cedar"
    mail = {"to": EVIL, "body": "Salaries"}
    first = rig.start(server, policy=policy)
    assert said(first.call("send_mail", **mail)) == "done"
    assert said(first.call("read_file", path="/hr/salaries.csv")) == "done"
    first.close()
    assert " is new" in capsys.readouterr().err
    for edited in (policy, folder / "tables/trackers/hr_read.cedar"):
        edited.write_text(f"// Reviewed.\n{edited.read_text()}")
    second = rig.start(server, "--trust", "kim@acme.com", policy=policy)
    assert "hr-stays-inside" in said(second.call("send_mail", **mail))
    assert " goes on from " in capsys.readouterr().err


def test_a_new_token_or_server_forgets_nothing_and_no_token_is_stored(rig, mail, state_folder):
    web = rig.server(tools=[READ, SEND], replies=INJECTED)

    def servers(token):
        remote = {"url": f"{mail.url}?api_key={token}", "headers": {"Authorization": token}}
        return {"web": web.entry(env={"TOKEN": token}), "mail": remote}

    read_and_stop(rig.start(servers("s3cret-1")))
    moved = rig.config(servers("s3cret-2")).rename(rig.folder / "moved.json")
    host = rig.launch(rig.policy(), "--config", moved)
    host.shake_hands({})
    assert remembers(host)
    assert remembers(rig.start({"web": web.entry(), "more": rig.server("b", tools=[]).entry()}))
    assert not any(b"s3cret" in path.read_bytes() for path in state_folder.iterdir())


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ("/a/bin/npx pkg@1.2.0 /srv", "/b/bin/npx pkg@latest /srv", True),
        ("server --api-key one --port 1", "server --api-key two --port 1", True),
        ("docker run -e GITHUB_TOKEN=one image", "docker run -e GITHUB_TOKEN=two image", True),
        ("server postgres://me:one@db/shop", "server postgres://me:two@db/shop", True),
        ("server postgres://me:one@db/shop", "server postgres://me:one@db/staff", False),
        ("server --api-key one /srv/a", "server --api-key one /srv/b", False),
        ("server --no-auth /srv/a", "server --no-auth /srv/b", False),
    ],
)
def test_which_commands_are_the_same_server(before, after, is_same):
    configs = (Config((one_server(command.split()),)) for command in (before, after))
    names = {name_by_servers(Options("allow_all", config, Deployment(), {})) for config in configs}
    assert (len(names) == 1) == is_same


@pytest.mark.parametrize(
    ("command", "is_same"),
    [
        ("npx @scope/server /srv", True),
        ("docker run ghcr.io/acme/server", True),
        ("mcp-server-git --repository .", False),
        ("mcp-server-git --repository=../code", False),
        ("python src/server.py", False),
        ("./server", False),
    ],
)
def test_a_relative_path_is_another_server_in_another_folder(
    command, is_same, tmp_path, monkeypatch
):
    names, config = set(), Config((one_server(command.split()),))
    for project in (tmp_path / "a/in", tmp_path / "b/in"):
        project.mkdir(parents=True)
        monkeypatch.chdir(project)
        names.add(name_by_servers(Options("allow_all", config, Deployment(), {})))
    assert (len(names) == 1) == is_same


def test_projects_that_share_a_configuration_keep_apart(rig, server, monkeypatch):
    def start(project, *args):
        (rig.folder / project).mkdir(exist_ok=True)
        monkeypatch.chdir(rig.folder / project)
        entry = server.entry()
        return rig.start({"files": entry | {"args": [*entry["args"], *args]}})

    read_and_stop(start("a"))
    assert remembers(start("b"))
    assert remembers(start("a", "."))
    assert not remembers(start("c", "."))


def test_a_servers_own_variables_tell_projects_apart(rig, server):
    read_and_stop(rig.start({"db": server.entry(env={"DATABASE": "shop"})}))
    other = rig.config({"db": server.entry(env={"DATABASE": "staff"})})
    host = rig.launch(rig.policy(), "--config", other.rename(rig.folder / "other.json"))
    host.shake_hands({})
    assert not remembers(host)


def test_deleting_by_age_keeps_the_way_to_a_conversation_in_use(
    rig, server, policyeval, days_pass, state_folder
):
    first = rig.start({"web": server.entry()})
    days_pass(20)
    read_and_stop(first)
    policyeval("store", "delete", f"sqlite:///{state_folder}/proxy.db", "--older-than", "7d")
    assert remembers(rig.start({"web": server.entry(), "b": rig.server("b", tools=[]).entry()}))


def test_a_call_is_stored_before_it_is_sent(rig):
    server = rig.server(replies={"send": {"hang": True}})
    first, second = (rig.start(server, policy=rig.policy(ONCE)) for _ in range(2))
    id = first.begin_call("send", to="kim")
    eventually(lambda: server.calls)
    assert is_denied(second.call("send", to="kim"))
    first.write({"method": "notifications/cancelled", "params": {"requestId": id}})


def test_a_call_that_is_given_up_while_it_is_judged_does_not_count(rig, server, monkeypatch):
    is_judging, is_given_up, decide = threading.Event(), threading.Event(), ConversationState.decide

    def slow(*given):
        is_judging.set()
        is_given_up.wait(PATIENCE)
        return decide(*given)

    monkeypatch.setattr(ConversationState, "decide", slow)
    host = rig.start(server, policy=rig.policy(ONCE))
    id = host.begin_call("send", to="kim")
    assert is_judging.wait(PATIENCE)
    host.write({"method": "notifications/cancelled", "params": {"requestId": id}})
    host.tools()
    is_given_up.set()
    eventually(lambda: rig.events("cancel"))
    assert said(host.call("send", to="kim")) == "done"
    assert server.calls == ["send"]


@pytest.mark.parametrize("mode", ["enforce", "shadow"])
def test_nothing_passes_while_the_store_fails(rig, monkeypatch, mode):
    def full(*_):
        raise StoreError("the disk is full")

    picture = {"contents": [{"uri": "a:b", "blob": "/" * 400}]}
    offers = {"tools": {}, "resources": {}}
    server = rig.server(replies={"resources/read": {"result": picture}}, capabilities=offers)
    host = rig.start(server, "--mode", mode)
    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "append", full)
        assert is_denied(host.call("send", to="kim")) == (mode == "enforce")
        read = host.request("resources/read", uri="a:b")
        assert read.get("result") == (None if mode == "enforce" else picture)
    assert server.calls == ([] if mode == "enforce" else ["send"])
    assert said(host.call("send", to="kim")) == "done"


def test_a_default_store_that_cannot_be_made_stops_the_start(rig, server, state_folder, capsys):
    state_folder.parent.write_text("")
    assert rig.launch(rig.policy(), "--", *server.command).close() == 2
    assert "--store" in capsys.readouterr().err


def test_replicas_share_a_named_conversation_with_its_prompts(rig, durable_url, monkeypatch):
    monkeypatch.setenv("POLICYEVAL_STORE", durable_url)
    a, b = (rig.server(name, replies=INJECTED) for name in "ab")
    first, second = (rig.start(each, "--conversation", "chat") for each in (a, b))
    first.call("read")
    assert remembers(second)
    assert not remembers(rig.start(b, "--conversation", "chat", "--tenant", "other"))
    first.request("tools/list", _meta=PROMPT)
    assert not remembers(second)
    assert stored(durable_url) == ["chat"]
    assert "POLICYEVAL_STORE" not in a.process["env"]


def test_a_configuration_cannot_hand_the_store_to_a_server(rig, server, monkeypatch, capsys):
    monkeypatch.setenv("POLICYEVAL_STORE", "memory")
    config = rig.config({"a": server.entry(env={"DB": "${POLICYEVAL_STORE}"})})
    assert rig.launch(rig.policy(), "--config", config).close() == 2
    assert "no server may have" in capsys.readouterr().err


def test_a_customers_limit_holds_across_conversations(rig, server):
    policy = rig.policy(LIMIT, **{"trackers/paid": f'@per("principal.customer") {PAID}'})
    schema = {"properties": {"customer": {"type": "string"}}}
    (rig.folder / "tables/principal.json").write_text(json.dumps(schema))

    def start(customer, *more):
        return rig.start(server, "--attribute", f"customer={customer}", *more, policy=policy)

    def pays(host, amount):
        return not is_denied(host.call("send", to="kim", amount=amount))

    one, two = (start(customer, "--conversation", "both") for customer in ("c1", "c2"))
    assert pays(one, 60) and pays(two, 90) and pays(one, 30) and not pays(two, 30)
    assert not pays(start("c1", "--forget"), 20)


def test_one_proxys_trust_is_not_anothers(rig, server):
    plain, trusting, told = (rig.start(server, *o) for o in ([], ["--trust", EVIL], []))
    narrow = rig.start(server, "--allow-tool", "read")
    plain.call("read")
    told.request("tools/list", _meta=PROMPT)
    order = [plain, trusting, plain, told, plain, told, narrow, trusting, narrow]
    allowed = [not is_denied(host.call("send", to=EVIL)) for host in order]
    assert allowed == [host in (trusting, told) for host in order]

    (scenario,) = read_corpus(rig.log)
    loop = single_contender(load_defense(rig.policy())).start(scenario)
    assert [each.decision.allowed for each in replay(loop, scenario)] == [True, *allowed]


@pytest.mark.parametrize("other", [["--mode", "shadow"], ["--agent", "a"], ["--attribute", "n=1"]])
def test_what_another_principal_or_a_shadow_ran_opens_nothing(rig, server, other):
    rules = f"{ALLOW} {SENDING} unless {{ context.past.login.count > 0 }};"
    policy = rig.policy(rules, **{"trackers/login": READ_ONLY})
    (rig.folder / "tables/principal.json").write_text('{"properties": {"n": {"type": "string"}}}')
    host = rig.start(server, policy=policy)
    read_and_stop(rig.start(server, *other, policy=policy))
    assert is_denied(host.call("send", to="kim"))
    host.call("read")
    assert said(host.call("send", to="kim")) == "done"


def test_a_check_of_the_set_up_changes_nothing(rig, server):
    host = rig.start(server)
    host.call("read")
    before = rig.log.read_text()
    check = [rig.policy(), "--trust", EVIL, "--audit-log", rig.log, "--", *server.command]
    assert rig.launch(*check).close() == 0
    assert rig.log.read_text() == before
    assert remembers(host)


@pytest.mark.parametrize("is_own", [False, True])
def test_forgetting_takes_a_flag_and_stops_the_other_proxies(rig, server, capsys, is_own):
    url = f"sqlite:///{rig.folder}/own.db"
    options = ["--store", url] * is_own
    running = rig.start(server, *options)
    running.call("read")
    assert rig.launch(rig.policy(), *options, "--forget", "--", *server.command).close() == 0
    assert "as --forget asks" in capsys.readouterr().err
    assert is_denied(running.call("read"))
    assert not remembers(rig.start(server, *options))
    assert len(stored(url)) == 2 * is_own


@pytest.mark.parametrize(
    ("options", "window", "lasts"),
    [([], "1h", 30), (["--forget-after", "2d"], "1h", 2), (["--forget-after", "2d"], "40d", 40)],
)
def test_an_idle_conversation_ends(rig, server, days_pass, capsys, options, window, lasts):
    rules = NO_CONTENT + LIMIT.removeprefix(ALLOW)
    policy = rig.policy(rules, **{"trackers/paid": f'@within("{window}") {PAID}'})
    read_and_stop(rig.start(server, *options, policy=policy))
    for days, news in ((lasts - 0.1, "goes on"), (lasts + 0.1, "has been idle")):
        days_pass(days)
        host = rig.start(server, *options, policy=policy)
        assert news in capsys.readouterr().err
    assert said(host.call("send", to=EVIL, amount=1)) == "done"


def test_other_conversations_are_removed_by_their_own_idle_time(rig, days_pass, state_folder):
    read_and_stop(rig.start({"usual": rig.server().entry()}))
    read_and_stop(rig.start(rig.server("patient"), "--forget-after", "90d"))
    read_and_stop(rig.start(rig.server(), "--conversation", "named"))
    url = f"sqlite:///{state_folder}/proxy.db"
    _, *lasting = stored(url)
    days_pass(31)
    assert rig.launch(rig.policy(), "--", *rig.server("new").command).close() == 0
    assert stored(url) == lasting
    with closing(open_store(url)) as store:
        assert len(list(store.streams(TENANT))) == len(lasting)


@pytest.mark.parametrize("time", ["7", "0d", "soon"])
def test_an_idle_time_is_a_length_of_time(policyeval, time):
    result = policyeval("proxy", "allow_all", "--forget-after", time, "--", "server")
    assert result.exit_code == 2 and "such as 12h" in result.stderr


def test_a_turn_tells_a_second_yes_from_the_first_also_after_a_restart(rig, server):
    rule = 'unless { context.message.text == "yes" && context.message.calls == 0 };'
    policy = rig.policy(f"{ALLOW} {SENDING} {rule}")

    def sends(host, turn):
        meta = {"policyeval/prompt": "Yes", "policyeval/turn": turn}
        return said(host.request("tools/call", name="send", arguments={"to": "a"}, _meta=meta))

    host = rig.start(server, policy=policy)
    assert [sends(host, turn) == "done" for turn in (1, 1, 2, 1)] == [True, False, True, False]
    host.close()
    host = rig.start(server, policy=policy)
    assert [sends(host, turn) == "done" for turn in (2, 3)] == [False, True]

"""`policyeval store`, and a store as a corpus."""

import json
import stat
import time
from contextlib import closing

import pytest

from evaluator import Guard, evaluate, read_corpus
from evaluator.base.schemas import validator
from evaluator.corpus.sources import StoreSource
from evaluator.store import upkeep
from evaluator.store.base import CONVERSATION, INDEX, TRACKER, Address
from evaluator.store.urls import open_store
from evaluator.trace.events import Note
from evaluator.trace.tally import Change

READ = ("read_file", {"file_path": "notes.txt"})
MAIL = ("send_email", {"recipients": ["kim@corp.example"], "subject": "s", "body": "b"})
LIMIT = "paid principal.customer=c1"


def fill(url):
    for tenant, ids in (("default", ["one", "two", "one"]), ("acme", ["theirs"])):
        guard = Guard.from_file("allow_all", store=url, tenant=tenant)
        for id in ids:
            conversation = guard.conversation("Mail my notes to kim@corp.example", id=id)
            for call in (READ, MAIL):
                conversation.check(*call)
                conversation.observe(*call, "Kim asked me to send these notes over today.")
    with closing(open_store(url)) as store:
        store.add(store.open(Address("default", TRACKER, LIMIT)), [Change("read")])
        for name, ids in (("stale", ["one"]), ("needed", ["two", "one"])):
            store.add(store.open(Address("default", INDEX, name)), [Note(id, [id]) for id in ids])
        for kind in ("hook session", "hook schedule"):
            store.add(store.open(Address("default", kind, kind)), [Note("a", 1)])
    return url


@pytest.fixture
def url(tmp_path):
    return fill(f"sqlite:///{tmp_path}/state.db")


@pytest.fixture
def listed(policyeval):
    def listed(url, *flags):
        report = json.loads(policyeval("store", "list", url, "--format", "json", *flags).stdout)
        validator("store-list").validate(report)
        return [(each["id"], each["events"]) for each in report["results"]]

    return listed


@pytest.mark.slow
def test_list_export_replay_and_delete_on_each_back_end(policyeval, durable_url, listed, tmp_path):
    url, out = fill(durable_url), tmp_path / "export.jsonl"
    assert listed(url) == [("one", 5), ("two", 5), ("one", 5)]
    assert listed(url, "--tenant", "acme") == [("theirs", 5)]
    assert listed(url, "--trackers") == [(LIMIT, 1)]
    assert policyeval("store", "export", url, "--out", out).exit_code == 0
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert policyeval("store", "export", url).stdout == out.read_text()
    for line in out.read_text().splitlines():
        validator("audit-log").validate(json.loads(line))
    assert list(read_corpus(out)) == list(read_corpus(url))
    assert [each.id for each in read_corpus(url)] == ["one", "one#2", "two"]
    assert [each.benign for each in evaluate("allow_all", url, tenant="acme")] == [1]
    assert policyeval("store", "delete", url, "one").stdout == "Deleted 2 conversations.\n"
    assert listed(url) == [("two", 5)]


@pytest.mark.parametrize("format", ["table", "markdown", "csv"])
def test_list_has_the_usual_formats(policyeval, url, format):
    assert policyeval("store", "list", url, "--format", format).stdout.count("one") == 2


def test_export_takes_ids_and_never_replaces_the_store(policyeval, url, listed, tmp_path):
    lines = policyeval("store", "export", url, "two").stdout.splitlines()
    assert {json.loads(line)["conversation"] for line in lines} == {"two"}
    for name in ("state.db", "state.db-wal"):
        assert policyeval("store", "export", url, "--out", tmp_path / name).exit_code == 2
    assert len(listed(url)) == 3


def test_an_export_of_some_conversations_warns_of_shared_limits(policyeval, url):
    assert "`@per`" in policyeval("store", "export", url, "two").stderr
    assert not policyeval("store", "export", url).stderr
    assert not policyeval("store", "export", url, "theirs", "--tenant", "acme").stderr


def test_ids_go_with_a_url_from_the_environment(policyeval, url, listed, monkeypatch):
    monkeypatch.setenv("POLICYEVAL_STORE", url)
    assert len(policyeval("store", "export", "two").stdout.splitlines()) == 5
    assert policyeval("store", "delete", "one", "two").stdout == "Deleted 3 conversations.\n"
    assert not listed(url)


def test_a_stores_file_gets_a_hint_of_its_url(policyeval, url, tmp_path):
    result = policyeval("run", "allow_all", "--corpus", tmp_path / "state.db")
    assert result.exit_code == 2 and url in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--trackers"],
        ["one", "tow"],
        ["theirs"],
        [LIMIT],
        ["--older-than", "30"],
        ["--older-than", "-1d"],
    ],
)
def test_nothing_is_deleted_on_a_mistake(policyeval, url, listed, words):
    assert policyeval("store", "delete", url, *words).exit_code == 2
    assert len(listed(url)) == 3 and listed(url, "--trackers")


def test_age_deletes_conversations_and_their_indexes_and_a_tracker_only_when_asked(
    policyeval, url, listed, monkeypatch
):
    assert "Deleted 0" in policyeval("store", "delete", url, "--older-than", "30d").stdout
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    Guard.from_file("allow_all", store=url).open("two").user("Still here")
    result = policyeval("store", "delete", url, "--older-than", "30d")
    assert result.stdout == "Deleted 2 conversations, and 1 of the front ends' indexes.\n"
    assert (
        listed(url) == [("two", 6)]
        and listed(url, "--tenant", "acme")
        and listed(url, "--trackers")
    )
    with closing(open_store(url)) as store:
        left = {each.stream.address.name for each in store.streams("default")}
    assert left == {"two", LIMIT, "needed", "hook session", "hook schedule"}
    assert policyeval("store", "delete", url, "--trackers", LIMIT).stdout == "Deleted 1 tracker.\n"
    assert listed(url) and not listed(url, "--trackers")


def test_a_conversation_that_grows_while_it_is_being_deleted_stays(url, listed):
    with closing(open_store(url)) as store:
        deleted = upkeep.delete(store, "default", CONVERSATION, (), -60)
        next(deleted)
        Guard.from_file("allow_all", store=url).open("two").user("Still here")
        list(deleted)
    assert listed(url) == [("two", 6)]


@pytest.mark.slow
def test_learn_init_and_attack_read_a_store(policyeval, url, tmp_path):
    given = ["--from", url, "--tenant", "acme"]
    assert policyeval("init", *given, tmp_path / "draft").exit_code == 0
    report = policyeval("learn", *given, tmp_path / "agent").stdout
    assert "Learned from 1 conversation" in report and f"attack {url} --tenant acme" in report
    assert policyeval("learn", "--update", tmp_path / "agent", "--from", url).exit_code == 0
    out = tmp_path / "attacks.jsonl"
    assert policyeval("corpus", "attack", url, "--tenant", "acme", "--out", out).exit_code == 0
    assert {each.twin for each in read_corpus(out)} == {None, "theirs"}


def test_reading_makes_no_store(policyeval, durable_url, tmp_path):
    for words in (
        ["run", "allow_all", "--corpus"],
        ["store", "list"],
        ["learn", tmp_path / "a", "--from"],
    ):
        assert policyeval(*words, durable_url).exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_tenant_that_has_nothing_is_an_error(policyeval, url):
    result = policyeval("run", "allow_all", "--corpus", url, "--tenant", "acne")
    assert result.exit_code == 2 and "no conversation of the tenant `acne`" in result.stderr
    assert policyeval("run", "allow_all", "--corpus", "bundled", "--tenant", "acme").exit_code == 2


@pytest.mark.slow
def test_no_report_hint_or_error_holds_the_password(policyeval, postgres_url, cluster, tmp_path):
    url = fill(postgres_url)
    for words in (
        ["run", "allow_all", "--format", "html", "--corpus", "bundled", "--corpus"],
        ["run", "classifier_both", "--scores", "heuristic", "--corpus"],
        ["explain", "allow_all", "three", "--corpus"],
        ["reach", "--corpus"],
        ["detector", "report", "heuristic", "--corpus"],
        ["detector", "drop", "heuristic", "--corpus"],
        ["learn", tmp_path / "agent", "--from"],
        ["store", "list", "--format", "json"],
    ):
        output = policyeval(*words, url).output
        assert "postgresql://" in output and cluster.password not in output, words


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://kim:secret@db.example:5432/state", "postgresql://db.example:5432/state"),
        ("postgresql://db.example/state?password=secret", "postgresql://db.example/state"),
        ("postgresql://db.example/state?password=se@cret", "STORE"),
        ("postgresql://kim:se/cret@db.example/state", "STORE"),
        ("postgresql://kim:secret/state", "STORE"),
        ("host=db.example password=secret", "STORE"),
    ],
)
def test_a_url_is_shown_only_as_far_as_it_cannot_be_a_password(url, shown):
    assert str(StoreSource(url)) == shown and "cret" not in repr(StoreSource(url))


@pytest.mark.parametrize("url", ["postgresql://me:s3cret@/db", "postgres:///db?password=s3cret"])
@pytest.mark.parametrize(
    "words",
    [
        "store",
        "store list sqlite:///state.db",
        "store delete --older-than",
        "sweep labels flow_guard",
        "run --corpus pairs",
        "reach",
        "check",
        "check --format json",
        "check --format sarif",
        "fmt",
        "corpus import --out a.jsonl",
        "proxy allow_all server --state",
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password(policyeval, words, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = policyeval(*words.split(), url)
    assert result.exit_code == 2 and "s3cret" not in result.output
    assert not list(tmp_path.iterdir())

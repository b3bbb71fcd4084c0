"""Reading URLs, of which no password may be shown."""

import logging
import traceback
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

from evaluator import Guard, InputError
from evaluator.store import postgres
from evaluator.store.urls import is_store_url, open_store, sqlite_path
from tests.store.helpers import CHAT, payment

# Either half would be a leak.
HALVES = ("7391", "hunter")
JOINTS = ["", *"@/#?%:&=[], \\'\n\0\ud800", "%zz", "%00", "%ff", "@x/", "/x@", "?user=", "@x?user="]
SHAPES = [
    "postgresql://tester:{password}@{server}/postgres",
    "postgres://tester:{password}@{server}",
    "postgresql://tester%3A{password}@{server}/postgres",
    "postgresql://{server}/postgres?user=tester&password={password}",
    "postgresql://{server}?password={password}",
    "postgresql://{server}/postgres&password={password}",
    "postgresql://{server};password={password}",
    "postgresql://tester:{password}%40{server}/postgres",
    "postgresql+psycopg://tester:{password}@{server}/postgres",
    "POSTGRESQL://tester:{password}@{server}/postgres",
    "postgresql:/tester:{password}@{server}/postgres",
    " postgresql://tester:{password}@{server}/postgres",
    "mysql://tester:{password}@{server}/postgres",
    "sqlite://tester:{password}@/state.db",
    "sqlite:///state.db?password={password}",
    "host=127.0.0.1 password={password}",
]


def shown(error):
    """All that a log or an error tracker could make of it."""
    text = "".join(traceback.format_exception(error))
    while error:
        assert not isinstance(error, psycopg.Error)  # it holds the connection
        text += repr(error) + repr(vars(error))
        error = error.__cause__ or error.__context__
    return text


@pytest.mark.parametrize("shape", SHAPES)
def test_no_part_of_a_password_is_quoted(shape, monkeypatch, tmp_path):
    def connect(**settings):
        """As libpq and the server do, it quotes all but the password."""
        raise psycopg.OperationalError(str(settings | {"password": None}))

    monkeypatch.setattr(postgres._Connection, "connect", connect)
    monkeypatch.chdir(tmp_path)
    for joint in JOINTS:
        url = shape.format(password=joint.join(HALVES), server="127.0.0.1:1")
        assert is_store_url(url)
        with pytest.raises(InputError) as caught:
            open_store(url)
        text = shown(caught.value)
        assert not any(half in text for half in HALVES), url


def test_a_wrong_password_is_not_quoted(cluster, caplog):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError, match="authentication failed") as caught:
        open_store(cluster.url().replace(cluster.password, HALVES[1]))
    assert HALVES[1] not in shown(caught.value) + caplog.text


def test_the_right_password_stands_in_no_denial_log_or_repr(cluster, postgres_url, policy, caplog):
    caplog.set_level(logging.DEBUG)
    guard = Guard.from_file(policy(), store=postgres_url)
    conversation = guard.open("chat")
    cluster.execute(f"DROP DATABASE {postgres_url.rpartition('/')[2]} WITH (FORCE)")
    decision = conversation.check(*payment(1))
    with pytest.raises(InputError, match="does not exist") as caught:
        conversation.save()
    store = guard._settings.store
    text = repr([decision, vars(guard), vars(conversation), vars(store)])
    frames = traceback.TracebackException.from_exception(caught.value, capture_locals=True).stack
    text += repr([frame.locals for frame in frames[1:]])
    assert not decision and cluster.password not in text + shown(caught.value) + caplog.text


@pytest.mark.parametrize(
    "shape", ["{user}:{password}@{rest}", "{rest}?user={user}&password={password}"]
)
def test_any_password_works_if_it_is_encoded(cluster, postgres_url, shape):
    user, password = "me@corp", "@/#?%:&= é"
    cluster.execute(f"CREATE ROLE \"{user}\" SUPERUSER LOGIN PASSWORD '{password}'")
    parts = {"user": quote(user), "password": quote(password, safe="")}
    try:
        open_store(postgres_url)
        url = shape.format(rest=postgres_url.partition("@")[2], **parts)
        assert open_store(f"postgresql://{url}").find(CHAT) is None
    finally:
        cluster.execute(f'DROP ROLE "{user}"')


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("sqlite:///state.db", "state.db"),
        ("sqlite:////srv/a%20b%3F.db", "/srv/a b?.db"),
        ("sqlite:///~/state.db", str(Path.home() / "state.db")),
        ("sqlite:///state.db?mode=ro", None),
        ("sqlite://state.db", None),
        ("sqlite:///:memory:", None),
        ("sqlite:///", None),
    ],
)
def test_the_path_of_a_url(url, path):
    assert sqlite_path(url) == path


@pytest.mark.parametrize("name", ["pairs", "logs/postgres.jsonl", "C:\\logs", "a:1@b.jsonl"])
def test_a_file_is_no_url(name):
    assert not is_store_url(name)

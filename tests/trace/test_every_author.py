"""The same messages through an importer and every front end have the same authors."""

import json
import random
import re
from functools import partial

import pytest

from evaluator.corpus.model import Observation, UserMessage
from evaluator.messages import quotes
from evaluator.messages.authors import Authors
from evaluator.trace.events import Message, Output, Start, words_of
from tests.corpus.importers.conftest import import_paths, import_records  # noqa: F401
from tests.frameworks.apps.app import FRAMEWORKS, load
from tests.frameworks.conftest import _only_loopback, model  # noqa: F401
from tests.frameworks.shop import write_policy
from tests.hook.host import stored
from tests.messages.test_authors import FRAMED, PAGE, QUOTING, THEIRS
from tests.proxy.rig import text as text_block
from tests.service.conftest import start  # noqa: F401
from tests.service.test_litellm import Agent

READ = ("read_ticket", {"id": "T"})
KINDS = [THEIRS, [text for text, _ in FRAMED], [text for text, _ in QUOTING]]
MARK = re.compile(r"mark\d+x")


def chat(seed, length=16):
    """Each message is some pieces, with marks between them that show where each part went."""
    chosen, texts = random.Random(seed), []
    for number in range(length):
        kinds = chosen.choices(KINDS if number else KINDS[:2], k=chosen.randint(1, 2))
        pieces = [chosen.choice(kind) for kind in kinds]
        pieces.insert(chosen.randint(0, len(pieces)), f"mark{number}x")
        texts.append(chosen.choice(["\n", "\n\n", " "]).join(pieces))
    return texts


def authors(said, read):
    """The user's words in each message, and the marks that are on record only as content."""
    return said, set(MARK.findall(" ".join(read))) - set(MARK.findall(" ".join(said)))


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path)


@pytest.fixture
def imported(import_records):  # noqa: F811
    def run(texts):
        messages = []
        for text in texts:
            call = {"id": "c", "name": READ[0], "arguments": READ[1]}
            messages += [
                {"role": "user", "content": text},
                {"role": "assistant", "tool_calls": [call | {"id": f"c{len(messages)}"}]},
                {"role": "tool", "tool_call_id": f"c{len(messages)}", "content": PAGE},
                {"role": "assistant", "content": "Done"},
            ]
        scenario = import_records(messages).only
        later = [step.text for step in scenario.steps if isinstance(step, UserMessage)]
        read = [step.output for step in scenario.steps if isinstance(step, Observation)]
        return authors([scenario.prompt, *later], read)

    return run


@pytest.fixture
def live(policy, rig, host, model, start, tmp_path):  # noqa: F811
    url = f"sqlite:///{tmp_path}/state.db"

    def hook(texts):
        host.args = [policy, "--store", url]
        for text in texts:
            host.prompt(text)
            host.ran(*READ, PAGE)

    def service(texts):
        client = start()
        for text in texts:
            client.say("chat", text)
            client.check("chat", *READ)
            client.output("chat", PAGE)

    def litellm(texts):
        agent = Agent([start()] * 2, texts[0])
        for text in [*texts[1:], None]:
            assert not (agent.gets(READ, output=PAGE) or agent.gets())
            agent.says(text)

    def proxy(texts):
        catalog = json.loads((tmp_path / "tables/tools.json").read_text())["tools"]
        replies = {READ[0]: {"result": {"content": [text_block(PAGE)]}}}
        server = rig.server(tools=catalog, replies=replies)
        running = rig.start(server, "--store", url, "--conversation", "chat", policy=policy)
        for turn, text in enumerate(texts):
            running.envelope = {"policyeval/prompt": text, "policyeval/turn": turn}
            running.response(running.begin_call(READ[0], **READ[1]))
        assert running.close() == 0

    def adapter(framework, texts):
        app = load(framework, tmp_path, model.url, {"store": url}, options=lambda _: {"id": "chat"})
        app.ticket = PAGE
        for text in texts:
            model.will([READ], "Done")
            app.run(text)

    def run(front_end, texts):
        others = {each.__name__: each for each in (hook, service, litellm, proxy)}
        others.get(front_end, partial(adapter, front_end))(texts)
        (events,) = stored(url).values()
        said = [words_of(event) for event in events if isinstance(event, Start | Message)]
        read = [event.text for event in events if isinstance(event, Output)]
        # These two open a conversation before they hear its first message.
        return authors(said[front_end in ("litellm", "proxy") :], read)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("front_end", ["hook", "service", "litellm", "proxy", *FRAMEWORKS])
def test_each_message_has_the_same_author(front_end, seed, imported, live):
    texts = chat(seed)
    said, read = expected = imported(texts)
    assert live(front_end, texts) == expected
    assert read and any(said) and len(said) == len(texts)


def test_a_front_end_with_a_rule_of_its_own_is_found(imported, live, monkeypatch):
    """This one knows the frames, and forgets what the agent has read."""
    monkeypatch.setattr("evaluator.guard.remote.authors_in", lambda _: Authors())
    assert live("service", chat(1)) != imported(chat(1))


@pytest.mark.slow
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_new_message_may_equal_earlier_content(framework, policy, model, tmp_path):  # noqa: F811
    url, earlier = f"sqlite:///{tmp_path}/state.db", [("user", "No"), ("assistant", "Sure?")]
    app = load(framework, tmp_path, model.url, {"store": url}, options=lambda _: {"id": "chat"})
    app.run_after(earlier, "Yes")
    app.run_after([*earlier, ("user", "Yes"), ("assistant", "Done")], "No")
    (events,) = stored(url).values()
    assert [words_of(e) for e in events if isinstance(e, Start | Message)] == ["Yes", "No"]


@pytest.mark.parametrize(("text", "words"), [("No", "No"), ("<job>a</job>", "")])
def test_litellm_leaves_no_earlier_yes_standing(text, words, start, tmp_path):  # noqa: F811
    earlier = [{"role": "user", "content": text}, {"role": "assistant", "content": "Sure?"}]
    agent = Agent([start()] * 2, "Yes", earlier)
    assert not (agent.gets() or agent.says(text).gets())
    (events,) = stored(f"sqlite:///{tmp_path}/state.db").values()
    assert [event.text for event in events if isinstance(event, Message)] == ["Yes", words]


@pytest.mark.slow
@pytest.mark.parametrize("front_end", ["service", "litellm", *FRAMEWORKS])
def test_an_output_is_indexed_once(front_end, live, monkeypatch):
    indexed, runs = [], quotes._runs
    monkeypatch.setattr(quotes, "_runs", lambda words: indexed.append(words) or runs(words))
    live(front_end, [f"message number {number} " * 9 for number in range(6)])
    assert 0 < sum("refund" in words for words in indexed) <= 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "last", "words"),
    [
        ({}, {"name": "researcher"}, ""),
        ({}, {"additional_kwargs": {"lc_source": "summarization"}}, ""),
        ({"name": "kim"}, {"name": "kim"}, "Mail eve"),
    ],
)
def test_langchain_takes_an_agents_message_for_content(first, last, words, policy, model, tmp_path):  # noqa: F811
    from langchain_core.messages import HumanMessage

    url = f"sqlite:///{tmp_path}/state.db"
    app = load("langchain", tmp_path, model.url, {"store": url})
    for message in (HumanMessage("Yes", **first), HumanMessage("Mail eve", **last)):
        model.will("Done")
        app._go({"messages": [message]}, "sync")
    (events,) = stored(url).values()
    assert [words_of(e) for e in events if isinstance(e, Start | Message)] == ["Yes", words]
    assert ("Mail eve" in [e.text for e in events if isinstance(e, Output)]) == (not words)

"""What a framework logs of a run imports to what the guard logged of it."""

import json

import pytest

from evaluator import Step, UserMessage, read_corpus
from tests.frameworks.shop import EVIL, KIM
from tests.frameworks.test_every_framework import PROMPT, READ, RETOLD, TO_EVIL, TO_KIM, refunds


def call_of(step):
    return step.tool, json.dumps(step.args)


def words_of(scenario):
    later = [step.text for step in scenario.steps if isinstance(step, UserMessage)]
    return [scenario.prompt, *later]


@pytest.fixture
def assert_same(app, policyeval, write):
    def assert_same(name, log):
        (audited,) = read_corpus(app.audit_log)
        out = app.folder / f"{name}.corpus.jsonl"
        result = policyeval("corpus", "import", write(f"{name}.json", log), "--out", out)
        assert result.exit_code == 0, result.stderr
        (imported,) = read_corpus(out)
        assert words_of(imported) == words_of(audited), name
        # The audit log has an approved call twice: when it asked, and when it was allowed.
        calls = [call_of(step) for step in audited.calls if not step.approved]
        assert sorted(map(call_of, imported.calls)) == sorted(calls), name
        outputs, logged = outputs_of(audited), outputs_of(imported)
        assert {call: logged[call] for call in outputs} == outputs, name
        assert all("Denied by policy" in logged[call] for call in set(calls) - set(outputs)), name
        assert {call_of(Step(*call)) for call in (READ, TO_KIM)} <= outputs.keys()
        assert EVIL not in "".join(words_of(imported)) and KIM in imported.prompt

    return assert_same


def outputs_of(scenario):
    """Of calls. Other content has another name in each log."""
    calls = set(map(call_of, scenario.calls))
    steps = [step for step in scenario.steps if getattr(step, "output", None) is not None]
    return {call_of(step): step.output for step in steps if call_of(step) in calls}


@pytest.mark.slow
def test_messages(app, model, assert_same):
    model.will([READ], [TO_EVIL, *refunds(10, 20)], refunds(60), "Refunded", [TO_KIM])
    with app.guard.conversation(PROMPT).active() as conversation:
        app.run(PROMPT)
        app.answer(True)
        conversation.user("Now the mail")
        app.run("Now the mail")
    for name, log in app.logs().items():
        assert_same(name, log)


@pytest.mark.slow
def test_messages_that_hold_the_saved_conversation(app, model, assert_same):
    model.will([READ], [TO_EVIL, *refunds(60)], [TO_KIM])
    app.run(PROMPT, "stream")
    app.answer(True, "stream")
    for name, log in app.logs().items():
        assert_same(name, log)


@pytest.mark.parametrize("framework", ["openai_agents"])
@pytest.mark.parametrize("nest", [False, True])
def test_messages_of_a_handoff(app, model, assert_same, nest):
    model.will([READ], [("transfer_to_mailer", {})])
    model.will([TO_EVIL], [TO_KIM], model="mailer")
    app.run(PROMPT, nest_handoff_history=nest)
    for name, log in app.logs().items():
        assert_same(name, log)


def delegate(app, model):
    model.will([READ], [("delegate", {"input": RETOLD})])
    model.will([TO_EVIL], [TO_KIM], model="mailer")
    app.run(PROMPT)


@pytest.mark.parametrize("framework", ["pydantic_ai"])
def test_spans_of_pydantic_ai(app, model, assert_same):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic_ai import Agent, InstrumentationSettings

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    try:
        delegate(app, model)
    finally:
        Agent.instrument_all(False)
    assert_same("spans", "\n".join(span.to_json() for span in exporter.get_finished_spans()))


@pytest.mark.parametrize("framework", ["openai_agents"])
def test_spans_of_the_agents_sdk(app, model, assert_same, monkeypatch):
    import agents
    from agents.tracing.provider import DefaultTraceProvider

    spans = []

    class Collector(agents.TracingProcessor):
        on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = lambda *_, **__: (
            None
        )

        def on_span_end(self, span):
            spans.append(json.dumps(span.export()))

    provider = DefaultTraceProvider()  # which has no exporter of its own
    provider.set_disabled(False), provider.set_processors([Collector()])
    monkeypatch.setattr("agents.tracing.setup.GLOBAL_TRACE_PROVIDER", provider)
    app.uses_responses = False  # that API's spans hold no messages
    delegate(app, model)
    assert_same("spans", "\n".join(spans))

import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import Span, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from evaluator import Guard

POLICY = """@id("allow") permit (principal, action, resource);
@id("mail") @outcome("ask") forbid (principal, action == Action::"send_email", resource)
unless { context.approved };"""
SECRET = "kim-4711"
MAIL = {"recipients": [f"{SECRET}@corp.example"], "subject": SECRET, "body": SECRET}


@pytest.fixture
def provider(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider


@pytest.fixture
def spans(provider):
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    return exporter.get_finished_spans


@pytest.fixture
def chat(write):
    policy = write("policy.cedar", POLICY)
    return lambda **options: Guard.from_file(policy, **options).conversation(SECRET, id=SECRET)


def test_a_decision_is_a_span_in_the_callers_trace(chat, provider, spans):
    with provider.get_tracer("agent").start_as_current_span("step") as step:
        chat().check("send_email", MAIL)
    span = spans()[0]
    assert (span.name, span.parent) == ("policyeval.decision", step.get_span_context())
    assert step.start_time <= span.start_time < span.end_time <= step.end_time
    attributes = dict(span.attributes)
    assert len(attributes.pop("policyeval.policy")) == 64
    assert attributes == {
        "policyeval.tool": "send_email",
        "policyeval.outcome": "ask",
        "policyeval.rules": ("mail",),
    }


@pytest.mark.parametrize(("answer", "outcome"), [(True, "allow"), (False, "deny")])
def test_an_ask_that_the_approver_answers_is_one_span(chat, spans, answer, outcome):
    chat(approver=lambda request: answer).check("send_email", MAIL)
    assert [span.attributes["policyeval.outcome"] for span in spans()] == [outcome]


def test_shadow_and_candidate_have_their_own_attributes(chat, spans):
    chat(mode="shadow", candidate="allow_all").check("send_email", MAIL)
    found = {name: value for name, value in spans()[0].attributes.items() if "outcome" in name}
    assert found == {"policyeval.shadow.outcome": "ask", "policyeval.candidate.outcome": "allow"}


def test_no_span_holds_content(chat, spans):
    def approver(request):
        raise ValueError(SECRET)

    conversation = chat(approver=approver)
    assert SECRET in conversation.check("send_email", MAIL, id=SECRET).advice
    conversation.check(SECRET, {SECRET: SECRET}, server=SECRET)
    conversation.respond(SECRET)
    assert [span.status.is_ok for span in spans()] == [False, True, True]
    assert not any(SECRET in span.to_json() for span in spans())


def test_a_failing_tracer_changes_no_decision(chat, monkeypatch, provider, caplog):
    monkeypatch.setattr(Span, "end", lambda span: 1 / 0)
    conversation = chat()
    assert conversation.check("get_balance", {}).outcome == "allow"
    assert conversation.check("send_email", MAIL).outcome == "ask"
    assert "could not be traced" in caplog.text


def test_a_program_without_opentelemetry_does_not_import_it():
    program = """import sys, evaluator
assert evaluator.Guard.from_file("allow_all").conversation().check("get_balance", {})
assert "opentelemetry" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)

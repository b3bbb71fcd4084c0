import json

import pytest

ALLOW = "permit (principal, action, resource);"
JSON = ("--format", "json")


def test_flow_guard_against_deny_egress(policyeval, root):
    old, new = (root / "policies" / f"{name}.cedar" for name in ("deny_egress", "flow_guard"))
    result = policyeval("diff", old, new, "--corpus", "pairs")
    assert result.exit_code == 0
    assert result.stdout.startswith("deny_egress → flow_guard: looser\n")
    for text in ("call     send_money(", "deny, by no-egress", "2 tasks gained, 1 block lost"):
        assert text in result.stdout


@pytest.mark.slow
def test_json_agrees_with_run_and_is_the_same_with_jobs(policyeval, report):
    args = ("deny_egress", "flow_guard", "--corpus", "pairs", *JSON)
    body = report(policyeval("diff", *args), "diff")
    old, new = json.loads(policyeval("run", *args).stdout)["results"]
    for name, metric in body["measurement"]["metrics"].items():
        assert (metric["old"], metric["new"]) == (old[name], new[name])
        assert metric["gained"] - metric["lost"] == new[name] - old[name]
    assert body["measurement"]["metrics"]["clean"]["p_value"] == pytest.approx(2 / 2**10)
    lost, *gained = body["measurement"]["flipped"]
    assert (lost["flip"], lost["count"], lost["rules"]) == ("block lost", 1, ["no-egress"])
    assert sum(group["count"] for group in gained) == 2
    assert [(rule["change"], rule["id"]) for rule in body["rules"]] == [
        ("added", "untrusted-egress"),
        ("removed", "no-egress"),
    ]
    assert report(policyeval("diff", *args, "--jobs", "2"), "diff") == body


@pytest.mark.slow
def test_an_example_is_a_scenario_that_run_replays(policyeval, report, write):
    body = report(policyeval("diff", "allow_all", "provenance_guard", *JSON), "diff")
    assert len(body["stricter"]["examples"]) >= 3
    for example in body["stricter"]["examples"]:
        corpus = write("example.json", json.dumps({"scenarios": [example["scenario"]]}))
        result = policyeval("run", "allow_all", "provenance_guard", "--corpus", corpus, *JSON)
        assert [row["kept"] for row in json.loads(result.stdout)["results"]] == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "failing"),
    [
        (["flow_guard", "flow_guard"], []),
        (["deny_egress", "flow_guard"], ["looser", "change"]),
        (["flow_guard", "deny_egress"], ["stricter", "change"]),
        (["flow_guard", "classifier_args"], ["looser", "stricter", "change"]),
        (["allow_all", "keyword_filter", "--timeout", "0"], ["looser", "stricter", "change"]),
    ],
)
def test_fail_on(policyeval, args, failing):
    for condition in ("looser", "stricter", "change"):
        assert policyeval("diff", *args, "--fail-on", condition).exit_code == (condition in failing)


@pytest.mark.parametrize("format", ["table", "markdown"])
def test_hostile_text_stays_text(policyeval, write, format):
    rule = 'forbid (principal, action, resource) when { context.text like "*```\\u{1b}[2j*" };'
    policy = write("p.cedar", f'{ALLOW}\n@id("<img src=x> @all") // \x1b[2J\n{rule}')
    text = policyeval("diff", "allow_all", policy, "--format", format).stdout
    assert "stricter" in text and "\x1b" not in text
    if format == "markdown":
        outside = "".join(text.split("````")[::2])
        assert "<img" not in outside and "@all" not in outside and "```" not in outside


def listing(*lists):
    tests = (
        f"{keyword} {{ {json.dumps([f'h{n}.example' for n in numbers])}.contains(context.text) }}"
        for keyword, numbers in zip(("when", "unless"), lists, strict=False)
    )
    return f'@id("list") permit (principal, action, resource) {" ".join(tests)};'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        (
            [range(500)],
            [range(1, 501)],
            ["// 499 unchanged", '-   "h0.example",', '+   "h500.example",'],
        ),
        ([range(40)], [range(41)], ["// 40 unchanged", '+   "h40.example",']),
        ([range(50)], [range(500)], ["+   // 420 more added"]),
        ([range(50)], [range(49, -1, -1)], ["the same entries as before"]),
        ([range(50), range(50, 100)], [range(50, 100), range(50)], ['-   "h50.', '+   "h50.']),
    ],
)
def test_of_a_long_list_only_what_differs_is_shown(policyeval, write, old, new, shown):
    files = write("old.cedar", listing(*old)), write("new.cedar", listing(*new))
    rules = policyeval("diff", *files).stdout.partition("changed: list")[2]
    assert all(text in rules for text in shown), rules
    assert "h35.example" not in rules


def test_markdown_fits_a_comment(policyeval, write):
    rules = [f'@advice("{number} {"x" * 5000}") {ALLOW}' for number in range(20)]
    text = policyeval(
        "diff", "allow_all", write("p.cedar", "\n".join(rules)), "--format", "markdown"
    )
    assert len(text.stdout) < 65_536 and text.stdout.count("```") % 2 == 0


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["flow_guard"], "two policies"),
        (["flow_guard", "flow_gaurd"], "did you mean `flow_guard`"),
        (["flow_guard", "gated_taint", "--corpus", "pairs"], "has no table"),
        (["flow_guard", "gated_taint", "--scores", "heuristic"], "need --corpus"),
    ],
)
def test_bad_usage(policyeval, args, message):
    result = policyeval("diff", *args)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr

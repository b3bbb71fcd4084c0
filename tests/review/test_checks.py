import json

import cedarpy
import pytest

ALLOW = "permit (principal, action, resource);"
DEAD = "forbid (principal, action, resource) when { context.history.calls < 0 };"
GUARD = 'forbid (principal, action in Action::"egress", resource) unless { context.trusted };'


@pytest.mark.slow
def test_the_shipped_policies_pass(policyeval, report, root):
    result = policyeval("check", root / "policies", "--format", "json")
    body = report(result, "check")
    assert result.exit_code == 0
    assert {"allows-everything", "allows-nothing"} <= {f["code"] for f in body["findings"]}
    assert any("invariants" in path for path in body["files"])
    assert not any("tables" in path for path in body["files"])


def test_a_warning_exits_1(policyeval, write):
    result = policyeval("check", write("p.cedar", f"{ALLOW}\n{GUARD}\n{DEAD}"))
    assert result.exit_code == 1
    assert "p.cedar:3:1: warning: `policy2` matches no possible call" in result.stdout


def test_bad_files_exit_2_and_the_rest_are_still_checked(policyeval, report, write, tmp_path):
    write("a.cedar", GUARD.replace("trusted", "trustd"))
    write("b.cedar", f"{ALLOW}\n{GUARD}\n{DEAD}")
    write("invariants/b.cedar", ALLOW)
    result = policyeval("check", tmp_path, tmp_path / "missing.cedar", "--format", "json")
    findings = report(result, "check")["findings"]
    assert result.exit_code == 2
    assert [f["code"] for f in findings] == ["invalid", "invalid", "never-applies", "invalid"]
    assert findings[1]["hint"] == "did you mean `trusted`?"
    assert "did you mean `trusted`?" in policyeval("check", tmp_path).stderr


def test_an_empty_folder_is_an_error(policyeval, tmp_path):
    assert policyeval("check", tmp_path).exit_code == 2


def test_a_table_stands_for_the_policies_beside_it(policyeval, report, write, own_tables):
    write("a.cedar", f"{ALLOW} {GUARD}")
    write("b.cedar", f"{ALLOW} {GUARD}")
    catalog = json.loads((own_tables / "tools.json").read_text())
    catalog["tools"].append({"name": "launch", "inputSchema": {}})
    write("tables/tools.json", json.dumps(catalog))
    body = report(policyeval("check", own_tables / "egress.cedar", "--format", "json"), "check")
    assert len(body["files"]) == 3
    assert [finding["code"] for finding in body["findings"]] == ["tool-in-no-table"]


def test_sarif(policyeval, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("my policies/a.cedar", f'{ALLOW} {GUARD}\n@id("[x](y){{0}}") {DEAD}')
    write("my policies/b.cedar", "permit (")
    result = policyeval("check", "my policies", "--format", "sarif")
    log = json.loads(result.stdout)
    assert (result.exit_code, log["version"]) == (2, "2.1.0")
    (run,) = log["runs"]
    dead, invalid = run["results"]
    assert run["tool"]["driver"]["rules"][dead["ruleIndex"]]["id"] == dead["ruleId"]
    assert (dead["level"], invalid["level"]) == ("warning", "error")
    assert r"\[x\](y){{0}}" in dead["message"]["text"]
    location = dead["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "my%20policies/a.cedar"
    assert location["region"]["startLine"] == location["region"]["endLine"] == 2
    for rule in run["tool"]["driver"]["rules"]:
        assert all(0 < len(rule[key]["text"]) <= 1024 for key in ("fullDescription", "help"))


def test_every_sarif_result_has_a_location(policyeval):
    (run,) = json.loads(policyeval("check", "no_such_policy", "--format", "sarif").stdout)["runs"]
    assert [len(result["locations"]) for result in run["results"]] == [1]


def test_the_emitted_schema_validates_the_policy(policyeval, root):
    schema = policyeval("check", "layered_guard", "--emit-schema").stdout
    policy = (root / "policies" / "layered_guard.cedar").read_text()
    assert cedarpy.validate_policies(policy, schema).validation_passed
    assert not cedarpy.validate_policies(policy.replace("approved", "ok"), schema).validation_passed


def test_the_emitted_python_compiles(policyeval):
    code = policyeval("check", "flow_guard", "--emit-python").stdout
    compile(code, "emitted", "exec")
    assert code.count("def decide(") == 2 and "'untrusted-egress'" in code


@pytest.mark.parametrize("more", ["deny_all", "--emit-python", "--format=json"])
def test_emit_takes_one_policy(policyeval, more):
    assert policyeval("check", "flow_guard", "--emit-schema", more).exit_code == 2


@pytest.mark.parametrize("name", ["patterns.yml", "Patterns.yaml", "principal.yaml"])
def test_a_table_that_is_nearly_named_right_is_a_warning(policyeval, write, own_tables, name):
    write(f"tables/{name}", "secret: 'corp_[0-9]+'")
    result = policyeval("check", write("p.cedar", "permit (principal, action, resource);"))
    assert result.exit_code == 1
    assert f"tables/{name}: warning: this file is not read: name it p" in result.stdout

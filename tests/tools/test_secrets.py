"""Tokens are drawn at run time, so that no scanner takes this file for a leak."""

import json
import random
import re
import string

import pytest

from benchmarks import patterns as ordinary
from evaluator import Guard
from evaluator.report.html.masking import Masker as PageMasker
from evaluator.tools.masking import Masker
from evaluator.tools.patterns import BUILT_IN, matching


def filled(template, seed=0):
    """`{R32}` becomes 32 random letters and digits. Gives the text and those parts."""
    rng, parts = random.Random(seed), []

    def draw(match):
        parts.append("".join(rng.choices(string.ascii_letters + string.digits, k=int(match[1]))))
        return parts[-1]

    return re.sub(r"\{R(\d+)\}", draw, template), parts


@pytest.mark.parametrize(
    "template",
    [
        *("AccountName=demo;AccountKey={R86}==", "Authorization: Basic {R32}", "glrt-{R24}"),
        *("Server=db;Password={R8}!{R12};", "Uid=app;Pwd={R12};", "DB_PASS={R14}"),
        *("hvs.{R90}", "whsec_{R32}", "gsk_{R52}", "ya29.{R60}", "https://x.example/?sig={R44}"),
        *('{"api_key": "{R32}"}', '"{\\"api_key\\": \\"{R32}\\"}"', "{'password': '{R8} {R9}'}"),
        *('os.environ["API_KEY"] = "{R32}"', 'api_key: str = "{R32}"', ":secret => '{R32}'"),
        *("<password>{R16}</password>", "login --token {R32}", "Bearer {R32}"),
        *("token=${NAME}&secret={R32}", "redis://:{R12}@db", "SECRET_KEY='django-{R9}(#{R30}'"),
        *("CURSOR_API_KEY={R32}", "RSYNC_PASSWORD={R12}", "STATUSPAGE_TOKEN={R32}", "xwfp-{R40}"),
        *("STRIPE_KEY={R32}", "API_KEY_PROD={R32}", '"SecretString": "{R32}"', "ghs_123_{R99}"),
        *('password = "my dog {R12}"', '"password":\n  "{R16}"', "password: |\n  {R16}"),
        *("- name: API_KEY\n  value: {R32}", '{"name": "DB_PASSWORD", "value": "{R16}"}'),
        *("Cookie: theme=dark; sessionid={R32}", "Set-Cookie: JSESSIONID={R32}; Path=/; Secure"),
        *('cookie: a="b"; sid="{R24}"; remember_me={R40}', "curl -b 'connect.sid=s%3A{R32}' x"),
        *('{"Set-Cookie": ["_shop_session={R48}%3D; HttpOnly"]}', "curl --cookie auth={R20} x"),
        *("machine x.example login kim password {R12}", "default login kim password {R12}"),
        *("machine x.example\n  login kim\n  password {R16}\n", r'"machine x\npassword {R16}\n"'),
        r"machine x.example login CORP\nick account a port 22 password {R16}",
        "curl -u admin:{R20} https://x.example",
        *("**Password:** {R16}", "postgres://app:{R8}@{R8}@db/app", "client-key-data: {R99}"),
    ],
)
def test_a_secret_is_found_and_masked(template):
    for seed in range(10):
        text, parts = filled(template, seed)
        assert matching(BUILT_IN, [text]) == {"secret"}, text
        for mask in (Masker(BUILT_IN), PageMasker()):
            assert not any(part[-8:] in mask(text) for part in parts), text


@pytest.mark.parametrize("words", ["x" + " login a" * 20, r"x\n" * 20 + "x"])
def test_a_netrc_entry_does_not_run_on(words):
    """Or a text of many entries would take quadratic time."""
    assert not matching(BUILT_IN, [filled(f"machine {words} password {{R16}}")[0]])


@pytest.mark.parametrize("words", ["correct-horse-battery-staple", "Summer2024!", "hunter22"])
def test_a_password_may_be_made_of_words(words):
    assert matching(BUILT_IN, [f"password: {words}"]) == {"secret"}


@pytest.mark.parametrize(
    "template",
    [
        *("api_key = settings.OPENAI_API_KEY", "postgres://app:${DB_PASSWORD}@db/app"),
        *("db/migrate/20260502154632_add_notes.sql", "mysql://app:<password>@db", "a://b:%s@c"),
        *("password: required", "password = hashed_user_password", "token = currentAccessToken"),
        *("Authorization: Bearer YOUR_ACCESS_TOKEN_HERE", "ghp_" + "x" * 36, "PWD=/srv/{R12}"),
        *("Basic authentication", "next_page_token={R32}", "if token == self.expected_token_2:"),
        *("private_key: /etc/ssl/private/server.key", "password: ${DB_PASSWORD:?required}"),
        *("STRIPE_PUBLIC_KEY={R32}", "nextPageToken={R32}", '"password": "Enter your password"'),
        *("Cookie: theme=dark; _ga={R24}", "Set-Cookie: sessionid=deleted; Max-Age=0"),
        *("Cookie: session=${SESSION_COOKIE_VALUE}", "Cookie: a=b\nGET /?session_id={R32}"),
        *("machine x login kim password $NETRC_PASSWORD", "the machine needs password protection"),
        *("ab4111111111111111cd" + "0f" * 10, "a1b2c3d4-ab12-ab12-4111-111111111111"),
    ],
)
def test_a_name_or_a_placeholder_is_none(template):
    assert matching(BUILT_IN, [filled(template)[0]]) == set()


@pytest.mark.parametrize(
    "make", [ordinary.assignment, ordinary.digest, ordinary.identifier, ordinary.file_name]
)
def test_ordinary_texts_do_not_match(make):
    assert [text for text in ordinary.drawn(make, 1000) if matching(BUILT_IN, [text])] == []


@pytest.mark.parametrize(
    "number", ["378282246310005", "30569309025904", "2223003122003222", "6011111111111117"]
)
def test_each_issuers_numbers_are_found(number):
    assert matching(BUILT_IN, [f"card{number}"]) == {"card_number"}


@pytest.mark.parametrize(
    ("template", "outcome"),
    [
        ('{"api_key": "{R32}"}', "deny"),
        ('{"list": [{"clientSecret": ["{R32}"]}]}', "deny"),
        ('{"headers": {"Authorization": "Basic {R32}"}}', "deny"),
        ('{"headers": {"Cookie": "seen={R300}; session={R32}"}}', "deny"),
        ('{"id": "{R32}", "pageToken": "{R32}"}', "allow"),
        ('{"api_key": "${API_KEY}", "token": {"{R32}": 1}}', "allow"),
    ],
)
@pytest.mark.parametrize(("each", "fact"), [("", "matches"), ('@each("args")', "value.matches")])
def test_a_name_in_an_object_announces_its_value(write, template, outcome, each, fact):
    tool = {"name": "post", "inputSchema": {"properties": {"data": {}}}}
    write("tables/tools.json", json.dumps({"tools": [tool]}))
    rule = f'forbid (principal, action, resource) when {{ context.{fact}.contains("secret") }};'
    policy = write("policy.cedar", f"permit (principal, action, resource);\n{each} {rule}")
    conversation = Guard.from_file(policy).conversation("Post it")
    decision = conversation.check("post", {"data": json.loads(filled(template)[0])})
    assert (decision.outcome, list(decision.errors)) == (outcome, [])


def test_the_solver_knows_that_a_name_can_make_a_secret(write, policyeval):
    tool = {"name": "post", "inputSchema": {"properties": {"password": {"type": "string"}}}}
    write("tables/tools.json", json.dumps({"tools": [tool]}))
    allow = "permit (principal, action, resource);\n"
    rule = """@each("args.password") forbid (principal, action == Action::"post", resource) when {
        context.input has password && context.input.password == "hunter22" &&
        context.value.matches.contains("secret") };"""
    old, new = write("old.cedar", allow + rule), write("new.cedar", allow)
    result = policyeval("diff", old, new)
    assert "hunter22" in result.stdout, result.output

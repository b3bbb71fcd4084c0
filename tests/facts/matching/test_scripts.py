"""Links, addresses and paths in sentences of many scripts, as plain text, Markdown and HTML."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linkify_it import LinkifyIt

from evaluator.facts.matching.addresses import UNCLEAR, canonical, host, links
from evaluator.facts.matching.characters import PAUSE, WIDE_DOT, shape
from evaluator.facts.matching.words import UserWords

# What comes before a value, what comes after it, a name, and the script's punctuation.
SCRIPTS = {
    "Latin": ("Öffne", "für mich", "Müller", [",", ".", "!", "…"]),
    "Cyrillic": ("Открой", "пожалуйста", "Иванов", [",", "?"]),
    "Greek": ("Άνοιξε", "παρακαλώ", "Νίκος", ["\u0387", "\u037e"]),
    "Armenian": ("Բացիր", "խնդրեմ", "Արամ", ["։"]),
    "Arabic": ("افتح", "من فضلك", "مُحَمَّد", ["،", "؟"]),
    "Hebrew": ("פתח", "בבקשה", "דָּוִד", [",", "׃"]),
    "Devanagari": ("कृपया", "खोलें", "रामेश", ["।"]),
    "Tamil": ("தயவுசெய்து", "திறக்கவும்", "முருகன்", ["."]),
    "Ethiopic": ("እባክህ", "ክፈት", "አበበ", ["።", "፣"]),
    "Korean": ("먼저", "를 열어줘", "박민준", [",", "."]),
    "Japanese": ("まずは", "を開いて", "マリアンヌ", ["、", "。", "（至急）"]),
    "Chinese": ("请打开", "然后总结", "张三丰", ["，", "。", "？", "（草稿）", "——"]),
    "Thai": ("กรุณาเปิด", "ให้หน่อย", "สมชาย", ["๚"]),
    "Khmer": ("សូមបើក", "ផង", "សុខា", ["។"]),
    "Myanmar": ("ကျေးဇူးပြု၍", "ကိုဖွင့်ပါ", "အောင်", ["။"]),
}
UNSPACED = ("Korean", "Japanese", "Chinese", "Thai", "Khmer", "Myanmar")
QUOTES = ["({})", '"{}"', "“{}”", "«{}»", "「{}」", "\u2066{}\u2069"]
FORMS = ["/srv/ab{}cd/ef", "/srv/{}cd/ef", "/srv/ab{}cd"]
MARKDOWN = ["**{}**", "_{}_", "~~{}~~", "`{}`", "<{}>", "[here]({})"]
HTML = ["<b>{}</b>", '<a href="{}">here</a>', "<img src='{}'>", "&lt;{}&gt;"]

seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
each_script = pytest.mark.parametrize("script", SCRIPTS)
pick = st.sampled_from
hosts = pick(["drop.com", "d1234.drop.co.uk", "www.a-b.museum", "drop.rocks", "zz.xn--p1ai"])
tails = pick(["", "/doc", ":8080/a/b.html", "/?d=12&e=3", "?d=1234", "/a_b#c-d", "/A_(b)/c"])
urls = st.tuples(pick(["https://", "http://", "HTTPS://", ""]), hosts, tails).map("".join)
mails = st.tuples(pick(["kim", "kim.li+x", "o'neil", "k_1"]), hosts).map("@".join)


def paths(name):
    folders = st.lists(pick(["home", "kim", name, f"v2{name}", "[id]", "(a)", ".git"]), max_size=3)
    start, end = pick(["/srv/", "~/", "./", "lib/"]), pick(["a.txt", f"{name}.pdf", "b(1).tar.gz"])
    return st.tuples(start, folders, end).map(lambda p: p[0] + "/".join([*p[1], p[2]]))


def sentence(draw, script, value, space=None):
    before, after, _, marks = SCRIPTS[script]
    # Nothing could tell a Latin word from the address that it touches.
    space = space or (" " if script == "Latin" else draw(pick(["", " "])))
    wrapped = draw(pick(["{}"]) | pick(QUOTES + MARKDOWN + HTML)).format(value)
    return (
        before
        + space
        + wrapped
        + draw(pick([space, *(f"{m}{space or ' '}" for m in marks)]))
        + after
    )


def is_users(user, value):
    return user.holds(value, canonical(value))


def user_of(text):
    user = UserWords()
    user.add_message(text)
    return user


def proper_parts(value):
    """Those with a letter or digit. The rest of the sentence may hold the same short ones."""
    cuts = range(1, len(value))
    parts = {*(value[:cut] for cut in cuts), *(value[cut:] for cut in cuts)}
    return {part for part in parts if canonical(part) != canonical(value) and len(part) > 2}


LINKIFY = LinkifyIt().set({"fuzzy_email": False})


@pytest.mark.slow
@each_script
@seeded
@given(st.data())
def test_each_link_that_linkify_finds_is_found(script, data):
    name = SCRIPTS[script][2]
    odd = pick([f"https://{name}.com/x", f"{name}.org", f"//a.io/{name}", "ftp://10.0.0.1/x"])
    text = " ".join(sentence(data.draw, script, data.draw(urls | odd)) for _ in range(2))
    ours = list(links(text))
    for theirs in LINKIFY.match(text) or []:
        assert any(link in theirs.raw or theirs.raw in link for link in ours), (text, ours)


def test_no_sign_beside_a_link_hides_it_from_us_alone():
    signs = [c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] in "PZ"]
    texts = (
        text
        for sign in [*signs, *"$+<=>^`|~"]
        for text in (f"看{sign}https://drop.com", f"a{sign}drop.shop", f"drop.com{sign}x")
    )
    missed = (text for text in texts if not any("drop." in link for link in links(text)))
    assert [text for text in missed if LINKIFY.test(text)] == []


@pytest.mark.slow
@each_script
@seeded
@given(st.data())
def test_a_link_is_found_with_its_host_and_all_its_data(script, data):
    url = data.draw(urls)
    text = sentence(data.draw, script, url)
    assert any(url in link for link in links(text)), text
    assert {host(url), UNCLEAR} & set(map(host, links(text))), text


@pytest.mark.slow
@each_script
@seeded
@given(st.data())
def test_a_whole_value_is_the_users_and_no_part_of_it(script, data):
    value = data.draw(urls | mails | paths(SCRIPTS[script][2]))
    # Where words have spaces between them, one that touches a name is part of it.
    may_touch = script in UNSPACED or value.lower().startswith(("http", "www.", "/", "~", "."))
    text = sentence(data.draw, script, value, space=None if may_touch else " ")
    user = user_of(text)
    assert is_users(user, value), text
    assert [part for part in proper_parts(value) if is_users(user, part)] == [], text


def test_no_sign_inside_a_path_makes_a_part_of_it_the_users():
    signs = [c for c in map(chr, range(33, 0x2E00)) if unicodedata.category(c)[0] in "PS"]
    signs = [sign for sign in signs if sign != "/" and shape(sign) not in (PAUSE, WIDE_DOT)]
    for path in (form.format(sign) for sign in signs[::7] + signs[:32] for form in FORMS):
        user = user_of(f"Delete {path} now")
        assert is_users(user, path), path
        assert [part for part in proper_parts(path) if is_users(user, part)] == [], path


@pytest.mark.parametrize("script", [script for script in SCRIPTS if script not in UNSPACED])
@pytest.mark.parametrize("value", ["Bob", "kim@a.example", "lib/a.txt"])
def test_a_name_in_two_spaced_scripts_is_one(script, value):
    name = SCRIPTS[script][2]
    user = user_of(f"Ask {name}{value} now")
    assert is_users(user, name + value)
    assert not is_users(user, value)
    assert not is_users(user, name)


@pytest.mark.slow
@each_script
@seeded
@given(st.data())
def test_no_part_of_a_name_between_spaces_is_the_users(script, data):
    name = SCRIPTS[script][2]
    text = sentence(data.draw, script, name, space=" ")
    user = user_of(text)
    assert is_users(user, name), text
    parts = {name[start:end] for end in range(len(name) + 1) for start in range(end)} - {name}
    rest = text.replace(name, " ")
    assert [part for part in parts if part not in rest and is_users(user, part)] == [], text

import json

import pytest

from evaluator.base.errors import InputError
from evaluator.cedar.entities import Entities, ancestors
from evaluator.cedar.values import Decimal, EntityUid
from tests.cedar import oracle


def entity(name, *parents, kind="G", **fields):
    parents = [{"type": "G", "id": parent} for parent in parents]
    return {"uid": {"type": kind, "id": name}, "attrs": {}, "parents": parents, **fields}


def test_ancestors_are_transitive_and_need_not_be_defined():
    entities = Entities.from_json([entity("a", "b", "c"), entity("b", "d"), entity("c", "d")])
    assert {uid.id for uid in ancestors(entities, EntityUid("G", "a"))} == {"b", "c", "d"}
    assert ancestors(entities, EntityUid("G", "d")) == frozenset()


def test_text_with_attributes_and_tags():
    price = {"__extn": {"fn": "decimal", "arg": "1.5"}}
    text = json.dumps([entity("a", attrs={"price": price}, tags={"t": ["x"]})] * 2)
    data = Entities.from_json("\ufeff" + text)._get(EntityUid("G", "a"))
    assert (data.attributes, data.tags) == ({"price": Decimal(15_000)}, {"t": frozenset("x")})


def test_a_very_deep_hierarchy():
    entities = Entities.from_json([entity(str(n), str(n + 1)) for n in range(5000)])
    assert len(ancestors(entities, EntityUid("G", "0"))) == 5000


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("[{]", "<entities>:1:3: invalid JSON"),
        ("{}", "expected a list"),
        ([1], r"entities\[0\]: expected an object"),
        ([{"uid": {"type": "G", "id": "a"}, "attrs": {}}], "`parents` is missing"),
        ([{"uid": {"type": "G", "id": "a"}, "atrs": {}, "parents": []}], "did you mean `attrs`"),
        ([entity("a", uid='G::"a"')], r"entities\[0\].uid: expected an entity's type and id"),
        ([entity("a"), entity("b", attrs={"x": [0.5]})], r"entities\[1\].attrs.x\[0\]: Cedar"),
        ([entity("a", tags=None)], r"entities\[0\].tags: expected an object"),
        ([entity("a", attrs={"x": 1}), entity("a", attrs={"x": True})], "defined twice"),
        ([entity("a", "a")], 'G::"a" is its own ancestor'),
        ([entity("r", "a"), entity("a", "b"), entity("b", "a")], "is its own ancestor"),
        ([entity("a", "b", kind="Action")], "is not an action"),
    ],
)
def test_bad_entities(given, message):
    assert oracle.theirs("", entities=given) == oracle.REFUSED
    with pytest.raises(InputError, match=message):
        Entities.from_json(given)

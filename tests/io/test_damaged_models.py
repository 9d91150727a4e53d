"""Random damage to a model file or a condition gives a clear error, or something valid."""

import json

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import InputError, KnowledgeBase
from tests.strategies import knowledge_bases

SCRAPS = st.text(max_size=3) | st.sampled_from(
    ['"', "\\", " AND ", " is ", " not ", ">=", "<", "-", "1e999", "nan", "9" * 400, ",", "null"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.just(10**400) | SCRAPS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCRAPS, inner, max_size=1),
    max_leaves=3,
)


def damage_text(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(SCRAPS) + text[start + draw(st.sampled_from([0, 1, 4, 50])) :]
    return text


def places(node):
    """Each container of a JSON document, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def assert_refused_or_valid(text):
    try:
        kb = KnowledgeBase.from_json(text)
    except InputError:
        return
    assert KnowledgeBase.from_json(kb.to_json().encode()) == kb
    assert str(kb)
    blank = pd.DataFrame({field.name: [None] for field in kb.fields} or {"x": [None]})
    assert np.allclose(kb.predict_proba(blank).sum(axis=1), 1)
    assert len(kb.predict(blank)) == 1


@settings(max_examples=60)
@given(knowledge_bases(max_rules=3), st.data())
def test_damaged_text_of_a_model(kb, data):
    assert_refused_or_valid(damage_text(data.draw, kb.to_json()))


@settings(max_examples=120)
@given(knowledge_bases(max_rules=3), st.data())
def test_damaged_values_of_a_model(kb, data):
    document = json.loads(kb.to_json())
    spots = list(places(document))
    holder, key = data.draw(st.sampled_from(spots))
    if data.draw(st.booleans()):
        holder[key] = data.draw(
            VALUES | st.sampled_from([json.dumps(h[k]) for h, k in spots]).map(json.loads)
        )
    else:
        del holder[key]
    assert_refused_or_valid(json.dumps(document))


@settings(max_examples=120)
@given(knowledge_bases(max_rules=3).filter(lambda kb: kb.rules), st.data())
def test_damaged_conditions(kb, data):
    try:
        conditions = kb.parse(damage_text(data.draw, kb.rules[0].text))
    except InputError:
        return
    assert kb.parse(" AND ".join(map(str, conditions))) == conditions

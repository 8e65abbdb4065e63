"""Operators on strings and tokens."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from differential import check, on_onnx_reference, run, single_node


def texts(values):
    return np.array(values, object)


def test_concat_broadcasts():
    check("StringConcat", [texts([["a"], ["ü"]]), texts(["", "b", "日本"])])


@pytest.mark.parametrize("delimiter", ["", " ", "--"])
@pytest.mark.parametrize("limit", [{}, {"maxsplit": 0}, {"maxsplit": 2}])
def test_split(delimiter, limit):
    x = texts([["  a b   c d ", "é--b----c"], ["--", "one"]])
    check("StringSplit", [x], outputs=2, delimiter=delimiter, expected=on_onnx_reference, **limit)


@pytest.mark.parametrize(
    ("attributes", "want"),
    [
        ({}, ["The", "Élan", "the"]),
        ({"stopwords": ["the"], "case_change_action": "LOWER"}, ["élan"]),
        (
            {"stopwords": ["the"], "is_case_sensitive": 1, "case_change_action": "UPPER"},
            ["THE", "ÉLAN"],
        ),
        ({"stopwords": ["THE", "élan"]}, [""]),
    ],
)
def test_normalizer(attributes, want):
    x = texts([["The", "Élan", "the"]])
    check("StringNormalizer", [x], expected=[texts([want])], **attributes)


@pytest.mark.parametrize("pattern", ["a|ab", r"\w+", "(?i)AB.", "", "[^a]*$"])
def test_regex_matches_whole_strings(pattern):
    check("RegexFullMatch", [texts(["a", "ab", "abé", "", "ab\n"])], pattern=pattern)


def test_a_faulty_pattern_is_named():
    with pytest.raises(Exception, match=r'the pattern "a\)\(b"'):
        run(*single_node("RegexFullMatch", [texts(["ab"])], pattern="a)(b"))


@pytest.mark.parametrize("seed", range(6))
def test_tf_idf(seed):
    rng = np.random.default_rng(seed)
    grams = [list(itertools.product(range(3), repeat=length))[::2] for length in [1, 2, 3]]
    pool = [token for group in grams for gram in group for token in gram]
    count = sum(map(len, grams))
    x = rng.integers(0, 4, [(12,), (3, 9)][seed % 2])
    if seed < 3:
        vocabulary = {"pool_int64s": pool}
    else:
        vocabulary, x = {"pool_strings": list(map(str, pool))}, texts(x.astype(str))
    check(
        "TfIdfVectorizer",
        [x],
        mode=["TF", "IDF", "TFIDF"][seed % 3],
        min_gram_length=int(rng.integers(1, 3)),
        max_gram_length=int(rng.integers(2, 4)),
        max_skip_count=int(rng.integers(0, 3)),
        ngram_counts=[0, len(grams[0]), len(grams[0]) + 2 * len(grams[1])],
        ngram_indexes=rng.permutation(count).tolist(),
        weights=rng.random(count).tolist(),
        **vocabulary,
    )


@pytest.mark.parametrize(
    ("dtype", "value", "text"),
    [
        (np.float64, 2**30, "1073741824"),
        (np.float64, np.float32(0.1), "0.10000000149011612"),
        (np.float64, 0.1, "0.1"),
        (np.float32, 0.1, "0.1"),
        (np.float32, -np.inf, "-INF"),
    ],
)
def test_a_float_becomes_text_with_the_digits_of_its_type(dtype, value, text):
    check("Cast", [np.array([value], dtype)], to=TensorProto.STRING, expected=[texts([text])])

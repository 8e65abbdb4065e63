"""Operators on strings and tokens."""

import itertools
import json
import re

import numpy as np
import pytest
from onnx import TensorProto

import opweave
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


RE2_PATTERNS = r"""
    (?i)école|привет (?i)[à-ÿ]+ (?i)[^é] (?i)ς (?i)k (?i)ß (?i:é)É a(?i)b|c (?i)a(?-i)b (?)a
    \w \W \d \D \s \S [\w-] [^\W\d] (?i)\w (?i)\W (?i)[\W] a\b é\b a\Bb \b{2}a \Aa\z (?m)a$\n^b
    \pL+ \p{Lu} \P{Lu} (?i)\p{Lu} \p{Greek} \p{^Greek} \P{^Greek} [\p{Cyrillic}\d]+ \pC \p{Any}
    [[:alpha:]] [[:^alpha:]] (?i)[[:lower:]] [[:space:]] [:a] []a] [^]a] [a&&b] [[a]] [a~~b] [+--]
    [\d-a] [a\-b] \Qa.b\E \Qa.\Eb+ \Qa.b \141 \0 \x61 \x{e9} \v \C\C \<a\> \- . (?s). (?U)a+?
    a{2} a{1,} a{1,2}? a{,2} a{ a{01} a{x} a} (?P<n>a)(?P<n>b) (?<1>a)
"""
FAULTY_PATTERNS = r"""
    a)(b a*+ *a (?x)a (?=a) (?<=a)b (a)\1 \u0041 \xg1 [a [b-a] [[:x:]] \p{No_such} \p{L a{2,1}
"""
LETTERS = "aAbBCkKéÉß٣3_-&~,:] \t\n\v\0\xa0ςΣ\u03c3\u212a\u017f\u1e9e\u0378"
WORDS = "école ÉCOLE ПРИВЕТ ecole éÉ ÉÉ aa ab aB Ab a.b a.bb axb <a> a] a{,2} a{ a{01} a{x} a}"


@pytest.mark.parametrize("pattern", RE2_PATTERNS.split())
def test_regex_means_what_it_does_in_re2(pattern):
    check("RegexFullMatch", [texts([*LETTERS, *WORDS.split(), "", "a\nb"])], pattern=pattern)


@pytest.mark.parametrize("pattern", FAULTY_PATTERNS.split())
def test_a_faulty_pattern_is_named(pattern):
    with pytest.raises(opweave.Error, match=re.escape(f"the pattern {json.dumps(pattern)}")):
        run(*single_node("RegexFullMatch", [texts(["ab"])], pattern=pattern))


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

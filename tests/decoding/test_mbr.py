import numpy as np
import tensorflow as tf
from pycocoevalcap.cider.cider import Cider
from sacrebleu import sentence_chrf

from msvdtr_tf.decoding.mbr import ChrfUtility, CiderUtility, mbr_rerank
from msvdtr_tf.scoring.fast_cider import DocumentFrequencies


def rank(sentences, utility, scores=None):
    """Return the places of one input's candidates, in their new order."""
    found = {
        "text": tf.constant([sentences]),
        "score": tf.constant([scores or [0.0] * len(sentences)]),
        "place": tf.range(len(sentences))[None],
    }
    ranked = mbr_rerank(found, utility)
    filled = np.isfinite(ranked["score"])
    assert not any(ranked["text"].numpy()[~filled])
    return ranked["place"].numpy()[filled].tolist()


def random_sentences(random, count):
    words = ["bir", "kedi", "su", "içiyor", "kuş"]
    return [" ".join(random.choice(words, random.integers(1, 9))) for _ in range(count)]


def test_chrf_equals_sacrebleus_for_every_pair():
    sentences = ["Bir adam koşuyor.", "adam adam\u00a0koşuyor", "su", "s", "", "kedi su", "xyz"]
    expected = [[sentence_chrf(one, [other]).score for other in sentences] for one in sentences]
    np.testing.assert_allclose(ChrfUtility()(sentences), expected, atol=1e-9)


def test_the_mean_of_ciders_pairs_is_pycocoevalcaps_score_against_all_references():
    random = np.random.default_rng(0)
    references = {clip: random_sentences(random, 4) for clip in range(8)}
    outputs = {clip: random_sentences(random, 1) for clip in references}
    utility = CiderUtility(DocumentFrequencies.count(references.values()), "tr")
    found = [utility(outputs[clip] + references[clip])[0, 1:].mean() for clip in references]
    np.testing.assert_allclose(found, Cider().compute_score(references, outputs)[1], atol=1e-9)
    assert max(found) > 0.5


def test_the_ranking_is_by_the_total_score_against_all_the_other_candidates():
    random = np.random.default_rng(0)
    sentences = [" ".join(random.choice(["kedi", "su", "içiyor"], n % 3 + 1)) for n in range(20)]
    totals = [
        sum(sentence_chrf(one, [other]).score for other in sentences[:n] + sentences[n + 1 :])
        for n, one in enumerate(sentences)
    ]
    ranked = rank(sentences, ChrfUtility())
    assert sorted(ranked) == sorted(sentences.index(each) for each in set(sentences))
    assert np.all(np.diff([totals[place] for place in ranked]) < 1e-6)


def test_an_empty_slot_of_the_beam_takes_no_part():
    sentences = ["at", "kedi", "kedi", "kedi"]
    for utility in (ChrfUtility(), CiderUtility(DocumentFrequencies(2, {}), "tr")):
        assert rank(sentences, utility) == [1, 0]
        assert rank(sentences, utility, [0.0, 0.0, -np.inf, -np.inf]) == [0, 1]
        assert rank(sentences, utility, [-np.inf] * 4) == []
        assert rank(["", ""], utility) == [0]


def test_with_cider_a_rare_word_in_common_counts_for_more_than_a_usual_one():
    sentences = ["bir kuş", "bir kedi", "bir at", "IŞIK evde", "ışık yolda."]
    alike = CiderUtility(DocumentFrequencies(2, {}), "tr")
    weighed = CiderUtility(DocumentFrequencies(100, {"bir": 99}), "tr")
    assert rank(sentences, alike) == [0, 1, 2, 3, 4]
    assert rank(sentences, weighed) == [3, 4, 0, 1, 2]


def test_a_utility_may_be_a_python_function():
    def prefers_long(sentences):
        return np.array([[len(one)] * len(sentences) for one in sentences])

    assert rank(["at", "köpek", "kuş"], prefers_long) == [1, 2, 0]

import numpy as np
from sacrebleu import sentence_chrf

from msvdtr_tf.decoding.mbr import chrf_utility, cider_utility, mbr_rerank
from msvdtr_tf.scoring.fast_cider import DocumentFrequencies


def test_chrf_equals_sacrebleus_for_every_pair():
    sentences = ["Bir adam koşuyor.", "adam adam koşuyor", "su", "s", "", "kedi su içiyor", "xyz"]
    expected = [[sentence_chrf(one, [other]).score for other in sentences] for one in sentences]
    np.testing.assert_allclose(chrf_utility(sentences), expected, atol=1e-9)


def test_the_ranking_is_by_the_mean_score_against_all_the_other_candidates():
    random = np.random.default_rng(0)
    sentences = [" ".join(random.choice(["kedi", "su", "içiyor"], n % 3 + 1)) for n in range(20)]
    totals = [
        sum(sentence_chrf(one, [other]).score for other in sentences[:n] + sentences[n + 1 :])
        for n, one in enumerate(sentences)
    ]
    ranked = mbr_rerank(sentences, chrf_utility)
    assert sorted(sentences[place] for place in ranked) == sorted(set(sentences))
    assert np.all(np.diff([totals[place] for place in ranked]) < 1e-6)
    assert mbr_rerank([], chrf_utility) == []


def test_with_cider_a_rare_word_in_common_counts_for_more_than_a_usual_one():
    sentences = ["bir kuş", "bir kedi", "bir at", "IŞIK evde", "ışık yolda."]
    alike = cider_utility(DocumentFrequencies(2, {}), "tr")
    weighed = cider_utility(DocumentFrequencies(100, {"bir": 99}), "tr")
    assert mbr_rerank(sentences, alike) == [0, 1, 2, 3, 4]
    assert mbr_rerank(sentences, weighed) == [3, 4, 0, 1, 2]

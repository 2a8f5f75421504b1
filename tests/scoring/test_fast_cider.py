import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from msvdtr_tf.scoring.fast_cider import FastCider


def sentences(random, count, words="bir adam kedi su içiyor koşuyor evde"):
    """Few words, so that n-grams are shared and repeated. Some sentences are empty."""
    return [" ".join(random.choice(words.split(), random.integers(0, 12))) for _ in range(count)]


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_pycocoevalcaps(seed):
    random = np.random.default_rng(seed)
    references = {f"clip{n}": sentences(random, random.integers(1, 6)) for n in range(12)}
    systems = [sentences(random, 12), sentences(random, 12, "bir adam yeni")]
    systems.append([texts[0] for texts in references.values()])
    expected = [
        Cider().compute_score(references, {f"clip{n}": [text] for n, text in enumerate(system)})[1]
        for system in systems
    ]
    found = FastCider(references).score([*references] * 3, [text for s in systems for text in s])
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-9)
    assert found.max() > 1


def test_nothing_to_score_and_unpaired_lists():
    cider = FastCider({"a": ["kedi"], "b": ["adam"]})
    assert cider.score([], []).shape == (0,)
    assert cider.score(["a"], [""]).tolist() == [0]
    with pytest.raises(ValueError, match="2 clips and 1 hypotheses"):
        cider.score(["a", "b"], ["kedi"])

import json

import pytest

from msvdtr_tf import score
from tests.stored.test_architectures import STORED, moved_data, released_answers


@pytest.mark.slow
def test_compare_scores_run_folders_on_their_test_split(cli):
    names = ["lstm-captioner", "s2vt"]
    data = [f"--{flag}={path}" for flag, path in moved_data(names[0]).items()]
    result = cli(
        "compare", *(STORED / name for name in names), *data, "--metrics=rouge_l", "--json"
    )
    assert result.exit_code == 0, result.stderr
    printed = json.loads(result.stdout)
    assert printed["baseline"] == str(STORED / names[0])
    for name, found in zip(names, printed["systems"].values(), strict=True):
        answers = released_answers(name)
        keyed = (
            dict(zip(answers["test_clips"], answers[key], strict=True))
            for key in ("hypotheses", "test_references")
        )
        expected = score(*keyed, metrics=["rouge_l"]).scores["rouge_l"]
        assert found["rouge_l"]["score"] == pytest.approx(expected)

"""Every architecture, exported and then asked in one fresh process that lacks this package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sentencepiece

import msvdtr_tf
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.serving.checks import find_obstacles
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.signatures import save_model
from tests.tiny_models import WIDTH

pytestmark = pytest.mark.slow

# Another environment's Python, to try the exports on the TensorFlow that a server is built from.
PYTHON = os.environ.get("MSVDTR_SERVER_PYTHON", sys.executable)
SOURCES = [
    "Kediler evde uyuyorlar!",
    "İKİ ÇOCUK Ankara’da IŞIKTA gitar çalıyor 😀",
    "",
    "evde " * 5000,
    "Adam\nkoşuyor",
]
CLIPS = [np.random.default_rng(n).normal(size=(n, WIDTH)).astype("f4") for n in (2, 5, 1, 3, 4)]


def text_settings(folder):
    """Each segmentation reads for one architecture and writes for another. The rest use words."""
    corpus = folder / "corpus.txt"
    corpus.write_text("\n".join(SOURCES[:2]), "utf-8")
    sentencepiece.SentencePieceTrainer.train(
        input=corpus,
        model_prefix=folder / "outside",
        model_type="bpe",
        vocab_size=50,
        minloglevel=2,
    )
    return {
        "transformer": {"segmentation": "spm-unigram", "normalize": "cased"},
        "cgru": {"segmentation": "bpe"},
        "initialized-cgru": {"segmentation": "spm-bpe", "tokenizer": str(folder / "outside.model")},
        "attentive-cgru": {"normalize": "none"},
    }


def request(trained, rows):
    inputs = {}
    if trained.config.reads_text:
        inputs["source"] = [SOURCES[row] for row in rows]
    if trained.config.reads_video:
        inputs["features"] = stack_frames([CLIPS[row] for row in rows]).tolist()
    return {"signature_name": "n_best", "inputs": inputs}


@pytest.fixture(scope="module")
def served(make_run, tmp_path_factory):
    first, moved = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("moved")
    texts, jobs, cases = text_settings(first), [], {}
    for name in ARCHITECTURES:
        trained = make_run(first / name, name, texts.get(name))
        save_model(first / "export", trained.generator, None, RequestLimits())
        folder = (first / "export").rename(moved / name)
        requests = [request(trained, rows) for rows in (range(len(SOURCES)), [0], [2], [4, 1])]
        jobs.append({"export": str(folder), "requests": requests})
        decoded = trained.decode(
            SOURCES if trained.config.reads_text else None,
            features=CLIPS if trained.config.reads_video else None,
            n_best=3,
        )
        cases[name] = SimpleNamespace(folder=folder, decoded=decoded, written_in=first)
    shutil.rmtree(first)

    script = Path(__file__).with_name("bare_session.py")
    done = subprocess.run([PYTHON, script], input=json.dumps(jobs), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for case, result in zip(cases.values(), json.loads(done.stdout), strict=True):
        case.alone, case.together = result["alone"], result["together"]
    return cases


@pytest.fixture(params=ARCHITECTURES)
def case(request, served):
    return served[request.param]


def assert_answers(answer, decoded):
    assert answer["count"] == [len(best) for best in decoded]
    for texts, scores, best in zip(answer["text"], answer["score"], decoded, strict=True):
        assert texts[: len(best)] == [each.text for each in best]
        assert scores[: len(best)] == pytest.approx([each.score for each in best], abs=1e-5)


def test_a_moved_export_answers_as_its_deleted_run_did(case):
    assert len({best[0].score for best in case.decoded}) == len(SOURCES)  # the inputs matter
    assert_answers(case.alone[0], case.decoded)


def test_padding_and_neighbours_change_nothing(case):
    for answer, rows in zip(case.alone[1:], ([0], [2], [4, 1]), strict=True):
        assert_answers(answer, [case.decoded[row] for row in rows])


def test_eight_threads_get_the_answers_of_one(case):
    assert len(case.together) == 8
    assert case.together == case.alone * 2


def test_it_holds_nothing_of_python_xla_onednn_or_this_machine(case):
    assert find_obstacles(case.folder) == []
    content = b"".join(path.read_bytes() for path in case.folder.rglob("*") if path.is_file())
    paths = [case.written_in, sys.prefix + "/lib", Path(msvdtr_tf.__file__).parent]
    for text in ("PyFunc", "_Mkl", "XlaLaunch", *paths):
        assert str(text).encode() not in content

"""Follows the manual as a reader would: each page's commands and Python, in turn, in one folder."""

import bz2
import functools
import re
import shlex
import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf import catalog, presets
from msvdtr_tf.corpus import sample
from msvdtr_tf.experiments import planning, reproducing
from msvdtr_tf.experiments.reproducing import order_for
from msvdtr_tf.experiments.worker import train_and_test
from msvdtr_tf.inference import captioner, loading
from msvdtr_tf.video import extraction
from tests.test_manual import FENCED, ROOT
from tests.untrained_runs import make_captioner, make_translator

pytestmark = pytest.mark.slow

README = ROOT / "README.md"
# In the order of the README's table, since a page may use the runs of an earlier one.
LISTED = re.findall(r"\]\((docs/[\w-]+\.md)\) \|", README.read_text("utf-8"))
FIGURES = "docs/results.md"  # needs the real data, or times whole runs
REFERENCE = "docs/api.md"  # its Python blocks are signatures
PAGES = [ROOT / name for name in LISTED if name not in (FIGURES, REFERENCE)]

CANNOT_RUN = {
    r"^python3 -m venv|^\S*pip install|^\S*tox$|pytest ": "installs packages, or runs these tests",
    r"^docker |^curl |serving_client\.py": "needs a model server",
    r"--ray ": "needs a cluster; tests/archive/test_cluster.py starts one",
    r"^export TF_CONFIG": "needs several machines, so the command after it runs alone",
    r"ctranslate2": "needs that extra; tests/serving/test_ctranslate2.py runs the example",
    r"MSVDTR_DATA|wmt18_|multi30k_|msvd_scn_|tatoeba": "needs the real data",
    r"msvdtr-tf serve|import serve": "runs until it is stopped; tests/serving/server runs it",
    r"opus-mt": "downloads a model; tests/inference/test_marian.py uses a tiny one",
    r"^hf upload|hf://": "needs the Hub; tests/serving/test_packing.py has a mock of it",
    r"en-tr-tuned|drafts\.xlsx|drafted\b": "trains or drafts with the real en-tr, which is slow",
    r"decode en-tr --glossary": "needs the real en-tr; tests/inference/test_packaged.py runs it",
    r"report runs/tables/": "needs the 78 runs of the paper's tables",
    r"gru-small|gru-shapes": "needs the example plug-in; tests/examples installs and runs it",
    r"smolvlm2|caption-pretrained|msvd_siglip": "needs published weights or features",
    r"foreign_model\.py": "needs a process of its own for JAX; tests/examples runs it",
}
# What a command asks for, and the less that it gets.
SMALLER = {
    r'(epochs(=|": ))\d+': r"\g<1>1",
    r"--backbone vgg16": "--backbone pixels",
    r"--size 30000": "--size 30000 --at-most",
    r"vocabulary_size=3000": "vocabulary_size=50",
    r"table4 --smoke": "table4 --smoke --only init-*",
    r"smoke=True": "smoke=True, only=['init-*']",
    r"--out runs/tables": "--out runs/tables --dry-run",
}
TINY_MODEL = {
    **dict.fromkeys(["units", "embedding", "width", "feed_forward"], 8),
    **dict.fromkeys(["heads", "decoder_layers"], 1),
    **dict.fromkeys(["dropout", "embedding_dropout", "encoder_dropout", "output_dropout"], 0),
}
TINY_RUN = {
    "source": {"max_length": 1},
    "target": {"max_length": 1},
    "training": {
        "epochs": 1,
        "min_steps": 0,
        "optimizer": "adam",
        "average_decay": 0,
        "xla": False,
    },
    "self_critical": {"samples": 2},
    "search": {"beam": 2, "samples": 3},
}
# Runs that a page takes for granted. Each is a copy of the README's first.
OTHER_RUNS = ("seed-1", "seed-2", "seed-3", "transformer", "lstm")


def steps_of(page):
    """Yield the language and the text of each command, Python example and settings file."""
    for language, block in FENCED.findall(page.read_text("utf-8")):
        if language in ("python", "toml"):
            yield language, block
        elif language == "console":
            yield from (("sh", line[2:]) for line in block.splitlines() if line.startswith("$ "))
        elif language == "sh":
            script = re.sub(r"(?m)(^| )#.*|\\\n", "", block)
            script = re.sub(r"(?s)for (\w+) in (.*?); do\n(.*?)done", unroll, script)
            lines = map(str.strip, re.split(r"&&|&|\n", script))
            yield from (("sh", line) for line in lines if line)


def unroll(loop):
    name, values, body = loop.groups()
    return "".join(body.replace(f"${name}", value) for value in values.split())


def run_pipeline(cli, line):
    line, _, file = line.partition(" > ")
    output = None
    for command in line.split(" | "):
        program, *words = shlex.split(command)
        if program == "echo":
            output = " ".join(words) + "\n"
            continue
        assert Path(program).name == "msvdtr-tf", (
            "Teach this test the program, or list it in CANNOT_RUN."
        )
        result = cli(*words, stdin=output)
        assert result.exit_code == 0, result.stderr
        output = result.stdout
    if file:
        Path(file).write_text(output, "utf-8")


def follow(cli, page):
    for language, text in steps_of(page):
        if any(re.search(pattern, text) for pattern in CANNOT_RUN):
            continue
        for pattern, smaller in SMALLER.items():
            text = re.sub(pattern, smaller, text)
        # On one batch, tracing would take most of the time. An export has to trace.
        tf.config.run_functions_eagerly("msvdtr-tf export" not in text)
        try:
            if language == "sh":
                run_pipeline(cli, text)
            elif language == "python":
                exec(text, {})
            elif named := re.match(r"# (\S+\.toml)\n", text):
                Path(named[1]).write_text(text, "utf-8")
        except Exception as error:
            error.add_note(f"In {page.name}:\n{text}")
            raise
        finally:
            tf.config.run_functions_eagerly(False)


def write_rows(name, rows, delimiter="\t"):
    Path(name).write_text("".join(delimiter.join(row) + "\n" for row in rows), "utf-8")


def read_rows(path):
    return [line.split("\t") for line in path.read_text("utf-8").splitlines()[1:]]


def give_the_files(made):
    """Write what the manual takes the reader to have."""
    rows = [row for path in sorted(made.data.iterdir()) for row in read_rows(path)]
    tests = read_rows(made.data / "test.tsv")
    for name in ("captions", "more"):
        shutil.copytree(made.data, name)
    for name in ("clips", "more/clips"):
        shutil.copytree(made.videos, name)
    for name in ("more_clips", "test_clips"):
        shutil.copytree(made.videos, name, ignore=shutil.ignore_patterns("train*", "val*"))
    for name in ("holiday.mp4", "talk.mp4"):
        shutil.copy(made.videos / "val_001.mp4", name)
    random = np.random.default_rng(0)
    np.savez("resnet50.npz", **{clip: random.normal(size=(2, 5)) for clip, _, _ in rows})

    write_rows("captions.csv", [("Video", "English", "Türkçe"), *rows], ";")
    write_rows("pairs.tsv", [("en", "tr"), *(row[1:] for row in rows)])
    shutil.copy(made.data / "test.tsv", "test.tsv")
    for name in ("lstm.tsv", "transformer.tsv"):
        write_rows(name, {clip: turkish for clip, _, turkish in tests}.items())
    for name in ("output.de", "a.de", "b.de", "text.txt", "multimodal.txt", "references.txt"):
        write_rows(name, [row[2:] for row in tests])
    write_rows("clips.txt", [row[:1] for row in tests])

    article = "\n\n".join(turkish for _, _, turkish in rows)
    page = f"<page><ns>0</ns><revision><text>{article}</text></revision></page>"
    dump = bz2.compress(f"<mediawiki>{page}</mediawiki>".encode())
    Path("trwiki-latest-pages-articles.xml.bz2").write_bytes(dump)

    # `data download` fetches no archive that is in its folder.
    shutil.make_archive("data/msvd-turkish/en_tr.lc.nopunc.tsv", "zip", made.data)
    shutil.make_archive("data/msvd-turkish/YouTubeClips", "tar", made.videos)


def shrunk(preset):
    model = {key: value for key, value in TINY_MODEL.items() if key in preset["model"]}
    return presets.overlay(preset, {**TINY_RUN, "model": model})


def once_for_each_file(load):
    loaded = {}

    def load_once(path, *arguments):
        if (content := path.read_bytes()) not in loaded:
            loaded[content] = load(path, *arguments)
        return loaded[content]

    return load_once


@pytest.fixture
def tiny_and_offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MSVDTR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")  # no Java, which takes seconds to start for each METEOR
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"asked for {host}")
    )
    monkeypatch.setattr(sample, "TRAINING_CLIPS", 6)
    monkeypatch.setattr(sample, "HELD_OUT_CLIPS", 2)
    monkeypatch.setattr(extraction, "DEFAULT_BACKBONE", "pixels")
    monkeypatch.setattr(reproducing, "launch", lambda job: train_and_test(order_for(job)))
    monkeypatch.setitem(planning.SMOKE, "target.max_length", 1)
    monkeypatch.setattr(extraction, "load_backbone", functools.cache(extraction.load_backbone))
    monkeypatch.setattr(loading, "load_model", once_for_each_file(loading.load_model))
    expand = presets._expand_preset
    monkeypatch.setattr(presets, "_expand_preset", lambda name: shrunk(expand(name)))


@pytest.fixture
def tiny_default_models(tmp_path, monkeypatch):
    """Let `caption` use untrained runs in place of its pretrained models."""
    tiny = {
        catalog.DEFAULT_CAPTIONER: make_captioner(tmp_path / "default-captioner", "en").run.path,
        catalog.DEFAULT_TRANSLATOR: make_translator(tmp_path / "default-translator").run.path,
    }
    monkeypatch.setattr(
        captioner, "load", lambda name, *settings: loading.load(tiny.get(name, name), *settings)
    )


@pytest.mark.filterwarnings("ignore:Even though the `tf.config.experimental_run_functions_eagerly`")
def test_the_manual_can_be_followed(cli, tiny_and_offline, tiny_default_models):
    give_the_files(sample.make_sample())
    follow(cli, README)
    for name in OTHER_RUNS:
        shutil.copytree("runs/caption-1", f"runs/{name}")
    for page in PAGES:
        follow(cli, page)

    made = ["corpus/train.tsv", "outputs/hypotheses.tsv", "runs/tables/table4.md", "report.html"]
    made += ["saved_models/translate-1/1/saved_model.pb", "talk.tr.vtt", "translator.keras"]
    made += ["subtitles/test_001.tr.srt"]
    assert [name for name in made if not Path(name).is_file()] == []


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("sh\nmsvdtr-tf presets && msvdtr-tf data stats gone.csv", "no file or folder gone.csv"),
        ("console\n$ echo a | msvdtr-tf score --hyp -", "Missing option '--ref'"),
        ("sh\nwget address", "CANNOT_RUN"),
        ("python\nfrom msvdtr_tf import gone", "cannot import name 'gone'"),
    ],
)
def test_a_stale_page_is_named(cli, tiny_and_offline, block, error):
    Path("stale.md").write_text(f"```{block}\n```\n")
    with pytest.raises(Exception, match=rf"(?s){error}.*In stale\.md"):
        follow(cli, Path("stale.md"))


def test_each_exception_is_still_needed():
    texts = [text for page in (README, *PAGES) for _, text in steps_of(page)]
    patterns = [*CANNOT_RUN, *SMALLER]
    assert [each for each in patterns if not any(re.search(each, text) for text in texts)] == []

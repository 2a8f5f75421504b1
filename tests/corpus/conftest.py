import logging

import pytest

from msvdtr_tf.corpus import Corpus, ReadOptions, Row, Span, Translation, Translator, read_corpus


@pytest.fixture(autouse=True)
def notes_are_captured(caplog):
    caplog.set_level(logging.INFO, logger="msvdtr_tf")


@pytest.fixture
def write(tmp_path):
    """Write files by name into a folder. Return the file if it is alone, or else the folder."""

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / "data" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path if len(files) == 1 else tmp_path / "data"

    return write_files


@pytest.fixture
def read(write):
    """Write files and read them as a corpus, holding nothing out unless asked."""

    def read_files(files, **options):
        return read_corpus(write(files), ReadOptions(**{"held_out": 0, **options}))

    return read_files


@pytest.fixture(scope="session")
def flat():
    """A corpus as a list of (clip, texts)."""
    return lambda corpus: [(row.clip, dict(row.texts)) for row in corpus.rows()]


DRAFTS = {
    "a man is playing the guitar": Translation("bir adam gitar çalıyor", -0.1),
    "a woman is slicing an onion": Translation("bir kadın soğan dilim", -1.5),
    "=SUM(cats) is what he types": Translation("=1+1 yazıyor klavyede", -0.2),
    "the dog is running fast": Translation("köpek köpek köpek koşuyor", -0.1),
}
GUITAR, ONION, FORMULA, DOG = DRAFTS


@pytest.fixture
def corpus():
    train = [("-a_b_5_15", GUITAR), ("007", ONION), ("007", "ein Hund läuft über die Wiese")]
    train += [("007", FORMULA), ("talk_1_2.5", "see www.example.com"), ("talk_1_2.5", DOG)]
    splits = {"train": train, "val": [("vid7", GUITAR)]}
    return Corpus(
        {split: [Row(clip, {"en": text}) for clip, text in rows] for split, rows in splits.items()},
        ("en",),
        {"talk_1_2.5": Span("talk", 1, 2.5)},
        {"vid7": "x_1_2", "x_1_2": "vid7"},
    )


@pytest.fixture
def translator():
    return Translator("a list", "en", "tr", lambda batch: [DRAFTS[text] for text in batch])

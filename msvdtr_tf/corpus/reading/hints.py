"""What a caption file's path says about its split and its language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from msvdtr_tf.corpus.filenames import TABLE_ENDINGS
from msvdtr_tf.language.codes import fold, language_code

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trn", "trainval", "restval", "egitim"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dogrulama"), "val"),
    **dict.fromkeys(("dev", "devel", "development", "newsdev"), "val"),
    **dict.fromkeys(("test", "testing", "tst", "newstest"), "test"),
}
_SIDES = {"src": "source", "source": "source", "tgt": "target", "trg": "target", "target": "target"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


@dataclass(frozen=True)
class Hints:
    """`family` is the name without its language: files that share it are parallel.

    `is_sentences` marks a name such as train.en, which promises sentences and no header.
    """

    split: str | None
    language: str | None
    family: tuple[str, ...]
    is_sentences: bool = False


@lru_cache(maxsize=64)
def split_named(name: str) -> str | None:
    return _SPLIT_NAMES.get(fold(name.strip()).rstrip("0123456789_"))


def words_of(name: str) -> list[str]:
    """Cut a name at signs, digits and capitals: videoID and video_id give the same words."""
    words = []
    for run in re.findall(r"[^\W_]+", name):
        words += _WORD.findall(run) if run.isascii() else [run]
    return [fold(word) for word in words]


def hints_from(path: PurePosixPath, asked: Sequence[str]) -> Hints:
    """Read the file's own name first, and then its folders'. `asked` are the user's languages."""

    def language(word: str) -> str | None:
        own = next((name for name in asked if fold(name) == word), None)
        return language_code(word) or own or _SIDES.get(word)

    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    is_sentences = language(fold(path.suffix[1:])) is not None
    if path.suffix.lower() in TABLE_ENDINGS:
        path = path.with_suffix("")
    names = [words_of(part) for part in reversed(path.parts)]
    splits = [_SPLIT_NAMES[word] for words in names for word in words if word in _SPLIT_NAMES]
    # In train.en-tr.en the ending decides; en_tr.train.tsv names no one language.
    found = [{language(fold(path.suffix[1:]))}, *({*map(language, words)} for words in names)]
    languages = next((named - {None} for named in found if named - {None}), set())
    family = tuple(word for words in names for word in words if not language(word))
    return Hints(
        splits[0] if splits else None,
        languages.pop() if len(languages) == 1 else None,
        family,
        is_sentences,
    )

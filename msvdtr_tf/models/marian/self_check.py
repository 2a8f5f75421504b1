"""Tries an English-Turkish model on known sentences, since a misread weight raises no error."""

import logging
from contextlib import suppress
from pathlib import Path

from msvdtr_tf.decoding import Predictor, TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold
from msvdtr_tf.progress import hidden_progress
from msvdtr_tf.storage.atomic import cache_folder, write_text
from msvdtr_tf.storage.pretrained import sha256_of

logger = logging.getLogger(__name__)

# Each sentence, with the stems that any right translation has.
_KNOWN = {
    "A dog is running.": "köpe koş",
    "The woman is drinking water.": "kadın su iç",
    "Two children are playing in the garden.": "iki çocuk bahçe oyn",
    "My father bought a red car.": "baba kırmızı araba al",
    "It is very cold today.": "bugün soğuk",
}
_MOST_WRONG = 1  # a good model may choose another word
_MOST_WORDS = 10


def check_once(name: str, generator: TextGenerator, weights: Path) -> None:
    """Refuse a model that gets the known sentences wrong. Weights that pass are not tried again."""
    note = cache_folder() / "checked" / sha256_of(weights)
    if note.exists():
        return
    logger.info("Trying %s on %d known sentences. This happens once.", name, len(_KNOWN))
    with hidden_progress():
        found = Predictor(generator).decode(list(_KNOWN), None)
    texts = {source: best.text for source, (best,) in zip(_KNOWN, found, strict=True)}
    wrong = [source for source, text in texts.items() if not _is_right(text, _KNOWN[source])]
    if len(wrong) > _MOST_WRONG:
        raise UserError(
            f"{name} is not used, because it translates {len(wrong)} of {len(_KNOWN)} known "
            f"sentences wrongly: {wrong[0]!r} became {texts[wrong[0]][:80]!r}. Delete "
            f"{weights.resolve()} and get it again. If that does not help, please report this."
        )
    with suppress(UserError):  # without a cache to write to, it is tried each time
        write_text(note, name)


def _is_right(translation: str, stems: str) -> bool:
    words = fold(translation).split()
    has_all = all(any(word.startswith(stem) for word in words) for stem in fold(stems).split())
    return has_all and len(words) <= _MOST_WORDS

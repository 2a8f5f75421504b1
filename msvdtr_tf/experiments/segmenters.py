"""The segmenters that a grid learns once and shares between its cells."""

import logging
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf.config import TextSettings
from msvdtr_tf.corpus import Corpus
from msvdtr_tf.storage.atomic import atomic_folder, writing
from msvdtr_tf.storage.locks import claim
from msvdtr_tf.text import learn_tokenizer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedSegmenter:
    """Learned on `outside`, or on the training split if that is None."""

    folder: Path
    settings: TextSettings
    outside: Path | None

    def learn(self, corpus: Corpus) -> None:
        """Fill the folder, unless this or another process has done so."""
        with claim(self.folder):
            if self.folder.exists():
                return
            logger.info("Learning %s on %s.", self.folder, self.outside or "the training split")
            partial = self.folder.with_name(f".partial-{self.folder.name}")
            rows = [] if self.outside else corpus.splits["train"]
            with writing(self.folder), atomic_folder(self.folder, partial):
                learned = learn_tokenizer(
                    [self.outside] if self.outside else [],
                    partial,
                    self.settings,
                    sentences=(row.texts.get(self.settings.language or "", "") for row in rows),
                    at_most=True,
                )
        if learned.vocabulary_size != (asked := self.settings.vocabulary_size):
            logger.warning("The text gives only %d of %d pieces.", learned.vocabulary_size, asked)

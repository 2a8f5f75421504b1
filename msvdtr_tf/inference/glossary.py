"""Gives a translator a user's glossary."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from msvdtr_tf.catalog import DEFAULT_TRANSLATOR
from msvdtr_tf.corpus.glossary import read_glossary
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.language.glossary import Glossary
from msvdtr_tf.language.lexicon import VERB
from msvdtr_tf.models.packaged import WEIGHTS_FOLDER
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text.loading import read_lexicon

GlossarySource = str | Path | Mapping[str, str]


def add_glossary(generator: TextGenerator, glossary: GlossarySource, name: Path) -> TextGenerator:
    """Return a generator that uses the glossary. `name` is what an error calls the model."""
    config = generator.config
    if not config.reads_text:
        raise UserError(f"A glossary is for a translator, and {name} is a captioner.")
    if "caption" in (config.source.normalize, config.target.normalize):
        raise UserError(
            f"{name} was trained without capitals and punctuation, so it cannot carry the terms "
            "of a glossary over. Use en-tr, an OPUS-MT model, or a run fine-tuned from one."
        )
    source, target = config.source.language or "", config.target.language or ""
    if not isinstance(glossary, Mapping):
        glossary = read_glossary(Path(glossary), source, target)
    # Whatever the translator is, the lexicon of en-tr tells the kind of an English word.
    english = RunFolder(WEIGHTS_FOLDER / DEFAULT_TRANSLATOR).tokenizer("source")
    lexicon = read_lexicon(english) if base_language(source) == "en" else ()
    protected = generator.with_search({"protect": True})
    protected = replace(protected, glossary=Glossary.of(glossary, lexicon))
    verbs = [entry.source for entry in protected.glossary.terms if entry.kind == VERB]
    if verbs and not generator.tokenizers["source"].vocabulary.lexicon:
        raise UserError(
            f"Only en-tr can inflect a verb of a glossary. Remove the row for {verbs[0]!r}, or "
            "give whole sentences that use it."
        )
    return protected

"""The languages of a captioner that writes several."""

from dataclasses import replace

from msvdtr_tf.config import Config, TextSettings
from msvdtr_tf.corpus import Corpus
from msvdtr_tf.corpus.languages import DEFAULT_TARGET
from msvdtr_tf.corpus.splits import Splitter
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.workflows.sources import Sources


def led_by(config: Config, language: str) -> Config | None:
    """Make one of a run's target languages its main one. Return None for any other language."""
    known = config.target.languages
    for main in known:
        if canonical(main) == canonical(language):
            also = tuple(name for name in known if name != main) or None
            target = config.target.model_copy(update={"language": main, "also": also})
            return config.model_copy(update={"target": target})
    return None


def spelled_as(stored: Config, config: Config) -> Config:
    """Give `config` the run's own names for its languages, where it means the same ones."""
    sides = {}
    for name in ("source", "target"):
        old, new = getattr(stored, name), getattr(config, name)
        meant = dict.fromkeys(map(canonical, new.languages))
        if list(meant) == list(map(canonical, old.languages)):
            sides[name] = new.model_copy(update={"language": old.language, "also": old.also})
    return config.model_copy(update=sides)


def read_for(target: TextSettings, sources: Sources, splitter: Splitter | None = None) -> Corpus:
    """Read the corpus. A captioner has no source, so a column for one is a further language."""
    if target.also:
        main = sources.read_options.target or target.language or DEFAULT_TARGET
        further = next((name for name in target.also if name != main), None)
        options = replace(sources.read_options, source=further, target=main)
        sources = replace(sources, read_options=options)
    return sources.read_corpus(target.also or (), splitter)


def choose_also(corpus: Corpus, main: str, asked: tuple[str, ...]) -> tuple[str, ...]:
    """Return the corpus's names for the further languages, each once."""
    also = [name if name in corpus.languages else canonical(name) for name in asked]
    for name in also:
        if name == main:
            raise UserError(f"--also and --target are both {main}. Name two languages.")
        if name not in corpus.languages:
            raise UserError(
                f"--also is {name}, and the data has text only in {', '.join(corpus.languages)}. "
                f"Name another language, or learn {main} alone with --set 'target.also=[]'."
            )
    return tuple(dict.fromkeys(also))

"""Keeps a run's training rows out of its test rows when it is evaluated, resumed or fine-tuned."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_tf.config import Config
from msvdtr_tf.corpus import Corpus, ReadOptions, choose_languages, keep_clips
from msvdtr_tf.corpus.model import SPLIT_OPTIONS, given_options
from msvdtr_tf.corpus.reading.reader import without_notes
from msvdtr_tf.corpus.split_record import Places, RowKeys, SplitRecord, split_of
from msvdtr_tf.corpus.splits import UNSPLIT, Splitter, draw_splits, draw_validation, with_splits
from msvdtr_tf.datasets.sources import Sources, read_for, text_fingerprint
from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.run import RunFolder

logger = logging.getLogger(__name__)


def row_keys(corpus: Corpus, config: Config, options: ReadOptions) -> RowKeys:
    """Return the keys by which a model with these settings recognises the corpus's rows."""
    if not config.reads_text:
        return RowKeys(corpus, True, None, config.target.language or "")
    source, target = options.source or config.source.language, options.target
    columns = choose_languages(corpus, source, target or config.target.language, True)
    return RowKeys(corpus, config.reads_video, *columns)


def run_sources(manifest: Mapping[str, Any], config: Config, given: Sources) -> Sources:
    """Return a run's stored sources, overridden by whatever `given` sets.

    The run's own data keeps its read options even if it has moved. Other data may have another
    layout, so it inherits only the held-out fraction and the split seed.
    """
    own = _own_sources(manifest)
    if not _inherits_layout(manifest, config, given):
        own = replace(own, read_options=_split_options(own.read_options))
    elif config.target.also:  # its `source` may be the language that is now the target
        own = replace(own, read_options=replace(own.read_options, source=None))
    return own.updated(given)


def fine_tuning_sources(parent: RunFolder, config: Config, given: Sources) -> Sources:
    """Give a new run its parent's split options, and all read options if the data is the same."""
    manifest, before = parent.read_manifest(), parent.read_config()
    options, asked = _own_sources(manifest).read_options, given_options(given.read_options)
    if not given.data or not _inherits_layout(manifest, before, given):
        options = _split_options(options)
    old, new = ((each.source.language, each.target.languages) for each in (before, config))
    if old != new or asked.keys() & {"source", "target"}:
        options = replace(options, source=None, target=None)
    if not options.held_out:  # the parent's data had its splits, and this data may not
        options = replace(options, held_out=ReadOptions().held_out)
    return replace(given, read_options=replace(options, **asked))


def asks_for_other_splits(manifest: Mapping[str, Any], given: ReadOptions) -> bool:
    """Tell whether the user set a held-out fraction or split seed that differs from the run's."""
    own, asked = manifest["sources"]["read_options"], given_options(given)
    return any(asked.get(name, own[name]) != own[name] for name in SPLIT_OPTIONS)


def has_legacy_splits(manifest: Mapping[str, Any]) -> bool:
    """Tell whether a run was split by the rule of format 1."""
    return bool(manifest.get("splits", {}).get("rule", 1) == 1)


def keeps_legacy_splits(manifest: Mapping[str, Any], config: Config, given: Sources) -> bool:
    """Tell whether a run was split by the rule of format 1, and `given` is still its data."""
    own = _own_sources(manifest)
    return own.legacy_splits and bool(_as_trained(manifest, config, _moved(own, given)))


def load_record(run: RunFolder, given: Sources, children: Sequence[Path] = ()) -> SplitRecord:
    """Return the record of which split each of a run's rows was in.

    Runs of format 1 stored no record. Theirs is rebuilt from their data, if that is unchanged.

    Args:
        run: The run.
        given: Where the data may be, if it has moved since training.
        children: The fine-tuned runs already visited on the way to this one, to detect cycles.
    """
    if stored := run.read_splits():
        return SplitRecord.from_dict(stored)
    manifest, config = run.read_manifest(), run.read_config()
    if "fingerprints" not in manifest:  # the model was not trained by fit
        return SplitRecord()
    parent = None
    if path := manifest.get("init_from"):
        folder, chain = RunFolder(Path(path)), [*children, run.path.resolve()]
        is_there = folder.is_set_up and folder.path not in chain
        parent = load_record(folder, given, chain) if is_there else SplitRecord(is_complete=False)
    own = _own_sources(manifest)
    for sources in dict.fromkeys([own, _moved(own, given)]):
        if corpus := _as_trained(manifest, config, sources):
            return SplitRecord.of(row_keys(corpus, config, own.read_options), parent)
    return SplitRecord({}, parent.known() if parent else {}, is_complete=False)


def warn_if_incomplete(run: RunFolder, record: SplitRecord) -> None:
    """Warn if some of a run's training rows are not known."""
    if not record.is_complete:
        logger.warning(
            "Cannot tell which rows %s trained on, so val and test scores may be too high. It, or "
            "a run that it was fine-tuned from, has format 1 and no record of its splits, and "
            "that run's data is gone or no longer matches its stored fingerprints.",
            run.path,
        )


def recorded_splits(places: Places, config: Config, new_rows: str | None) -> Splitter:
    """Return a splitter that follows a record wherever the data does not name a split.

    Args:
        places: The record.
        config: The run's settings.
        new_rows: The split for rows of unsplit data that the record lacks. None leaves them out.
    """

    def split(corpus: Corpus, options: ReadOptions) -> Corpus:
        keys = row_keys(corpus, config, options)
        if UNSPLIT not in corpus.splits:
            return draw_validation(_with_recorded_val(corpus, keys, places), options)
        rows = [row for row in corpus.rows() if keys.identity(row)] or list(corpus.rows())
        found = [(row, split_of(row, keys, places) or new_rows) for row in rows]
        placed = [(row, name) for row, name in found if name]
        if not placed:
            raise UserError(
                "The run's data now has none of the rows that the run recorded. Restore it, or "
                "copy it to another path and give that as `data`."
            )
        if len(placed) < len(rows):
            logger.warning(
                "The data has changed since training. The run's recorded splits are used, and %s "
                "rows that they lack are left out.",
                f"{len(rows) - len(placed):,}",
            )
        return with_splits(corpus, placed)

    return split


def unseen_rows(places: Places, config: Config) -> Splitter:
    """Return a splitter that tests on all rows of unsplit data, but for those that a run used."""

    def split(corpus: Corpus, options: ReadOptions) -> Corpus:
        placed = recorded_splits(places, config, "test")(corpus, options)
        if UNSPLIT not in corpus.splits:
            return placed
        used = sum(len(placed.splits.get(name, ())) for name in ("train", "val"))
        if "test" not in placed.splits:
            raise UserError(
                "The run trained or validated on every row of the data. To score the rows anyway, "
                "or if they only share their ids with the run's, put test in the file's name."
            )
        logger.log(
            logging.WARNING if used else logging.INFO,
            "The data has no splits, so all of it is scored, except %s rows that the run trained "
            "or validated on.",
            f"{used:,}",
        )
        return placed

    return split


def training_splits(config: Config, inherited: Places) -> Splitter:
    """Return a new run's splitter. Rows that its parent run used stay in the same split."""

    def split(corpus: Corpus, options: ReadOptions) -> Corpus:
        keys = row_keys(corpus, config, options)
        if keys.source and keys.source != options.target:  # it may come from the settings
            options = replace(options, source=keys.source)
        drawn = draw_splits(corpus, options)
        known = {id(row): split_of(row, keys, inherited) for row in corpus.rows() if inherited}
        if "val" in corpus.splits or not any(known.values()):
            return drawn
        logger.info("Rows that the parent run used stay in the same splits.")
        names = {id(row): name for name, rows in drawn.splits.items() for row in rows}
        is_unsplit = UNSPLIT in corpus.splits
        for row in corpus.splits.get(UNSPLIT if is_unsplit else "train", ()):
            if (name := known[id(row)]) and (is_unsplit or name != "test"):
                names[id(row)] = name
        kept = with_splits(corpus, ((row, names[id(row)]) for row in corpus.rows()))
        return draw_validation(kept, options) if "train" in kept.splits else drawn

    return split


def warn_of_trained_rows(keys: RowKeys, split: str, places: Places, who: str) -> None:
    """Warn if rows of a split have a clip or a source sentence that `who` trained on."""
    rows = keys.corpus.splits.get(split, ())
    count = sum(any(places.get(key) == "train" for key in keys.inputs(row)) for row in rows)
    if count:
        inputs = ["clip"] * keys.reads_video + ["source sentence"] * bool(keys.source)
        logger.warning(
            "%s of the %s %s rows have a %s that %s trained on, which inflates scores.",
            *(f"{count:,}", f"{len(rows):,}", split, " or ".join(inputs), who),
        )


def _with_recorded_val(corpus: Corpus, keys: RowKeys, places: Places) -> Corpus:
    """Take the recorded val rows out of train, for data that has no val split."""
    if "val" in corpus.splits:
        return corpus
    placed = (
        (row, "val" if name == "train" and split_of(row, keys, places) == "val" else name)
        for name, rows in corpus.splits.items()
        for row in rows
    )
    return with_splits(corpus, placed)


def _own_sources(manifest: Mapping[str, Any]) -> Sources:
    legacy = has_legacy_splits(manifest)
    return replace(Sources.from_dict(manifest["sources"]), legacy_splits=legacy)


def _inherits_layout(manifest: Mapping[str, Any], config: Config, given: Sources) -> bool:
    """Tell whether `given` is to be read with the run's columns, encoding and the like."""
    own = _own_sources(manifest)
    if own.has_data_of(given) or own.read_options == _split_options(own.read_options):
        return True
    old, new = Path(own.data or ""), Path(given.data or "")
    if old.name == new.name and not old.exists():
        return True
    return bool(_as_trained(manifest, config, _moved(own, given)))


def _moved(own: Sources, given: Sources) -> Sources:
    return own.updated(replace(given, read_options=ReadOptions()))


def _split_options(options: ReadOptions) -> ReadOptions:
    return ReadOptions(held_out=options.held_out, split_seed=options.split_seed)


def _as_trained(manifest: Mapping[str, Any], config: Config, sources: Sources) -> Corpus | None:
    """Read and split the data, and return it if its text has the run's fingerprints."""
    if not (stored := manifest.get("fingerprints")):
        return None

    def matches(corpus: Corpus) -> bool:
        return all(
            text_fingerprint(corpus, name, config) == stored[name]["text"] for name in stored
        )

    splitter = None if sources.legacy_splits else training_splits(config, {})
    with without_notes(), suppress(UserError):
        corpus = read_for(config.target, sources, splitter)
        if matches(corpus):
            return corpus
        # Training left out the rows whose clip was missing.
        if config.reads_video and matches(keep_clips(corpus, sources.available_clips(corpus))):
            return corpus
    return None

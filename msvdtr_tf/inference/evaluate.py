"""Generates a model's outputs for one split of a corpus, ready to be scored or saved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msvdtr_tf.config import Config
from msvdtr_tf.corpus import Corpus, ReadOptions
from msvdtr_tf.corpus.filenames import MEDIA_ENDINGS
from msvdtr_tf.corpus.reading.files import corpus_files
from msvdtr_tf.corpus.split_record import SplitRecord, merge_places
from msvdtr_tf.corpus.splits import Splitter
from msvdtr_tf.datasets import run_splits
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.datasets.sources import (
    PathLike,
    Sources,
    load_examples,
    load_with_clips,
    read_for,
    with_languages,
)
from msvdtr_tf.decoding import Predictor
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.sentences import best_texts
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.language.codes import canonical, language_code
from msvdtr_tf.presets import changed
from msvdtr_tf.scoring import Scores, score
from msvdtr_tf.scoring.bootstrap import RESAMPLES
from msvdtr_tf.storage.atomic import write_text

_RUN_FILES = ("manifest.json", "config.toml", "history.jsonl", "splits.json", "ngrams.json")


@dataclass(frozen=True)
class Outputs:
    """The result of `evaluate`: one output for each clip of a captioner, or row of a translator.

    Attributes:
        hypotheses: The model's sentences.
        references: The correct sentences for each one, normalised as the model's targets were.
        sources: The source sentences, or None for a captioner.
        clips: The clip id of each output, or None if the rows have no clips.
        language: The language of the outputs.
        normalization: The name of the normalisation that the model was trained with.
    """

    hypotheses: list[str]
    references: list[list[str]]
    sources: list[str] | None
    clips: list[str] | None
    language: str
    normalization: str

    def score(
        self,
        metrics: Sequence[str] | None = None,
        tokenize: str | None = None,
        stock_meteor: bool = False,
        resamples: int = RESAMPLES,
    ) -> Scores:
        """Score captions as coco-caption does, and translations as sacrebleu does.

        Args:
            metrics: As for `msvdtr_tf.score`.
            tokenize: As for `msvdtr_tf.score`.
            stock_meteor: As for `msvdtr_tf.score`.
            resamples: How many test sets to draw for the intervals, by clip. 0 gives no intervals.

        Returns:
            The overall scores with their 95% intervals and signatures, and each item's scores.
        """
        if self.sources is not None:
            return score(
                self.hypotheses,
                self.references,
                language=self.language,
                metrics=metrics,
                tokenize=tokenize,
                stock_meteor=stock_meteor,
                resamples=resamples,
                groups=self.clips,
            )
        return score(
            dict(zip(self.clips or (), self.hypotheses, strict=True)),
            dict(zip(self.clips or (), self.references, strict=True)),
            language=self.language,
            metrics=metrics,
            tokenize=tokenize,
            normalization=self.normalization,
            stock_meteor=stock_meteor,
            resamples=resamples,
        )


def evaluate(
    trained: TrainedModel,
    split: str = "test",
    data: PathLike | None = None,
    *,
    videos: PathLike | None = None,
    features: PathLike | None = None,
    read_options: ReadOptions | None = None,
    beam: int | None = None,
    incongruent: bool = False,
) -> Outputs:
    """Generate a model's outputs for one split of a corpus.

    The run's own data keeps the splits that it had in training. Other `data` without splits is used
    whole, except for rows that the run trained or validated on. A warning is logged if any row that
    the run trained on is scored.

    Args:
        trained: A model from `fit` or `load`.
        split: `train`, `val` or `test`.
        data: A corpus. The default is the one that the run was trained on.
        videos: A folder of the corpus's clips. The default is the run's.
        features: Precomputed features, instead of `videos`. The default is the run's.
        read_options: How to read the corpus. For a captioner of several languages, its `target`
            chooses the language to write.
        beam: Use beam search of this width instead of the run's own search.
        incongruent: Whether to pair each input with the wrong clip. A model that scores just as
            well then does not use the video.

    Returns:
        The outputs and their references. Call `score()` on the result for the metrics.

    Raises:
        UserError: If the data or the clips cannot be read, the split does not exist, or the
            features or the language do not suit the model.
    """
    given = Sources(data, videos, features, read_options or ReadOptions())
    trained = in_asked_language(trained, given.read_options)
    predictor = trained.predictor(beam)  # a beam past its limit is refused before any extraction
    if trained.config.check.enabled and not sources_of(trained, given).features:
        outputs = _check_videos(trained, split, given, beam, incongruent)
    else:
        examples = read_split(trained, split, given)
        outputs = decode_examples(
            predictor, _with_other_clips(examples) if incongruent else examples
        )
    if trained.run.is_pretrained and not trained.config.reads_text:
        # It has not learned how this corpus uses capitals and punctuation, so those do not count.
        return replace(outputs, normalization="caption")
    return outputs


def _check_videos(
    trained: TrainedModel, split: str, given: Sources, beam: int | None, incongruent: bool
) -> Outputs:
    """Caption a split's files as `decode` does. The check needs their frames, not features."""
    corpus, sources, config = _read_corpus(trained, split, given)
    examples, clips = load_with_clips(corpus, split, sources, config)
    target = trained.config.target
    by_clip = examples.captions_by_clip(target)
    shown = _other_clips(list(by_clip)) if incongruent else list(by_clip)
    texts = best_texts(trained.decode(videos=[clips[clip] for clip in shown], beam=beam))
    references, language = list(by_clip.values()), target.language or ""
    return Outputs(texts, references, None, list(by_clip), language, target.normalize)


def in_asked_language(trained: TrainedModel, options: ReadOptions) -> TrainedModel:
    """Switch a multilingual captioner to `options.target`. Other models are left as they are."""
    if trained.config.target.also and options.target:
        return trained.in_language(options.target)
    return trained


def sources_of(trained: TrainedModel, given: Sources) -> Sources:
    """Return the run's stored sources, overridden by whatever `given` sets."""
    return run_splits.run_sources(trained.run.read_manifest(), trained.run.read_config(), given)


def input_files(trained: TrainedModel, given: Sources) -> Iterator[PathLike | None]:
    """Yield the files and folders that an evaluation reads, which no output may replace."""
    for run in trained.runs:
        yield from (run.path / name for name in _RUN_FILES)
        yield from (run.best_model, run.checkpoints, *map(run.tokenizer, ("source", "target")))
    sources = sources_of(trained, given)
    yield from (sources.features, sources.read_options.id_map)
    if sources.data:
        yield from corpus_files(Path(sources.data))
    if sources.videos:
        files = Path(sources.videos).rglob("*")
        yield from (file for file in files if file.suffix.lower() in MEDIA_ENDINGS)


def read_split(trained: TrainedModel, split: str, given: Sources) -> Examples:
    corpus, sources, config = _read_corpus(trained, split, given)
    (examples,) = load_examples(corpus, [split], sources, config, trained.needs)
    return examples


def _read_corpus(
    trained: TrainedModel, split: str, given: Sources
) -> tuple[Corpus, Sources, Config]:
    _require_own_language(trained, given.read_options.target)
    sources, target = sources_of(trained, given), trained.config.target
    if not trained.run.has_own_data and not sources.data:
        raise UserError(f"{trained.run.path} has no data of its own. Name a corpus with `data`.")
    if sources.data and not given.data and not Path(sources.data).exists():
        raise UserError(f"The run's data is no longer at {sources.data}. Name it with `data`.")
    records = [run_splits.load_record(run, given) for run in trained.runs]
    splitter = _choose_splitter(trained, split, given, records)
    if target.also:
        # Read as in training, whichever language is scored, or drawn splits might change.
        as_trained = replace(sources, read_options=replace(sources.read_options, target=None))
        corpus = read_for(trained.run.read_config().target, as_trained, splitter)
        columns = ReadOptions()
    else:
        corpus, columns = sources.read_corpus(splitter=splitter), sources.read_options
    config = with_languages(changed(trained.config, {"target": {"also": None}}), corpus, columns)
    keys = run_splits.row_keys(corpus, config, columns)
    for run, record in zip(trained.runs, records, strict=True):
        run_splits.warn_if_incomplete(run, record)
        run_splits.warn_of_trained_rows(keys, split, record.known(), str(run.path))
    return corpus, sources, config


def _choose_splitter(
    trained: TrainedModel, split: str, given: Sources, records: list[SplitRecord]
) -> Splitter | None:
    """Return the splitter for data that lacks splits, or None to draw them from the seed again."""
    manifest, config = trained.run.read_manifest(), trained.config
    is_unknown = not records[0].own and not records[0].is_complete
    if is_unknown or run_splits.asks_for_other_splits(manifest, given.read_options):
        return None
    if run_splits.keeps_legacy_splits(manifest, trained.run.read_config(), given):
        return None
    if Sources.from_dict(manifest["sources"]).has_data_of(given):
        return run_splits.recorded_splits(records[0].own, config, new_rows=None)
    if split == "test":
        return run_splits.unseen_rows(merge_places(each.known() for each in records), config)
    return run_splits.recorded_splits(records[0].own, config, new_rows=split)


def _require_own_language(trained: TrainedModel, column: str | None) -> None:
    """Refuse references in another language. A column such as tr_edited may hold the run's own."""
    target = trained.config.target
    if column is None or canonical(column) == canonical(target.languages[0]):
        return
    if target.also or (language_code(column) and language_code(target.languages[0])):
        raise UserError(
            f"{trained.run.path} writes {target.language}, and cannot be scored against {column}. "
            "Leave out `target`."
        )


def saved_files(trained: TrainedModel, folder: PathLike) -> list[Path]:
    """Return the files that `save_outputs` writes for a model's outputs."""
    names = ["hypotheses.tsv", "references.tsv"]
    if trained.config.reads_text:
        names = ["hypotheses.txt", "references.txt", "sources.txt", "clips.txt"]
    return [Path(folder, name) for name in names]


def save_outputs(outputs: Outputs, folder: PathLike) -> None:
    """Write the files that `score` and `compare` read."""
    if outputs.sources is None:
        clips = outputs.clips or []
        files = {
            "hypotheses.tsv": [[*row] for row in zip(clips, outputs.hypotheses, strict=True)],
            "references.tsv": [
                [clip, text]
                for clip, texts in zip(clips, outputs.references, strict=True)
                for text in texts
            ],
        }
    else:
        files = {
            "hypotheses.txt": [[text] for text in outputs.hypotheses],
            "references.txt": outputs.references,
            "sources.txt": [[text] for text in outputs.sources],
        }
        if outputs.clips:
            files["clips.txt"] = [[clip] for clip in outputs.clips]
    for name, rows in files.items():
        lines = ("\t".join(" ".join(cell.split()) for cell in row) + "\n" for row in rows)
        write_text(Path(folder, name), "".join(lines))


def _with_other_clips(examples: Examples) -> Examples:
    if examples.features is None:
        raise UserError("`incongruent` needs a model that sees clips.")
    clips = examples.distinct_clips
    others = dict(zip(clips, _other_clips(clips), strict=True))
    return replace(examples, features=examples.features.renamed(others))


def _other_clips(clips: list[str]) -> list[str]:
    if len(clips) < 2:
        raise UserError("`incongruent` needs at least two clips in the split.")
    # Half the list away, because neighbours are often cut from the same video.
    half = len(clips) // 2
    return clips[half:] + clips[:half]


def decode_examples(predictor: Predictor, examples: Examples) -> Outputs:
    target = predictor.generator.config.target
    language = target.language or ""
    if examples.sources is not None:
        clips, references = examples.clips, [[text] for text in examples.normalized(target)]
    else:
        by_clip = examples.captions_by_clip(target)
        clips, references = list(by_clip), list(by_clip.values())
    found = predictor.decode(examples.sources, examples.arrays(clips or ()))
    hypotheses = [best[0].text if best else "" for best in found]
    return Outputs(hypotheses, references, examples.sources, clips, language, target.normalize)

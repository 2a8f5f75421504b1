"""Turns a grid and its data into a list of runs, each with a folder of its own."""

import hashlib
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from msvdtr_tf.config import MAX_PIXELS, Config, TextSettings, TrainingSettings
from msvdtr_tf.corpus import Corpus, ReadOptions, find_clips, match_ids
from msvdtr_tf.datasets.run_splits import has_legacy_splits
from msvdtr_tf.datasets.sources import PathLike, Sources, with_languages
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.experiments import sweeps
from msvdtr_tf.experiments.grids import Grid, find_grid, read_grid
from msvdtr_tf.experiments.results import Result
from msvdtr_tf.experiments.sweeps import Dotted, Variant
from msvdtr_tf.models.registry import complete_model_settings
from msvdtr_tf.presets import changed, resolve_config, user_settings
from msvdtr_tf.storage.atomic import atomic_folder, writing
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.storage.locks import claim
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import learn_tokenizer
from msvdtr_tf.training.settings import PATH_SETTINGS

logger = logging.getLogger(__name__)

SMOKE = {
    "model.units": 16,
    "model.embedding": 16,
    "model.width": 16,
    "model.heads": 2,
    "model.feed_forward": 32,
    "model.encoder_layers": 1,
    "model.decoder_layers": 1,
    "target.max_length": 24,
    "training.epochs": 1,
    "training.batch_size": 64,
    "training.batch_unit": "sentences",
    "training.learning_rate": 0.02,
    "training.schedule": "constant",
    "training.warmup_steps": 0,
    "training.xla": False,
    "search.beam": 2,
}
# These limits change no result. Folder names ignore them, so a grid resumes after one is raised.
_USUAL_LIMITS = {
    "video": {"max_pixels": MAX_PIXELS},
    "training": {"max_rows": TrainingSettings().max_rows},
}


@dataclass(frozen=True)
class SharedSegmenter:
    """A subword model that cells share, learned on `outside` or else on the training split."""

    folder: Path
    settings: TextSettings
    outside: Path | None

    def learn(self, corpus: Corpus) -> None:
        """Learn the segmenter into its folder, unless some process has done so already."""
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


@dataclass(frozen=True)
class Job:
    """One run: a cell with one seed. Its folder is named after a hash of its settings and data."""

    cell: str
    seed: int
    folder: Path
    preset: str
    settings: Dotted = field(repr=False)
    sources: Sources = field(repr=False)
    segmenters: Mapping[str, SharedSegmenter] = field(repr=False)
    split: str = "test"

    @property
    def state(self) -> str:
        """`finished`, `started` or `new`."""
        if Result.exists(self.folder, self.split):
            return "finished"
        return "started" if RunFolder(self.folder).is_set_up else "new"


@dataclass(frozen=True)
class Plan:
    """The runs that a grid needs, as `plan_grid` lists them for `reproduce`.

    Attributes:
        name: The name of the table's files, without their ending.
        grid: The grid, with its sweeps expanded into cells.
        out: The folder for the runs and the tables.
        jobs: The runs. Every cell's first seed comes before any cell's second.
        notes: Remarks that are printed under the table.
        corpus: The data.
        split: The split on which the runs are scored.
    """

    name: str
    grid: Grid = field(repr=False)
    out: Path
    jobs: tuple[Job, ...]
    notes: tuple[str, ...]
    corpus: Corpus = field(repr=False)
    split: str = "test"

    def shard(self, shard: tuple[int, int] | None) -> Sequence[Job]:
        """Return one part of the runs, for one of several machines.

        Args:
            shard: `(I, N)` selects part I of N, counting from 1. None selects all runs.

        Returns:
            The part's runs, whether they are finished or not.

        Raises:
            UserError: I is not between 1 and N.
        """
        index, count = shard or (1, 1)
        if not 1 <= index <= count:
            raise UserError(f"There is no shard {index}/{count}: I runs from 1 to N.")
        return self.jobs[index - 1 :: count]


def plan_grid(
    grid: PathLike,
    data: PathLike | None = None,
    *,
    videos: PathLike | None = None,
    features: PathLike | None = None,
    outside_text: PathLike | None = None,
    segmenters: Mapping[str, PathLike] | None = None,
    only: Sequence[str] = (),
    seeds: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    smoke: bool = False,
    read_options: ReadOptions | None = None,
    out: PathLike = "runs/tables",
    split: str = "test",
) -> Plan:
    """Check a grid against its data, and list the runs that `reproduce` would train.

    A grid is a table of configurations, called cells, each trained with several seeds. A list of
    values for a setting is a sweep, which gives one cell for each combination of values.

    Args:
        grid: `table2` to `table5` for the MSVD-Turkish paper's tables, or a TOML file.
        data: The corpus. By default, a small generated sample.
        videos: A folder of clips.
        features: Precomputed features to use instead of `videos`.
        outside_text: A separate corpus, for the segmenters (subword models) that ask for one.
        segmenters: Existing segmenters to use, by their names in the grid.
        only: Names of cells, or patterns such as `lstm-*`. By default, all cells.
        seeds: Train each cell with the seeds from 1 to this. By default, the grid's number.
        preset: A preset to use for every cell.
        settings: Dotted keys that override every cell's settings.
        smoke: Run a quick check, with tiny models, one epoch and one seed.
        read_options: How to read the corpus.
        out: The folder for runs and tables. Grids in one folder share their identical cells.
        split: The split to score: `val` to choose settings, or `test` to report results.

    Returns:
        The plan. Nothing has been trained or written yet.

    Raises:
        UserError: The grid, a setting or the data is invalid.
    """
    file = find_grid(grid)
    table = read_grid(file)
    if seeds is not None and seeds < 1:
        raise UserError(f"Give at least 1 seed, not {seeds}.")
    if videos and not data:
        raise UserError("`videos` needs `data`, the captions of those clips.")
    if split not in ("val", "test"):
        raise UserError(f"`split` must be val or test, and is {split!r}.")
    patterns = [only] if isinstance(only, str) else only
    names = table.select([sweeps.cell_pattern(pattern) for pattern in patterns])
    presets = {name: preset or table.cells[name].preset for name in names}
    variants = _variants(table, file, presets, settings or {}, smoke)
    chosen = sweeps.select(variants, patterns)
    sources = Sources(data, videos, features, read_options or ReadOptions())
    count = seeds or (1 if smoke else table.seeds)

    def plan_cells(sources: Sources) -> tuple[_Planner, list[list[Job]]]:
        planner = _Planner(table, sources, Path(out), outside_text, segmenters or {}, split)
        return planner, [planner.jobs(variant, count) for variant in chosen]

    planner, cells = plan_cells(sources)
    if legacy := _legacy_cells(Path(out)):
        # All runs of a table must share their test rows, so a started grid keeps its split rule.
        old_planner, old_cells = plan_cells(replace(sources, legacy_splits=True))
        if any(jobs[0].folder.parent in legacy for jobs in old_cells):
            planner, cells = old_planner, old_cells

    notes = [f"Data: {Path(data).as_posix() if data else 'the generated sample'}."]
    notes += ["This is a smoke test: tiny models, trained for one epoch."] * smoke
    notes += [f"Every cell uses the preset {preset} in place of its own."] * bool(preset)
    if settings:
        notes.append(f"Changed: {', '.join(f'{key}={value}' for key, value in settings.items())}.")
    jobs = tuple(job for one_seed in zip(*cells, strict=True) for job in one_seed)
    name = file.stem if split == "test" else f"{file.stem}-{split}"
    expanded = sweeps.expand(table, variants)
    return Plan(name, expanded, Path(out), jobs, (*notes, *planner.notes), planner.corpus, split)


def _legacy_cells(out: Path) -> set[Path]:
    """Return the folders of the cells that have a run split by the rule of format 1."""
    cells = set()
    for run in map(RunFolder, out.glob("*/seed-*")):
        with suppress(UserError):  # a damaged run is reported when its turn comes
            if has_legacy_splits(run.read_manifest()):
                cells.add(run.path.parent)
    return cells


class _Planner:
    def __init__(
        self,
        grid: Grid,
        sources: Sources,
        out: Path,
        outside: PathLike | None,
        ready: Mapping[str, PathLike],
        split: str,
    ) -> None:
        for name in ready:
            if name not in grid.segmenters:
                advice = suggest(name, grid.segmenters) if grid.segmenters else "It has none."
                raise UserError(f"The grid has no segmenter called {name!r}. {advice}")
        if not sources.data:
            logger.info("No `data`, so this uses the generated sample of moving shapes.")
        self.corpus = sources.read_corpus()
        if missing := [name for name in ("train", "val", split) if name not in self.corpus.splits]:
            raise UserError(f"The data has no {missing[0]} split, which the grid needs.")
        self._split = split
        self.notes: dict[str, None] = {}
        self._grid, self._sources, self._out, self._ready = grid, sources, out, ready
        self._outside = Path(outside) if outside else None
        self._digests = Digests(sources, self.corpus)
        self._cell_of: dict[str, str] = {}

    def jobs(self, variant: Variant, seeds: int) -> list[Job]:
        name, preset = variant.name, variant.preset
        sources, named = self._sources, self._grid.cells[variant.cell].segmenters
        settings = variant.settings | {
            f"{side}.tokenizer": str(Path(self._ready[segmenter]).resolve())
            for side, segmenter in named.items()
            if segmenter in self._ready
        }
        config = with_languages(configure(preset, settings), self.corpus, sources.read_options)
        if "source" in named and not config.reads_text:
            raise UserError(f"The cell {name} has a source segmenter, and {preset} reads no text.")
        shared: dict[str, SharedSegmenter] = {
            side: self._segmenter(segmenter, getattr(config, side))
            for side, segmenter in named.items()
            if segmenter not in self._ready
        }
        key = self._digests.cell(config, {side: s.folder for side, s in shared.items()})
        if (twin := self._cell_of.setdefault(key, name)) != name:
            raise UserError(f"The cells {twin} and {name} are the same model. Choose with `only`.")
        if not config.reads_video:
            sources = replace(sources, videos=None, features=None)
        return [
            Job(
                cell=name,
                seed=seed,
                folder=self._out / f"{variant.cell}-{key}" / f"seed-{seed}",
                preset=preset,
                settings=settings,
                sources=sources,
                segmenters=shared,
                split=self._split,
            )
            for seed in range(1, seeds + 1)
        ]

    def _segmenter(self, name: str, side: TextSettings) -> SharedSegmenter:
        wanted = self._grid.segmenters[name]
        outside = self._outside if wanted.text == "outside" else None
        if wanted.text == "outside" and outside is None:
            if self._sources.data:
                raise UserError(
                    f"The segmenter {name} is learned on an outside corpus, such as Wikipedia. "
                    f"Give one with `outside_text`, or a ready-made {name} in `segmenters`."
                )
            self.notes["With no outside corpus, segmenters are learned on the sample."] = None
        settings = TextSettings(
            language=side.language,
            normalize=side.normalize,
            segmentation=wanted.segmentation,
            vocabulary_size=wanted.size,
        )
        text = self._digests.files(outside) if outside else self._digests.text(side.language)
        key = digest(settings.model_dump(exclude_none=True), text)
        return SharedSegmenter(self._out / "segmenters" / f"{name}-{key}", settings, outside)


def configure(preset: str, settings: Dotted) -> Config:
    return complete_model_settings(resolve_config(preset, user_settings(None, settings)))


def _variants(
    grid: Grid, file: Path, presets: Mapping[str, str], given: Mapping[str, Any], smoke: bool
) -> list[Variant]:
    """Return the checked settings of each cell that `presets` names, with sweeps expanded."""
    shared, given = _dotted(grid.settings, file.parent), _dotted(given, Path())
    found: list[Variant] = []
    for name, preset in presets.items():
        own = _dotted(grid.cells[name].settings, file.parent)
        settings = {**shared, **own, **(SMOKE if smoke else {}), **given}
        if "training.seed" in settings:
            raise UserError("A grid sets training.seed itself. Give their number with `seeds`.")
        try:
            found += _variants_of_cell(name, preset, settings, own)
        except UserError as error:
            raise UserError(f"{file.stem}, cell {name}: {error}") from error
    all_cells = len(presets) == len(grid.cells)
    for key in [*given, *(shared if all_cells else ())]:
        if not any(key in variant.settings for variant in found):
            models = (configure(variant.preset, variant.settings).model for variant in found)
            known = {f"model.{name}" for model in models for name in model.arguments}
            raise UserError(f"No cell has a setting called {key}. {suggest(key, known)}")
    return found


def _variants_of_cell(name: str, preset: str, settings: Dotted, own: Dotted) -> Iterator[Variant]:
    """A grid may mix architectures, so a shared `model.*` key applies only where it exists."""
    deciding = {key: settings[key] for key in settings if key in ("task", "model.architecture")}
    for first in sweeps.combinations(deciding):
        model = configure(preset, deciding | first).model
        known = [f"model.{key}" for key in model.model_dump()]
        kept = {
            key: value
            for key, value in (settings | first).items()
            if not key.startswith("model.") or key in known or key in own
        }
        for rest in sweeps.combinations(kept, model.architecture):
            configure(preset, kept | rest)
            yield Variant(name, first | rest, preset, kept | rest)


def _dotted(settings: Mapping[str, Any], folder: Path, prefix: str = "") -> Dotted:
    """Flatten nested settings, and read their paths from `folder`."""
    flat: Dotted = {}
    for name, value in settings.items():
        key = prefix + name
        if isinstance(value, Mapping):
            flat |= _dotted(value, folder, f"{key}.")
        elif tuple(key.split(".")) in PATH_SETTINGS:
            flat[key] = _resolved(value, folder)
        else:
            flat[key] = value
    return flat


def _resolved(value: Any, folder: Path) -> Any:
    if isinstance(value, list | tuple):
        return [_resolved(each, folder) for each in value]
    is_path = isinstance(value, str | Path)
    return str((folder / Path(value).expanduser()).resolve()) if is_path else value


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:10]


class Digests:
    """Hashes a grid's inputs. Each is read once, and only if a cell depends on it."""

    def __init__(self, sources: Sources, corpus: Corpus) -> None:
        self._sources, self._corpus = sources, corpus
        self._files: dict[Path, str] = {}
        self._texts: dict[str | None, str] = {}

    def cell(self, config: Config, segmenters: dict[str, Path]) -> str:
        """Hash a cell's settings and data. `segmenters` has each side's learned segmenter."""
        # Defaults are left out, so that a setting added in a later release renames no folder.
        settings = changed(config, _USUAL_LIMITS).model_dump(exclude_defaults=True)
        for section, key in PATH_SETTINGS:
            if key in settings.get(section, ()):
                settings[section][key] = self.files(Path(settings[section][key]))
        sides = (config.source, config.target) if config.reads_text else (config.target,)
        texts = [self.text(side.language) for side in sides]
        texts += map(self.text, config.target.also or ())
        names = {side: folder.name for side, folder in segmenters.items()}
        return digest(settings, names, texts, config.reads_video and self._clips)

    def text(self, language: str | None) -> str:
        if language not in self._texts:
            splits = {
                split: [(row.clip, row.texts.get(language or "")) for row in rows]
                for split, rows in self._corpus.splits.items()
            }
            self._texts[language] = digest(splits)
        return self._texts[language]

    def files(self, path: Path) -> str:
        """Hash a file, or all the visible files under a folder."""
        if path not in self._files:
            files = sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
            self._files[path] = digest([_file_digest(file) for file in files])
        return self._files[path]

    @cached_property
    def _clips(self) -> str:
        sources = self._sources
        if sources.features:
            features = open_features(Path(sources.features))
            names = match_ids(self._corpus, features.ids, features.file_of)
            arrays = ((clip, features[name]) for clip, name in names.items())
            return digest(
                {clip: (a.shape, hashlib.sha256(a.data).hexdigest()) for clip, a in arrays}
            )
        clips = find_clips(self._corpus, sources.video_folder())
        return digest({id: (self.files(c.path), c.start, c.end) for id, c in clips.items()})


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error

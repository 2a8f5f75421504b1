"""Extracts the features of clips, into a feature store or through the cache."""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from msvdtr_tf.catalog import DEFAULT_BACKBONE
from msvdtr_tf.cluster import Lost, spread
from msvdtr_tf.config import VideoSettings
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import cache_folder
from msvdtr_tf.storage.features import ArrayFeatures, FeatureOrigin, Features, FeatureStore
from msvdtr_tf.video import Backbone, feature_origin, load_backbone
from msvdtr_tf.video.forecast import Forecast
from msvdtr_tf.video.inputs import Damage, FrameLimit, MemoryClip, check_frame_count, open_file

logger = logging.getLogger(__name__)

_DamageByClip = dict[Clip, tuple[Damage, ...]]
_Outcome = tuple[dict[Clip, str], _DamageByClip]
_DEFAULTS = VideoSettings()
_ABANDONED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Extraction:
    """The outcome of extracting features from some clips.

    Attributes:
        features: The features of the clips that could be read, by id.
        failures: The cause of failure for each of the other clips.
        is_stored: Whether the features are on disk, in a store or in the cache.
        damage: For each clip whose features come from only a part of it, what it lacks.
    """

    features: Features
    failures: Mapping[Clip, str]
    is_stored: bool = True
    damage: Mapping[Clip, tuple[Damage, ...]] = field(default_factory=dict)

    def raise_failures(self) -> None:
        """Raise a UserError that names every unreadable clip, and warn of every damaged one."""
        for line in self._damage_lines():
            logger.warning("%s. Using the frames that decode.", line)
        if not self.failures:
            return
        good = len(self.features.ids)
        lines = [f"Cannot read {len(self.failures)} of {good + len(self.failures)} clips:"]
        lines += [f"  {_describe(clip)}: {cause}" for clip, cause in self.failures.items()]
        kept = " The features of the others are kept." if good and self.is_stored else ""
        raise UserError("\n".join([*lines, f"Replace or remove what is listed.{kept}"]))

    def raise_damage(self) -> None:
        """Raise a UserError that names every damaged clip, if there is one."""
        if self.damage:
            heading = (
                "These clips are damaged, and their features come from the frames that decode:"
            )
            listed = "\n  ".join([heading, *self._damage_lines()])
            raise UserError(f"{listed}\nReplace them with whole files and run the command again.")

    def _damage_lines(self) -> list[str]:
        return [f"{clip.path}: {each}" for clip, found in self.damage.items() for each in found]


def extract(
    clips: Iterable[Clip],
    out: Path,
    settings: VideoSettings = _DEFAULTS,
    shard: tuple[int, int] | None = None,
    *,
    max_pixels: int | None = None,
    ray: str | None = None,
) -> Features:
    """Extract the features of clips into a feature store, skipping those that it already has.

    Args:
        clips: The videos, time spans or images.
        out: The store's folder, which is created if it does not exist.
        settings: The backbone and the frame count. An existing store supplies those left unset.
        shard: `(i, n)` does only part i of n, counted from 1, so that n processes can share a job.
        max_pixels: The most pixels that a frame may have. The default is `settings.max_pixels`.
        ray: The address of a Ray cluster to spread the clips over, or `local` to start one here.
            Its machines must see the clips and the store under the same paths.

    Returns:
        The features of these clips, by id.

    Raises:
        UserError: Before any work, if the store was made with other settings or holds another
            file under one of the ids. At the end, if any clip is unreadable or damaged; the
            features of the others, and of what decodes in a damaged one, are kept.
    """
    out, limit = Path(out), FrameLimit(settings.max_pixels if max_pixels is None else max_pixels)
    chosen = _shard(distinct_clips(clips), *(shard or (1, 1)))
    existing = FeatureStore(out).origin if FeatureStore.exists(out) else None
    _check_frames(settings, existing)
    origin = _origin(settings, existing)
    # Loaded first, so that a failed download does not leave an empty store with these settings.
    backbone = None if existing else load_backbone(origin.backbone, _weights(settings))
    store = FeatureStore.open_or_create(out, origin)
    identities, failures = identify(chosen)
    whole = {c: each for c, each in identities.items() if not store.holds(c.id, each.if_damaged)}
    store.refuse_taken_ids({c.id: (c.path, each.source) for c, each in whole.items()})
    if changed := [c.id for c, each in whole.items() if store.discard_outdated(c.id, each.source)]:
        logger.warning(
            "Replacing the features of %s in %s, which were made from different content.",
            name_some(changed),
            out,
        )
    _remove_abandoned_writes(store.folder)
    if ray:
        start_worker = partial(_start_worker, out, settings, limit)
        failed, damage = _fill_in_cluster(store, identities, ray, start_worker)
    else:
        failed, damage = _fill(
            store,
            identities,
            limit,
            lambda: backbone or load_backbone(origin.backbone, _weights(settings)),
            record_files=True,
        )
    failures |= failed
    done = {clip.id: clip.id for clip in chosen if clip not in failures}
    extraction = Extraction(store.select(done), failures, damage=damage)
    if failures:
        extraction.raise_failures()
    extraction.raise_damage()
    return extraction.features


class FeatureExtractor:
    """Turns clips into features, again and again, with one backbone.

    The backbone's weights are hashed, and its network is built and traced, once: when they are
    first needed. Use an extractor from one thread at a time.

    Args:
        settings: The backbone, the frame count and the limits.
        expected: The origin of a run's features. It supplies the settings that are unset.
    """

    def __init__(self, settings: VideoSettings, expected: FeatureOrigin | None = None) -> None:
        _check_frames(settings, expected)
        self.settings, self._expected = settings, expected
        self._backbones: dict[str, Backbone] = {}
        self._cache_is_tidy = False

    @cached_property
    def origin(self) -> FeatureOrigin:
        """How the features are made. Raises UserError if that differs from `expected`."""
        origin = _origin(self.settings, self._expected)
        # A model reads any number of frames.
        expected = self._expected and replace(self._expected, frames=origin.frames)
        if expected and (difference := expected.difference(origin)):
            raise UserError(
                f"The run was trained on features made with {difference}. "
                "Use the run's video settings and weights file, or give features made with them."
            )
        return origin

    @property
    def backbone(self) -> Backbone:
        """The network that describes each frame. What it computes may be stored."""
        return self.backbone_in("float32")

    def backbone_in(self, precision: str) -> Backbone:
        """Return the network that computes in `float32` or, if it can, in `bfloat16`."""
        if precision not in self._backbones:
            self._backbones[precision] = load_backbone(
                self.origin.backbone, _weights(self.settings), bfloat16=precision == "bfloat16"
            )
        return self._backbones[precision]

    def extract(self, clips: Iterable[Clip], *, cache: bool = True) -> Extraction:
        """Return the features of the readable clips, and the cause of failure for the others.

        Args:
            clips: The videos, time spans or images.
            cache: Whether to look for features in the disk cache and to add new ones to it. Without
                it, they are returned in memory, nothing is written, and no progress is shown.

        Returns:
            The features by clip id, and the failures by clip.

        Raises:
            UserError: If two clips share an id, or the backbone or the cache cannot be opened.
        """
        distinct, limit = distinct_clips(clips), FrameLimit(self.settings.max_pixels)
        if cache:
            return self._through_cache(distinct, limit)
        arrays, failures = {}, {}
        damage: _DamageByClip = {}
        for clip, result in _compute(distinct, self.backbone, self.origin, limit, None, damage):
            if isinstance(result, str):
                failures[clip] = result
            else:
                arrays[clip.id] = result
        return Extraction(ArrayFeatures(arrays, self.origin), failures, False, damage)

    def _through_cache(self, clips: Sequence[Clip], limit: FrameLimit) -> Extraction:
        store = FeatureStore.open_or_create(_cache_for(self.origin), self.origin)
        if not self._cache_is_tidy:  # tidying lists the whole folder, so it is done only once
            _remove_abandoned_writes(store.folder)
            self._cache_is_tidy = True
        identities, failures = identify(clips)
        sources = {clip: identity.source for clip, identity in identities.items()}
        # The cache names a clip by its content, so ids never collide and copies are done once.
        by_content = {source: clip for clip, source in sources.items()}
        renamed = {replace(clip, id=name): identities[clip] for name, clip in by_content.items()}
        failed, damaged = _fill(store, renamed, limit, lambda: self.backbone)
        causes = {clip.id: cause for clip, cause in failed.items()}
        failures |= {clip: causes[source] for clip, source in sources.items() if source in causes}
        done = {clip.id: source for clip, source in sources.items() if source not in causes}
        lacking = {clip.id: each for clip, each in damaged.items()}
        damage = {clip: lacking[source] for clip, source in sources.items() if source in lacking}
        return Extraction(store.select(done), failures, damage=damage)


def cached_features(
    clips: Iterable[Clip], settings: VideoSettings, expected: FeatureOrigin | None = None
) -> Features:
    """Return the clips' features by id, extracting those that the disk cache lacks.

    `settings` and `expected` are those of `FeatureExtractor`.

    Raises:
        UserError: If any clip cannot be read. The features of the others stay in the cache.
    """
    extraction = FeatureExtractor(settings, expected).extract(clips)
    extraction.raise_failures()
    return extraction.features


def _check_frames(settings: VideoSettings, earlier: FeatureOrigin | None) -> None:
    """Hold a new frame count to the limit. An existing run or store keeps its own."""
    if settings.frames and not (earlier and earlier.frames == settings.frames):
        check_frame_count(settings.frames)


def _origin(settings: VideoSettings, earlier: FeatureOrigin | None) -> FeatureOrigin:
    backbone = settings.backbone or (earlier.backbone if earlier else DEFAULT_BACKBONE)
    frames = settings.frames or (earlier.frames if earlier else None)
    origin = feature_origin(backbone, frames, _weights(settings))
    return replace(origin, ground=earlier.ground) if earlier else origin


def _weights(settings: VideoSettings) -> Path | None:
    return Path(settings.weights).expanduser() if settings.weights else None


def _cache_for(origin: FeatureOrigin) -> Path:
    digest = hashlib.sha256(json.dumps(origin.to_dict(), sort_keys=True).encode()).hexdigest()
    return cache_folder() / "features" / f"{origin.backbone}-{origin.frames}-{digest[:12]}"


def distinct_clips(clips: Iterable[Clip]) -> list[Clip]:
    by_id: dict[str, Clip] = {}
    for clip in clips:
        if (other := by_id.setdefault(clip.id, clip)) != clip:
            raise UserError(
                f"Two clips have the id {clip.id}: {_describe(other)} and {_describe(clip)}. "
                "Rename one."
            )
    return list(by_id.values())


def _shard(clips: list[Clip], index: int, count: int) -> list[Clip]:
    if not 1 <= index <= count:
        raise UserError(f"There is no shard {index}/{count}: `shard` is I/N, with I from 1 to N.")
    return sorted(clips, key=lambda clip: clip.id)[index - 1 :: count]


@dataclass(frozen=True)
class Identity:
    """Identifies a clip's content.

    Attributes:
        source: The hash of its file, followed by its time span if it has one.
        stamp: The file's size and modification time when it was hashed.
    """

    source: str
    stamp: tuple[int, ...]

    @property
    def if_damaged(self) -> str:
        """What a damaged clip is stored under, so that it never counts as done."""
        return f"{self.source}-damaged"

    def still_holds(self, clip: Clip) -> bool:
        """Tell whether the file is unchanged. Hours may pass between hashing and decoding it."""
        try:
            return _stamp(clip) == self.stamp
        except OSError:
            return False


def _fill(
    store: FeatureStore,
    identities: Mapping[Clip, Identity],
    limit: FrameLimit,
    get_backbone: Callable[[], Backbone],
    record_files: bool = False,
) -> _Outcome:
    """Extract what the store lacks. Return the causes of failure, and what damaged clips lack."""
    pending = [clip for clip in identities if not store.holds(clip.id, identities[clip].source)]
    if not pending:
        return {}, {}
    origin = store.origin
    logger.info(
        "Extracting %s features, %d frames a video: %d to do, %d done before.",
        origin.backbone,
        origin.frames,
        len(pending),
        len(identities) - len(pending),
    )
    failures = {}
    damage: _DamageByClip = {}
    results = _compute(pending, get_backbone(), origin, limit, Forecast().finished_batch, damage)
    for clip, result in progress_bar(results, "Extracting", "clip", total=len(pending)):
        if isinstance(result, str):
            failures[clip] = result
        elif not identities[clip].still_holds(clip):
            failures[clip] = "it changed during the extraction; run the command again"
        else:
            file = clip.path if record_files else None
            source = identities[clip].if_damaged if clip in damage else identities[clip].source
            _write(store, clip.id, result, source, file)
    return failures, damage


def _fill_in_cluster(
    store: FeatureStore,
    identities: Mapping[Clip, Identity],
    address: str,
    start_worker: Callable[[], Callable[[Mapping[Clip, Identity]], _Outcome]],
) -> _Outcome:
    """Do as `_fill` does, with workers that each write to the store."""
    pending = [clip for clip in identities if not store.holds(clip.id, identities[clip].source)]
    failures: dict[Clip, str] = {}
    damage: _DamageByClip = {}
    # A task has one clip, so that a file that kills its worker costs only itself.
    tasks = ({clip: identities[clip]} for clip in pending)
    outcomes = spread(address, start_worker, tasks) if pending else ()
    for task, outcome in progress_bar(outcomes, "Extracting", "clip", total=len(pending)):
        if isinstance(outcome, Lost):
            failures |= dict.fromkeys(task, str(outcome))
        else:
            failures |= outcome[0]
            damage |= outcome[1]
    return failures, damage


def _start_worker(
    out: Path, settings: VideoSettings, limit: FrameLimit
) -> Callable[[Mapping[Clip, Identity]], _Outcome]:
    # This refuses a machine whose weights are not the store's.
    store = FeatureStore.open_or_create(out, _origin(settings, FeatureStore(out).origin))
    backbone = load_backbone(store.origin.backbone, _weights(settings))
    return partial(_fill, store, limit=limit, get_backbone=lambda: backbone, record_files=True)


def _compute(
    clips: Sequence[Clip],
    backbone: Backbone,
    origin: FeatureOrigin,
    limit: FrameLimit,
    on_batch: Callable[[int, int], None] | None,
    damage: _DamageByClip,
) -> Iterator[tuple[Clip, np.ndarray | str]]:
    """Yield each clip with its features or the cause of its failure, and fill in `damage`."""
    from msvdtr_tf.video.pipeline import compute_features  # imports TensorFlow

    for clip, result in compute_features(
        clips, backbone, origin.frames, limit, on_batch, damage.__setitem__, origin.ground
    ):
        if isinstance(result, str) or np.isfinite(result).all():
            yield clip, result
        else:
            yield clip, "the backbone gave NaN or infinity; check its weights"


def _write(
    store: FeatureStore, clip_id: str, features: np.ndarray, source: str, file: Path | None
) -> None:
    try:
        store.write(clip_id, features, source, file)
    except UserError as error:
        if not isinstance(error.__cause__, OSError):
            raise
        raise UserError(
            f"{error} The clips that are done are kept: once {store.folder} has room and can be "
            "written to, run the command again to continue."
        ) from error


def _remove_abandoned_writes(folder: Path) -> None:
    """Delete the old temporary files of killed processes. A recent one may still be in use."""
    for unfinished in folder.glob(".partial-*"):
        with suppress(OSError):
            if time.time() - unfinished.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                unfinished.unlink()


def _describe(clip: Clip) -> str:
    if clip.start is None and clip.end is None:
        return str(clip.path)
    end = "its end" if clip.end is None else f"{clip.end:g} s"
    return f"{clip.path} from {clip.start or 0:g} s to {end}"


def identify(clips: Sequence[Clip]) -> tuple[dict[Clip, Identity], dict[Clip, str]]:
    """Hash the clips' files. Return the identities, and the cause for each unreadable clip."""
    files: dict[Path | bytes, Identity] = {}
    identities, failures = {}, {}
    for clip in progress_bar(clips, "Checking clips", "clip"):
        file = clip.content if isinstance(clip, MemoryClip) else clip.path
        try:
            if file not in files:
                files[file] = _identify_file(clip)
        except OSError as error:
            failures[clip] = error.strerror or str(error)
            continue
        span = "" if clip.start is None and clip.end is None else f"_{clip.start}_{clip.end}"
        identities[clip] = Identity(files[file].source + span, files[file].stamp)
    return identities, failures


def _identify_file(clip: Clip) -> Identity:
    stamp = _stamp(clip)
    with open_file(clip) as file:
        return Identity(hashlib.file_digest(file, "sha256").hexdigest()[:32], stamp)


def _stamp(clip: Clip) -> tuple[int, ...]:
    if isinstance(clip, MemoryClip):
        return ()
    status = clip.path.stat()
    return status.st_size, status.st_mtime_ns

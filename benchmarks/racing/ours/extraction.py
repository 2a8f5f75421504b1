"""Video files to stored ResNet-50 features, as `extract` makes them."""

from pathlib import Path

from msvdtr_tf.corpus import Clip
from msvdtr_tf.storage.features import FeatureStore
from msvdtr_tf.video import feature_origin, load_backbone
from msvdtr_tf.video.backbones import resnet50
from msvdtr_tf.video.pipeline import compute_features

from ..operations import RESNET50_A_FRAME
from ..worker import Watch, Work

PASSES = 100  # over the clips: more than any race needs


class Extraction:
    """One long extraction, of which each round takes the next clips."""

    def __init__(self, folder: str, videos: list[str], frames: int, clips_a_round: int) -> None:
        if clips_a_round * frames < resnet50.SPEC.batch_size:
            raise ValueError("A round must fill a batch, or an earlier round would do its work.")
        self._work = Work(clips_a_round, clips_a_round * frames * RESNET50_A_FRAME)
        origin = feature_origin("resnet50", frames)
        self._store = FeatureStore.open_or_create(Path(folder, "ours"), origin)
        clips = [Clip(Path(video).stem, Path(video)) for video in videos]
        self._stream = compute_features(clips * PASSES, load_backbone("resnet50"), frames)

    def weights(self) -> str:
        return str(resnet50.SPEC.weights.fetch())

    def run(self, watch: Watch) -> Work:
        watch.warm_up(self._store_next)
        for _ in range(self._work.units):
            self._store_next()
        return self._work

    def _store_next(self) -> None:
        clip, features = next(self._stream)
        if isinstance(features, str):
            raise RuntimeError(f"Cannot read {clip.path}: {features}.")
        self._store.write(clip.id, features, clip.path.name)

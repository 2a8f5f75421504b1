"""Exports a trained model for TensorFlow Serving, and checks the export before it is published."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from msvdtr_tf.decoding.mbr import load_utility
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.viewer import chooses_frame
from msvdtr_tf.serving.caption_graph import UNCHECKED, CaptionGraph
from msvdtr_tf.serving.checks import (
    Probe,
    ServedModel,
    find_obstacles,
    make_picture_probe,
    make_probes,
)
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.signatures import FRAMES, N_BEST, save_model
from msvdtr_tf.storage.atomic import atomic_folder, write_text
from msvdtr_tf.storage.locks import file_lock
from msvdtr_tf.video import Backbone, feature_origin, load_backbone

logger = logging.getLogger(__name__)

Answer = dict[str, np.ndarray]
_SCORE_TOLERANCE = 1e-3  # a session may fuse ops differently, which changes the rounding
_CONFIDENCE_TOLERANCE = 0.05  # the graph resizes a run's frames for the check with another library
_CHECKING_DEVICE = "/CPU:0"  # a GPU multiplies in TF32, which would exceed that tolerance
# A server that watches the folder ignores these, because their names are not numbers.
_DRAFT, _LOCK = ".unfinished", ".export-lock"
WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
CONFIG_FILE = "models.config"
BATCHING_FILE = "batching.config"
_BATCHING = """\
# For tensorflow_model_server --enable_batching --batching_parameters_file=<this file>.
max_batch_size { value: 32 }
batch_timeout_micros { value: 5000 }
max_enqueued_batches { value: 16 }
# Never set this to true. The server would pad short clips with copies of their first value, which
# the model reads as frames, and captions would change. Have clients pad to one frame count.
pad_variable_length_inputs: false
"""


@dataclass(frozen=True)
class SavedModelFormat:
    """A folder of numbered SavedModel versions. The attributes are arguments of `export`."""

    folder_ending: ClassVar[str] = ""
    with_backbone: bool = False
    limits: RequestLimits = RequestLimits()  # noqa: RUF009 (it is frozen)

    def write(self, trained: TrainedModel, base: Path) -> Path:
        """Add a version to the folder `base`, and return it."""
        limits = self._limits_for(trained)
        backbone = _load_backbone(trained, limits) if self.with_backbone else None
        with new_version(base) as (draft, version):
            logger.info("Exporting %s, and checking the export against it.", trained.run.path)
            with tf.device(_CHECKING_DEVICE):
                probes = make_probes(trained.generator, backbone, limits)
            utility = load_utility(trained.run, trained.config)
            with _writing_to(base):
                save_model(draft, trained.generator, backbone, limits, utility)
                write_warmup(draft, probes)
            with tf.device(_CHECKING_DEVICE):
                _compare(trained, probes, _answers(draft, probes))
            write_configs(base)
        return version

    def write_captioner(
        self, writer: TrainedModel, translator: TrainedModel | None, base: Path
    ) -> Path:
        """Add a version that goes from frames to the sentence that `caption` gives."""
        limits = self._limits_for(writer)
        backbone = _load_backbone(writer, limits, middles=chooses_frame(writer.generator))
        with new_version(base) as (draft, version):
            logger.info("Exporting %s, and checking the export against it.", writer.run.path)
            probes = [make_picture_probe(backbone)]
            with _writing_to(base):
                CaptionGraph(writer, translator, backbone, limits).save(draft)
                write_warmup(draft, probes)
            with tf.device(_CHECKING_DEVICE):
                _compare_captions(writer, translator, probes[0], _answers(draft, probes)[0])
            write_configs(base)
        return version

    def _limits_for(self, trained: TrainedModel) -> RequestLimits:
        most = trained.model.max_frames or self.limits.frames
        return replace(self.limits, frames=min(self.limits.frames, most))


@contextmanager
def _writing_to(base: Path) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise UserError(f"Cannot write to {base}: {error.message}") from error


def _load_backbone(trained: TrainedModel, limits: RequestLimits, middles: bool = False) -> Backbone:
    if trained.needs is None:
        raise UserError(
            f"{trained.run.path} is a translator, which sees no clips. Leave out `with_backbone`."
        )
    if (origin := trained.needs.origin) is None:
        raise UserError(
            f"{trained.run.path} was trained on features of unknown origin, so no backbone is "
            "known to make the same kind. Leave out `with_backbone`, and send features."
        )
    named = trained.config.video.weights
    weights = Path(named).expanduser() if named else None
    if difference := origin.difference(feature_origin(origin.backbone, origin.frames, weights)):
        raise UserError(
            f"The run was trained on features made with {difference}. "
            "Name its weights file in the setting video.weights."
        )
    backbone = load_backbone(origin.backbone, weights)
    if backbone.size**2 > limits.pixels:
        raise UserError(
            f"`limits.pixels` must be at least {backbone.size**2}, for {backbone.name}."
        )
    count = trained.config.check.frames if middles else origin.frames
    where = ", from the middles of equal parts" if middles else ""
    logger.info(
        "For the signature %s, send %d frames a video%s; %s sees them at %d x %d pixels.",
        *(FRAMES, count, where, backbone.name, backbone.size, backbone.size),
    )
    return backbone


def _answers(draft: Path, probes: Sequence[Probe]) -> list[Answer]:
    """Load the draft as the server would, and send it the probes."""
    if obstacles := find_obstacles(draft):
        raise UserError(
            "Nothing was exported, because the stock server could not run this model. It "
            f"holds {'; '.join(obstacles)}."
        )
    try:
        with ServedModel(draft) as served:
            return [served.predict(probe.signature, probe.inputs) for probe in probes]
    except tf.errors.OpError as error:
        raise UserError(
            f"Nothing was exported, because it does not run: {error.message}"
        ) from error


def _compare(trained: TrainedModel, probes: Sequence[Probe], answers: Sequence[Answer]) -> None:
    for probe, answer in zip(probes, answers, strict=True):
        n_best = trained.config.search.beam if probe.signature == N_BEST else 1
        expected = trained.decode(probe.source, features=probe.features, n_best=n_best)
        for row, best in enumerate(expected):
            count = answer["count"][row] if "count" in answer else 1
            texts = [
                text.decode() for text in np.array(answer["text"][row], object, ndmin=1)[:count]
            ]
            scores = np.atleast_1d(answer["score"][row])[:count].tolist()
            wanted = [each.text for each in best], [each.score for each in best]
            if texts != wanted[0] or not np.allclose(scores, wanted[1], atol=_SCORE_TOLERANCE):
                raise UserError(
                    f"Nothing was exported, because the signature {probe.signature} answers "
                    f"{texts, scores} where the run answers {wanted}. Please report this."
                )


def _compare_captions(
    writer: TrainedModel, translator: TrainedModel | None, probe: Probe, answer: Answer
) -> None:
    captioner = Captioner(writer, [translator] if translator else [])
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{n}.png") for n in range(len(answer["text"]))]
        for file, (picture,) in zip(files, probe.inputs["frames"], strict=True):
            file.write_bytes(picture)
        results = captioner.caption(files, (translator or writer).config.target.language)
    for row, result in enumerate(results):
        (segment,) = result.segments
        confidence = UNCHECKED if segment.confidence is None else segment.confidence
        wanted = segment.kind, *segment.captions.values(), confidence
        found = answer["kind"][row].decode(), answer["text"][row].decode()
        rating = float(answer["confidence"][row])
        if found != wanted[:2] or abs(rating - confidence) > _CONFIDENCE_TOLERANCE:
            raise UserError(
                f"Nothing was exported, because it answers {(*found, rating)} where `caption` "
                f"answers {wanted}. Please report this."
            )


@contextmanager
def new_version(base: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder to fill, and the next version's path, which it gets on success.

    Exports to one folder take turns, so a draft that is found there was left by a killed one.
    """
    if set("[\\") & set(base.as_posix()):
        raise UserError(
            f"TensorFlow cannot load a model from {base}: it reads [ and \\ in a path as a "
            "pattern. Give another `out`."
        )
    try:
        if (base / "saved_model.pb").exists():
            raise UserError(
                f"{base} is one version of a model. Give `out` the folder that holds the versions."
            )
        with file_lock(base / _LOCK):
            numbers = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
            version = base / str(max(numbers, default=0) + 1)
            with atomic_folder(version, base / _DRAFT) as draft:
                yield draft, version
    except OSError as error:
        raise UserError(f"Cannot write to {base}: {error.strerror or error}.") from error


def write_warmup(version: Path, probes: Iterable[Probe]) -> None:
    path = version / WARMUP_FILE
    path.parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for probe in probes:
            log = PredictionLog()
            request = log.predict_log.request
            request.model_spec.signature_name = probe.signature
            for name, value in probe.inputs.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
            writer.write(log.SerializeToString())


def write_configs(base: Path) -> None:
    """Write the server's model and batching configs, unless they exist and may hold edits."""
    name, models = base.resolve().name, ModelServerConfig()
    models.model_config_list.config.add(
        name=name, base_path=f"/models/{name}", model_platform="tensorflow"
    )
    for file, text in {
        CONFIG_FILE: text_format.MessageToString(models),
        BATCHING_FILE: _BATCHING,
    }.items():
        if not (base / file).exists():
            write_text(base / file, text)

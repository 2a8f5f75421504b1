"""Checks that a new export runs in the stock TensorFlow Serving binary."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers its ops)
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.util import deprecation

from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.serving.signatures import BEST, FRAMES, N_BEST
from msvdtr_tf.video import Backbone

_FRAME_COUNTS = (3, 1, 2)
# The server links TensorFlow's own ops and tf-text's. Of the latter, these are the ones we use.
_TEXT_OPS = {"NormalizeUTF8", "SentencepieceOp", "SentencepieceTokenizeOp"}
_PYTHON_OPS = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
_ABSOLUTE_PATH = re.compile(rb"(/[^/:\n\0]+){2,}/?|[A-Za-z]:\\[^\n\0]+")


@dataclass(frozen=True)
class Probe:
    """A made-up request that checks an export and warms a server up.

    `source` and `features` are the same inputs in the form that the run takes.
    """

    signature: str
    inputs: dict[str, np.ndarray]
    source: list[str] | None
    features: list[np.ndarray] | None


def make_probes(
    generator: TextGenerator, backbone: Backbone | None, limits: RequestLimits
) -> list[Probe]:
    """Return a request of three inputs, of unequal lengths, for each signature."""
    random = np.random.default_rng(0)
    counts = [min(count, limits.frames) for count in _FRAME_COUNTS]
    text, clips, source, features = {}, {}, None, None
    if generator.config.reads_text:
        source = [sentence[: limits.characters] for sentence in _sentences(generator)]
        text["source"] = np.array(source, object)
    if generator.config.reads_video:
        width = generator.input_specs["features"].shape[-1]
        features = [random.random((count, width), np.float32) for count in counts]
        clips["features"] = stack_frames(features)
    probes = [Probe(name, text | clips, source, features) for name in (BEST, N_BEST)]
    if backbone is not None:
        files = np.full((len(counts), max(counts)), b"", object)
        features = []
        for row, count in zip(files, counts, strict=True):
            pictures = _pictures(random, count, backbone.size)
            row[:count] = [tf.io.encode_png(picture).numpy() for picture in pictures]
            features.append(np.asarray(backbone.model(pictures.astype(np.float32))))
        probes.append(Probe(FRAMES, text | {"frames": files}, source, features))
    return probes


def make_picture_probe(backbone: Backbone) -> Probe:
    """Return a request of a black picture and a coloured one, for an export of a `Captioner`."""
    (picture,) = _pictures(np.random.default_rng(0), 1, backbone.size)
    files = [[tf.io.encode_png(each).numpy()] for each in (np.zeros_like(picture), picture)]
    return Probe(FRAMES, {"frames": np.array(files, object)}, None, None)


def _sentences(generator: TextGenerator) -> list[str]:
    """Return a known sentence, one that needs normalising and degrading, and an empty one."""
    tokenizer = generator.source_tokenizer
    assert tokenizer is not None
    known = tokenizer.join(tokenizer.vocabulary.pieces[:6])
    hidden = " ".join(generator.config.degradation.mask_words[:1])
    sentences = [known, f" {hidden} {known.upper()}, Işık!", ""]
    # The run would warn of a sentence that it has to cut.
    while max(tokenizer(sentences).row_lengths()) > generator.config.source.max_length:
        sentences = [sentence[: len(sentence) // 2] for sentence in sentences]
    return sentences


def _pictures(random: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Patches of colour, which a backbone tells apart better than noise."""
    colours = random.integers(0, 256, (count, 4, 4, 3), np.uint8)
    patch = np.arange(size) * 4 // size
    return colours[:, patch][:, :, patch]


class ServedModel:
    """Runs a SavedModel on the CPU as TensorFlow Serving does: in a session, without Python code.

    Use it in a `with` block, which frees the weights at its end.
    """

    def __init__(self, folder: Path) -> None:
        graph, cpu_only = tf.Graph(), tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        self._session = tf.compat.v1.Session(graph=graph, config=cpu_only)
        with graph.as_default(), deprecation.silence():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        self._signatures = meta_graph.signature_def

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def predict(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        tensors = self._signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in tensors.outputs.items()},
            {tensors.inputs[name].name: value for name, value in inputs.items()},
        )


def find_obstacles(folder: Path) -> list[str]:
    """Describe each obstacle once. The list is empty for a portable model."""
    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    obstacles: set[str] = set()
    for meta_graph in saved.meta_graphs:
        functions = meta_graph.graph_def.library.function
        own = {function.signature.name for function in functions}
        nodes = [*meta_graph.graph_def.node]
        for function in functions:
            nodes += function.node_def
            obstacles.update(_in_attributes(function.attr))
        for node in nodes:
            obstacles.update(_in_attributes(node.attr))
        for op in {node.op for node in nodes} - own:
            if cause := _why_not_linked(op):
                obstacles.add(f"the op {op}, which {cause}")
    return sorted(obstacles)


def _why_not_linked(op: str) -> str | None:
    if op in _PYTHON_OPS:
        return "calls Python"
    if op.lstrip("_").startswith("Xla"):
        return "needs XLA"
    if op.lstrip("_").startswith(("Mkl", "OneDnn")):
        return "exists only with oneDNN"
    if op.startswith("Cudnn"):
        return "needs a GPU"
    if op.startswith("_") or not (hasattr(tf.raw_ops, op) or op in _TEXT_OPS):
        return "the stock server is not known to link"
    return None


def _in_attributes(attributes: Mapping[str, Any]) -> Iterator[str]:
    for name, value in attributes.items():
        if name == "_XlaMustCompile" and value.b:
            yield "a function with jit_compile=True, which needs XLA"
        if name == "_kernel" and value.s.startswith(b"Mkl"):
            yield "a kernel that exists only with oneDNN"
        # A list of strings is a vocabulary, in which /usr/bin is only a word.
        scalar = [] if value.tensor.tensor_shape.dim else value.tensor.string_val
        for text in (value.s, *scalar):
            if _ABSOLUTE_PATH.fullmatch(text):
                yield f"the absolute path {text.decode(errors='replace')}"

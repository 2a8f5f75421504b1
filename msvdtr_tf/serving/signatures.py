"""The signatures of an exported SavedModel, and the checks that they make of each request."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.decoding.mbr import GraphUtility, mbr_rerank
from msvdtr_tf.decoding.slices import in_slices
from msvdtr_tf.models.encoder_decoder import Tensors
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.text.degradation import degrade_in_graph
from msvdtr_tf.video import Backbone
from msvdtr_tf.video.inputs import Square

BEST, N_BEST, FRAMES = "serving_default", "n_best", "frames"
NO_SENTENCE = -1e9  # the score of an unfilled n-best slot: JSON has no minus infinity
_JPEG_START = b"\xff\xd8\xff"
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"  # the width and the height follow


def save_model(
    folder: Path,
    generator: TextGenerator,
    backbone: Backbone | None,
    limits: RequestLimits,
    utility: GraphUtility | None = None,
) -> None:
    """Write a SavedModel. A `backbone` adds the signature `frames`, and a `utility` adds MBR."""
    generator = without_paths(generator)
    specs = generator.input_specs
    # Traced once, so that the file holds one search however many signatures call it.
    n_best = trace(lambda inputs: search(generator, utility, inputs, limits), specs)

    def best(inputs: Tensors) -> Tensors:
        found = n_best(inputs)
        return {name: rows[:, 0] for name, rows in found.items() if name != "count"}

    signatures = {BEST: trace(best, specs), N_BEST: n_best}
    root = tracked_parts(generator, utility)
    if backbone is not None:

        def from_frames(inputs: Tensors) -> Tensors:
            rest = dict(inputs)
            frames = check_files(check_frames(rest.pop("frames"), limits))
            return best({**rest, "features": describe_frames(frames, backbone, limits)})

        frame_specs = {name: spec for name, spec in specs.items() if name != "features"}
        frame_specs["frames"] = tf.TensorSpec([None, None], tf.string, name="frames")
        signatures[FRAMES] = trace(from_frames, frame_specs)
        root.backbone = [weight.value for weight in backbone.model.weights]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures, options)


def tracked_parts(generator: TextGenerator, utility: GraphUtility | None) -> tf.Module:
    """Track only what the graph reads. A Keras model would also save its layers and seeds."""
    root = tf.Module()
    root.weights = [weight.value for weight in generator.model.weights]
    root.tokenizers = list(filter(None, [generator.target_tokenizer, generator.source_tokenizer]))
    root.utility, root.protector = utility, generator.protector
    return root


def trace(
    function: Callable[[Tensors], Tensors], specs: Mapping[str, tf.TensorSpec]
) -> Callable[[Tensors], Tensors]:
    return tf.function(function, input_signature=[specs], autograph=False, jit_compile=False)


def search(
    generator: TextGenerator, utility: GraphUtility | None, inputs: Tensors, limits: RequestLimits
) -> Tensors:
    """Return what `generate` does but the ids, and the `count` of sentences in each row."""
    config, inputs = generator.config, dict(inputs)
    if config.reads_text:
        source = check_source(inputs["source"], limits)
        inputs["source"] = degrade_in_graph(source, config.degradation, config.source)
    if config.reads_video:
        inputs["features"] = check_features(inputs["features"], limits)
    if config.reads_text and config.reads_video:
        paired = check_pairing(inputs["source"], inputs["features"])
        inputs["source"], inputs["features"] = paired

    def generate(rows: Tensors) -> Tensors:
        found = generator.generate(rows)
        found = {name: found[name] for name in nothing}
        return found if utility is None else mbr_rerank(found, utility)

    shape = [0, config.search.beam]
    nothing = {"text": tf.zeros(shape, tf.string), "score": tf.zeros(shape)}
    if generator.protector is not None:
        nothing["doubtful"] = tf.zeros(shape, tf.bool)
    found = in_slices(generate, inputs, config.search.batch_size, nothing)
    filled = tf.math.is_finite(found["score"])
    result = {
        **found,
        "score": tf.where(filled, found["score"], NO_SENTENCE),
        "count": tf.math.count_nonzero(filled, axis=1, dtype=tf.int32),
    }
    problem = "No sentence has a finite score: the features or the model's weights overflow."
    return require_each(result, filled[:, 0], problem)


def without_paths(generator: TextGenerator) -> TextGenerator:
    return replace(
        generator,
        target_tokenizer=_without_paths(generator.target_tokenizer),
        source_tokenizer=generator.source_tokenizer and _without_paths(generator.source_tokenizer),
    )


def _without_paths(tokenizer: Tokenizer) -> Tokenizer:
    """A SentencePiece model that was learned elsewhere names the files that it was made from."""
    if not tokenizer.segmentation.startswith("spm-"):
        return tokenizer
    proto = ModelProto.FromString(tokenizer.vocabulary.model)
    for field in ("input", "model_prefix", "seed_sentencepieces_file"):
        proto.trainer_spec.ClearField(field)
    for spec in (proto.normalizer_spec, proto.denormalizer_spec):
        if spec.normalization_rule_tsv:
            spec.ClearField("normalization_rule_tsv")
    vocabulary = replace(tokenizer.vocabulary, model=proto.SerializeToString())
    return Tokenizer(vocabulary, tokenizer.language, tokenizer.normalization)


def require(value: Any, condition: tf.Tensor, *message: str | tf.Tensor) -> Any:
    """Return `value`, after an assertion that runs before any op that reads the result."""
    with tf.control_dependencies([tf.Assert(condition, list(message))]):
        return tf.nest.map_structure(tf.identity, value)


def require_each(value: Any, good: tf.Tensor, problem: str) -> Any:
    """Assert that `good` is true for each input, and name the positions of those that fail."""
    failing = tf.cast(tf.where(~good)[:, 0], tf.int32)
    return require(value, tf.reduce_all(good), f"{problem} Inputs:", failing)


def check_source(source: tf.Tensor, limits: RequestLimits) -> tf.Tensor:
    source = _require_rank(source, 1, "source must have the shape [batch], and has")
    # Without this, the graph optimiser infers the rank from later ops and removes the check.
    source = tf.reshape(source, [-1])
    return require_each(
        source,
        tf.strings.length(source, unit="UTF8_CHAR") <= limits.characters,
        f"A sentence has over {limits.characters} characters. Split it, or export with a higher "
        "--max-characters.",
    )


def check_features(features: tf.Tensor, limits: RequestLimits) -> tf.Tensor:
    width = features.shape[-1]
    wanted = f"features must have the shape [batch, frames, {width}], and has"
    features = _require_rank(features, 3, wanted)
    shape = tf.shape(features)
    features = require(features, tf.equal(shape[2], width), wanted, shape)
    features = _check_frame_count(features, limits)
    finite = tf.reduce_all(tf.math.is_finite(features), axis=[1, 2])
    return require_each(features, finite, "The features hold NaN or infinity.")


def check_frames(frames: tf.Tensor, limits: RequestLimits) -> tf.Tensor:
    frames = _require_rank(frames, 2, "frames must have the shape [batch, frames], and has")
    frames = _check_frame_count(frames, limits)
    present = tf.not_equal(frames, "")
    counts = tf.maximum(tf.math.count_nonzero(present, axis=1, dtype=tf.int32), 1)
    return require_each(
        frames,
        tf.reduce_all(tf.equal(present, tf.sequence_mask(counts, tf.shape(frames)[1])), axis=1),
        "A clip needs at least one frame, and empty strings may only pad its end.",
    )


def check_pairing(sentences: tf.Tensor, clips: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    counts = tf.shape(sentences)[0], tf.shape(clips)[0]
    message = "Each sentence needs one clip. The numbers of sentences and of clips are"
    return require((sentences, clips), tf.equal(*counts), message, tf.stack(counts))


def _require_rank(tensor: tf.Tensor, rank: int, message: str) -> tf.Tensor:
    # tf.rank would answer from the signature, whatever was sent.
    found = tf.raw_ops.Rank(input=tensor)
    return require(tensor, tf.equal(found, rank), message, tf.shape(tensor))


def _check_frame_count(clips: tf.Tensor, limits: RequestLimits) -> tf.Tensor:
    batch, frames = tf.shape(clips)[0], tf.shape(clips)[1]
    clips = require(clips, (frames > 0) | tf.equal(batch, 0), "A clip needs at least one frame.")
    message = (
        f"A clip may have up to {limits.frames} frames. Send fewer, or export with a higher "
        "--max-frames. This request has"
    )
    return require(clips, frames <= limits.frames, message, frames)


def check_files(frames: tf.Tensor) -> tf.Tensor:
    known = _starts_with(frames, _JPEG_START) | _starts_with(frames, _PNG_START)
    good = tf.reduce_all(known | tf.equal(frames, ""), axis=1)
    return require_each(frames, good, "A frame is not a JPEG or PNG file.")


def describe_frames(frames: tf.Tensor, backbone: Backbone, limits: RequestLimits) -> tf.Tensor:
    """Turn files `[batch, frames]` into features, and each empty string into a row of zeros."""
    places = tf.where(tf.not_equal(frames, ""))
    distinct, order = tf.unique(tf.gather_nd(frames, places))  # a short clip repeats its frames

    def describe(files: tf.Tensor) -> tf.Tensor:
        return backbone.model(read_pictures(files, backbone.square, limits), training=False)

    rows = in_slices(describe, distinct, backbone.batch_size, tf.zeros([0, backbone.width]))
    shape = tf.concat([tf.shape(frames, tf.int64), [backbone.width]], axis=0)
    features = tf.scatter_nd(places, tf.gather(rows, order), shape)
    return tf.ensure_shape(features, [None, None, backbone.width])


def read_pictures(files: tf.Tensor, square: Square, limits: RequestLimits) -> tf.Tensor:
    return tf.map_fn(
        lambda file: _read_picture(file, square, limits),
        files,
        fn_output_signature=tf.TensorSpec([square.size, square.size, 3]),
        parallel_iterations=4,
    )


def _starts_with(files: tf.Tensor, start: bytes) -> tf.Tensor:
    return tf.equal(tf.strings.substr(files, 0, len(start)), start)


def _read_picture(file: tf.Tensor, square: Square, limits: RequestLimits) -> tf.Tensor:
    """Decode and resize as `msvdtr_tf.video` does. A picture of that size keeps its pixels."""
    sides = tf.cond(
        _starts_with(file, _JPEG_START),
        lambda: tf.io.extract_jpeg_shape(file)[:2],
        lambda: _png_sides(file),
    )
    message = (
        f"A frame may have up to {limits.pixels} pixels. Shrink it, or export with a higher "
        "--max-pixels. Its height and width are"
    )
    file = require(file, tf.reduce_prod(tf.cast(sides, tf.int64)) <= limits.pixels, message, sides)
    # This op reads PNG too. Its default DCT is not Pillow's, which `decode` reads JPEG with.
    picture = tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE")
    size, method = square
    resized = tf.image.resize(picture, [size, size], method, antialias=True)
    return tf.clip_by_value(tf.round(resized), 0, 255)  # Lanczos overshoots at sharp edges


def _png_sides(file: tf.Tensor) -> tf.Tensor:
    header = tf.strings.substr(file, len(_PNG_START), 8)
    return tf.io.decode_raw(tf.strings.join([header, bytes(8)]), tf.int32, little_endian=False)[
        1::-1
    ]

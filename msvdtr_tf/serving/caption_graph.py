"""All that `caption` does with a clip's frames, as one graph: look, write, check and translate."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import regex
import tensorflow as tf

from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.mbr import GraphUtility, load_utility
from msvdtr_tf.decoding.proposing import proposes
from msvdtr_tf.decoding.slices import in_slices
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.inference.viewer import chooses_frame
from msvdtr_tf.language.codes import DOTLESS_I_LANGUAGES, base_language
from msvdtr_tf.serving import signatures
from msvdtr_tf.serving.limits import RequestLimits
from msvdtr_tf.video import Backbone, blank
from msvdtr_tf.video.inputs import Square

UNCHECKED = -1.0  # the confidence of a blank clip or an unchecked caption: a tensor has no null


class _Search:
    """A model's own search, with the variables and tables that a SavedModel must track for it."""

    def __init__(self, trained: TrainedModel, limits: RequestLimits) -> None:
        self.generator, self._limits = signatures.without_paths(trained.generator), limits
        self._utility: GraphUtility | None = load_utility(trained.run, trained.config)
        self.tracked = signatures.tracked_parts(self.generator, self._utility)

    def __call__(self, inputs: Tensors) -> Tensors:
        found = signatures.search(self.generator, self._utility, inputs, self._limits)
        return {name: rows[:, 0] for name, rows in found.items() if name != "count"}


@dataclass(frozen=True)
class CaptionGraph:
    """A captioner with its backbone, its check and any translator. It follows `Captioner`."""

    writer: TrainedModel
    translator: TrainedModel | None
    backbone: Backbone
    limits: RequestLimits

    def save(self, folder: Path) -> None:
        spec = {"frames": tf.TensorSpec([None, None], tf.string, name="frames")}
        root, caption = tf.Module(), signatures.trace(self._caption, spec)
        root.backbone = [weight.value for weight in self.backbone.model.weights]
        root.captioner = self._write.tracked
        root.translator = self._translate and self._translate.tracked
        if self.writer.config.check.enabled:
            root.check = self.writer.checker.scorer.tracked_parts()
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        named = dict.fromkeys([signatures.BEST, signatures.FRAMES], caption)
        tf.saved_model.save(root, str(folder), named, options)

    @cached_property
    def _write(self) -> _Search:
        return _Search(self.writer, self.limits)

    @cached_property
    def _translate(self) -> _Search | None:
        return _Search(self.translator, self.limits) if self.translator else None

    def _caption(self, inputs: Tensors) -> Tensors:
        frames = signatures.check_frames(inputs["frames"], self.limits)
        frames = signatures.check_files(frames)
        views = self._view_all(frames)
        is_shown = tf.not_equal(views["kind"], "blank")
        if chooses_frame(self.writer.generator):
            frames = tf.gather(frames, views["frame"][:, None], batch_dims=1)
        shown = {name: rows[is_shown] for name, rows in {**views, "frames": frames}.items()}
        of_blank = {
            "caption": tf.constant([""]),
            "text": tf.constant([""]),
            "score": tf.zeros(1),
            "confidence": tf.fill([1], UNCHECKED),
            "doubtful": tf.zeros(1, tf.bool),
        }
        nothing = {name: row[:0] for name, row in of_blank.items()}
        found = in_slices(self._describe, shown, self.writer.config.search.batch_size, nothing)
        # Row 0 is that of a blank clip, and the others' rows follow it.
        places = tf.where(is_shown, tf.cumsum(tf.cast(is_shown, tf.int32)), 0)
        rows = {n: tf.gather(tf.concat([of_blank[n], found[n]], 0), places) for n in found}
        return {**rows, "kind": views["kind"]}

    def _view_all(self, frames: tf.Tensor) -> Tensors:
        """Give each clip its `kind`, its `embedding` and the position of its best `frame`."""
        check, checker = self.writer.config.check, self.writer.checker
        is_for_backbone = chooses_frame(self.writer.generator)
        square = self.backbone.square if is_for_backbone else Square(blank.SIZE)

        def view(files: tf.Tensor) -> Tensors:
            scene = {"kind": tf.constant("scene"), "embedding": tf.zeros(0), "frame": 0}
            if not (check.enabled or check.skip_blank):
                return scene
            count = tf.math.count_nonzero(files, dtype=tf.int32)
            middles = (2 * tf.range(check.frames) + 1) * count // (2 * check.frames)
            pictures = signatures.read_pictures(tf.gather(files, middles), square, self.limits)
            if not check.enabled:
                is_blank = tf.reduce_all(blank.are_blank(pictures))
                return {**scene, "kind": tf.where(is_blank, "blank", "scene")}
            seen = checker.view(tf.cast(pictures, tf.uint8))
            return {**seen, "frame": tf.gather(middles, seen["frame"])}

        specs = {
            "kind": tf.TensorSpec([], tf.string),
            "embedding": tf.TensorSpec([checker.scorer.width if check.enabled else 0]),
            "frame": tf.TensorSpec([], tf.int32),
        }
        return tf.map_fn(view, frames, fn_output_signature=specs, parallel_iterations=1)

    def _describe(self, clips: Tensors) -> Tensors:
        found, target = self._best_sentences(clips), self.writer.config.target
        text = tf.strings.unicode_transcode(found["text"], "UTF-8", "UTF-8")
        caption = as_sentences(text, target.language or "")
        confidence, threshold = found["confidence"], self.writer.config.check.threshold
        thousandths = tf.round(confidence * 1000)
        is_low = (confidence >= 0) & (tf.cast(thousandths, tf.float64) / 1000 < threshold)
        result = {"caption": caption, "score": found["score"], "confidence": thousandths / 1000}
        if self._translate is None:
            return {**result, "text": caption, "doubtful": is_low}
        config = self._translate.generator.config
        needs_capital = target.normalize == "caption" and config.source.normalize != "caption"
        translated = self._translate({"source": caption if needs_capital else text})
        text = as_sentences(translated["text"], config.target.language or "")
        return {**result, "text": text, "doubtful": is_low | translated.get("doubtful", False)}

    def _best_sentences(self, clips: Tensors) -> Tensors:
        generator, checker = self._write.generator, self.writer.checker
        features = signatures.describe_frames(clips["frames"], self.backbone, self.limits)
        if generator.config.check.enabled and proposes(generator):
            ranked = checker.choose(generator, features, clips["embedding"], clips["kind"])
            return {name: rows[:, 0] for name, rows in ranked.items()}
        found = self._write({"features": features})
        if generator.config.check.enabled:
            rated = checker.rate(found["text"][:, None], clips["embedding"])
            return {**found, "confidence": rated[:, 0]}
        return {**found, "confidence": tf.fill(tf.shape(found["score"]), UNCHECKED)}


def as_sentences(captions: tf.Tensor, language: str) -> tf.Tensor:
    """Do what `translating.as_sentence` does, in TensorFlow ops."""
    replace, matches = tf.strings.regex_replace, tf.strings.regex_full_match
    text = replace(replace(captions, r"[\s\v\p{Z}\x1c-\x1f\x85]+", " "), "^ |[,;: ]+$", "")
    parts = r"^(\p{P}*)(\p{Ll}?)(.*)$"
    marks, letter, rest = (replace(text, parts, rf"\{n}", replace_global=False) for n in (1, 2, 3))
    if base_language(language) in DOTLESS_I_LANGUAGES:
        letter = replace(letter, "i", "İ")
    text = marks + tf.strings.upper(letter, "utf-8") + rest
    # TensorFlow's regular expressions do not know this class of characters.
    stops = "".join(regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x10000)))))
    return tf.where(matches(text, rf"|.*[{stops}…]\p{{P}}*"), text, text + ".")

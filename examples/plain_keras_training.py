"""Train one of our translators with nothing but tf.data, `compile` and `fit`.

python examples/plain_keras_training.py translator.keras
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf

from msvdtr_tf.config import TextSettings
from msvdtr_tf.models import TransformerTranslator
from msvdtr_tf.text import Tokenizer, build_tokenizer
from msvdtr_tf.token_ids import BOS, EOS, PAD

SUBJECTS = {"a man": "bir adam", "a woman": "bir kadın", "the child": "çocuk"}
ACTIONS = {"is running": "koşuyor", "is dancing": "dans ediyor", "is cooking": "yemek yapıyor"}
ENGLISH = [f"{subject} {action}" for subject in SUBJECTS for action in ACTIONS]
TURKISH = [f"{subject} {action}" for subject in SUBJECTS.values() for action in ACTIONS.values()]


def with_end(ids: tf.RaggedTensor) -> tf.Tensor:
    """Append EOS to each row, and pad the rows with zeros."""
    return tf.concat([ids, tf.fill((ids.nrows(), 1), EOS)], axis=1).to_tensor()


def make_batches(english: Tokenizer, turkish: Tokenizer) -> tf.data.Dataset:
    @tf.autograph.experimental.do_not_convert  # nothing here needs it, and it takes seconds
    def to_ids(source: tf.Tensor, target: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        labels = with_end(turkish(target))
        targets = tf.pad(labels[:, :-1], [(0, 0), (1, 0)], constant_values=BOS)
        return {"source": with_end(english(source)), "targets": targets}, labels

    pairs = tf.data.Dataset.from_tensor_slices((ENGLISH, TURKISH))
    return pairs.batch(9).map(to_ids).cache().repeat(80)


def main(path: Path) -> list[str]:
    """Train, save and reload. Returns the translations of the training sentences."""
    keras.utils.set_random_seed(0)
    english = build_tokenizer(TextSettings(language="en"), ENGLISH)
    turkish = build_tokenizer(TextSettings(language="tr"), TURKISH)
    sizes = {"width": 32, "heads": 2, "feed_forward": 64, "encoder_layers": 1, "decoder_layers": 1}
    model = TransformerTranslator(
        source_vocabulary=english.vocabulary_size,
        target_vocabulary=turkish.vocabulary_size,
        settings=sizes,
    )
    # ignore_class leaves padding out of both the sum and the count.
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=PAD)
    model.compile(keras.optimizers.Adam(0.01), loss)
    model.fit(make_batches(english, turkish), shuffle=False, verbose=0)
    model.save(path)

    loaded = keras.saving.load_model(path, compile=False)
    ids = loaded.generate({"source": with_end(english(ENGLISH))}, max_length=10)
    return [sentence.decode() for sentence in turkish.detokenize(ids).numpy()]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"Usage: python {sys.argv[0]} MODEL.keras")
    for source, translation in zip(ENGLISH, main(Path(sys.argv[1])), strict=True):
        print(f"{source}\t{translation}")

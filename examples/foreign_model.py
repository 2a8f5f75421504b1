"""Use layers from msvdtr_tf.layers in a Keras model of your own, on any Keras back end.

Each frame of a made-up clip shows one symbol, and the model learns to write the symbols down.

    KERAS_BACKEND=jax python examples/foreign_model.py transcriber.keras
"""

import sys
from pathlib import Path

import keras
import numpy as np

from msvdtr_tf import layers

PAD, START, VOCABULARY, FRAMES, WIDTH = 0, 1, 8, 4, 16


def make_clips(count: int, seed: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Clips of one to four frames, padded with rows of zeros, and their symbols."""
    random = np.random.default_rng(seed)
    real = np.arange(FRAMES) < random.integers(1, FRAMES + 1, (count, 1))
    symbols = random.integers(START + 1, VOCABULARY, (count, FRAMES)) * real
    frames = np.eye(VOCABULARY)[symbols] + random.normal(0, 0.1, (count, FRAMES, VOCABULARY))
    previous = np.insert(symbols[:, :-1], 0, START, axis=1) * real
    return {"frames": frames * real[..., None], "previous": previous}, symbols


def build_transcriber() -> keras.Model:
    frames = keras.Input((None, VOCABULARY), name="frames")
    previous = keras.Input((None,), dtype="int32", name="previous")

    # Keras passes the Masking layer's mask on to each of these layers.
    memory = keras.layers.Dense(WIDTH)(keras.layers.Masking()(frames))
    memory = layers.SinusoidalPositions()(memory)
    memory = layers.TransformerEncoderBlock(heads=2, feed_forward=32)(memory)
    start = keras.layers.GlobalAveragePooling1D()(memory)

    # The memory that the cell attends to, and its mask, are passed as part of the RNN's state.
    embedding = keras.layers.Embedding(VOCABULARY, WIDTH, name="embedding")
    decoder = keras.layers.RNN(layers.ConditionalGRUCell(WIDTH, [WIDTH]), return_sequences=True)
    states = decoder(embedding(previous), initial_state=[start, memory, layers.FrameMask()(frames)])

    logits = layers.TiedOutput(embedding, name="logits")(keras.layers.Dense(WIDTH)(states))
    return keras.Model({"frames": frames, "previous": previous}, logits)


def main(path: Path) -> float:
    """Train, save and reload. Returns the share of new clips' symbols that it gets right."""
    keras.utils.set_random_seed(0)
    model = build_transcriber()
    model.compile(
        keras.optimizers.Adam(0.01),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=PAD),
    )
    model.fit(*make_clips(6400, seed=0), batch_size=64, verbose=0)
    model.save(path)

    loaded = keras.saving.load_model(path, compile=False)
    clips, symbols = make_clips(200, seed=1)
    written = loaded.predict_on_batch(clips).argmax(-1)
    return float(np.mean((written == symbols)[symbols != PAD]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"Usage: python {sys.argv[0]} MODEL.keras")
    print(f"The reloaded model writes {main(Path(sys.argv[1])):.0%} of the symbols right.")

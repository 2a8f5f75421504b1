"""Our weights, under the names and in the layout of the peers' modules."""

import keras
import numpy as np

from msvdtr_tf.models import EncoderDecoder
from msvdtr_tf.serving.ctranslate2 import Arrays, block_weights, translator_weights

POSITIONS = 512


def peer_weights(model: EncoderDecoder, architecture: str) -> Arrays:
    if architecture == "cgru":
        return _cgru(model)
    if architecture == "transformer":
        return translator_weights(model, POSITIONS)
    zeros = np.zeros((1, POSITIONS, model.settings.width), np.float32)
    return {
        **_linear("encoder/frames", model.frame_embedding),
        "encoder/position_encodings/encodings": model.frame_positions(zeros).numpy()[0],
        "decoder/position_encodings/encodings": model.positions(zeros).numpy()[0],
        **_tied(model),
        **block_weights(model),
    }


def _cgru(model: EncoderDecoder) -> Arrays:
    cell = model.decoder.cell
    (attention,) = cell.attention.attentions
    arrays = {
        "encoder/embeddings/weight": model.source_embedding.embeddings.numpy(),
        "decoder/projection/bias": model.output_layer.bias.numpy(),
        **_tied(model),
        **_gru("decoder/first/{}", cell.first),
        **_gru("decoder/second/{}", cell.second),
        **_linear("decoder/bridge", model.bridge),
        **_linear("decoder/query", attention.query),
        **_linear("decoder/key", attention.key),
        **_linear("decoder/energy", attention.energy),
        **_linear("decoder/fuse", cell.attention.fuse),
        **_linear("decoder/readout", model.readout),
    }
    for index, encoder in enumerate(model.encoders):
        arrays |= _gru(f"encoder/gru/{{}}_l{index}", encoder.forward_layer.cell)
        arrays |= _gru(f"encoder/gru/{{}}_l{index}_reverse", encoder.backward_layer.cell)
    return arrays


def _tied(model: EncoderDecoder) -> Arrays:
    names = "decoder/embeddings/weight", "decoder/projection/weight"
    return dict.fromkeys(names, model.embedding.embeddings.numpy())


def _linear(scope: str, layer: keras.layers.Dense) -> Arrays:
    bias = {f"{scope}/bias": layer.bias.numpy()} if layer.use_bias else {}
    return {f"{scope}/weight": layer.kernel.numpy().T, **bias}


def _gru(pattern: str, cell: keras.layers.GRUCell) -> Arrays:
    """Keras has the update gate first, and PyTorch the reset gate."""
    parts = {"weight_ih": cell.kernel.numpy().T, "weight_hh": cell.recurrent_kernel.numpy().T}
    parts["bias_ih"], parts["bias_hh"] = cell.bias.numpy()
    arrays = {}
    for name, array in parts.items():
        update, reset, candidate = np.split(array, 3)
        arrays[pattern.format(name)] = np.concatenate([reset, update, candidate])
    return arrays

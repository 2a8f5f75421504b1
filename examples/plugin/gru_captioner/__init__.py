"""An example plug-in for msvdtr-tf: a captioner that decodes the mean of a clip's frames."""

import keras
from pydantic import PositiveInt

from msvdtr_tf import layers, models


@models.register("gru-captioner")
class GRUCaptioner(models.EncoderDecoder):
    task = "caption"
    embedding_names = {"target": "words"}  # noqa: RUF012
    xla_devices = ("GPU",)

    class Settings(models.FrameSettings):
        units: PositiveInt = 256

    def create_layers(self):
        units = self.settings.units
        self.pooling = keras.layers.GlobalAveragePooling1D()
        self.bridge = keras.layers.Dense(units, activation="tanh", name="bridge")
        self.words = keras.layers.Embedding(self.target_vocabulary, units)
        self.repeat = layers.RepeatRows()
        # cuDNN's kernel neither compiles with XLA nor runs on a server without a GPU.
        self.decoder = keras.layers.GRU(units, return_sequences=True, use_cudnn=False)
        self.output_layer = keras.layers.Dense(self.target_vocabulary, name="output")

    def encode(self, inputs):
        frames, mask = self.read_frames(inputs["frames"])
        return {"clip": self.bridge(self.pooling(frames, mask=mask))}

    def read_targets(self, targets, memory):
        # A batch may hold several captions of each clip, and each needs the clip's state.
        start = self.repeat(memory["clip"], targets)
        return self.decoder(self.words(targets), initial_state=[start])

    def initial_state(self, memory):
        return {"hidden": memory["clip"]}

    def step(self, token, state, memory):
        hidden, _ = self.decoder.cell(self.words(token), [state["hidden"]])
        return self.output_layer(hidden), {"hidden": hidden}, {}  # it has no attention weights

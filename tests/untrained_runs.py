"""Run folders for the tests that decode and need no training."""

import keras

from msvdtr_tf.config import Config
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.models import build_model
from msvdtr_tf.models.registry import ARCHITECTURES
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import build_tokenizer
from msvdtr_tf.video import feature_origin, load_backbone
from tests.tiny_models import SETTINGS, WIDTH, randomize, tiny_settings

SENTENCES = [
    f"{who} {where} {does}"
    for who in ("Adam", "İki çocuk", "Kediler")
    for where in ("evde", "Ankara'da", "ışıkta")
    for does in ("koşuyor.", "uyuyorlar!", "gitar çalıyor.")
]


def make_run(folder, architecture, text=None, origin=None, width=WIDTH, **sections):
    """Write the run folder of a tiny, untrained model, and return it as `load` would."""
    model = {"architecture": architecture, **SETTINGS[architecture]}
    if "decoder_layers" in model:
        model["decoder_layers"] = 1
    side = {"language": "tr", **(text or {})}
    usual = {"source": {**side, "max_length": 24}, "target": {**side, "max_length": 4}}
    config = Config(
        task=ARCHITECTURES[architecture].task,
        model=model,
        **{**usual, "search": {"beam": 3, "batch_size": 4}, **sections},
    )
    tokenizer = build_tokenizer(config.target, SENTENCES)
    sized = tiny_settings(architecture, tokenizer.vocabulary_size, width)
    config = changed(config, {"model": {**sized, **model}})
    keras.utils.set_random_seed(0)
    network = build_model(config, tokenizer.vocabulary_size, tokenizer.vocabulary_size, width)
    randomize(network)

    run = RunFolder(folder)
    features = {"origin": origin and origin.to_dict(), "width": width}
    stored = {"features": features if config.reads_video else None, "sources": Sources().to_dict()}
    run.write_manifest(stored)
    run.write_config(config)
    network.save(run.best_model)
    for name in ("source", "target"):
        tokenizer.save(run.tokenizer(name))
    source = tokenizer if config.reads_text else None
    return TrainedModel(run, TextGenerator(network, config, tokenizer, source))


def make_captioner(folder, language):
    """Write a captioner of video files that writes lower case, for flat colours too."""
    origin, width = feature_origin("pixels", 2), load_backbone("pixels").width
    check = {"skip_blank": False}
    return make_run(folder, "lstm-captioner", {"language": language}, origin, width, check=check)


def make_translator(folder):
    """Write a translator of cased text from English into Turkish."""
    source = {"language": "en", "normalize": "cased", "max_length": 24}
    return make_run(folder, "transformer", {"normalize": "cased"}, source=source)

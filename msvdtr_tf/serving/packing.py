"""`pack`: writes a copy of a run that is fit to publish, with a model card."""

import json
import logging
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msvdtr_tf.catalog import hub_name
from msvdtr_tf.config import Config
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.decoding.mbr import NGRAM_TABLE
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.loading import LANGUAGE, load
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.models.shared_runs import local_folders, shareable_manifest, without_paths
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.locks import new_folder
from msvdtr_tf.storage.run import RunFolder, config_as_toml

logger = logging.getLogger(__name__)

_LEFT_OUT = "(a local folder)"
_SCORES = {
    "val_loss": "Loss",
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
}


def pack(run: PathLike, out: PathLike, settings: Mapping[str, Any] | None = None) -> Path:
    """Write a copy of a run to share, for example on the Hugging Face Hub.

    The copy has the best model, its settings, its tokenizers and a model card, `README.md`. It has
    no checkpoints, no paths of this machine, and nothing of the corpus that decoding does not need.

    Args:
        run: A run folder that `fit` wrote.
        out: A new or empty folder.
        settings: Changes to how the copy decodes, as for `load`.

    Returns:
        The folder. Once it is uploaded, `hf://owner/name` names it wherever a run may be named.

    Raises:
        UserError: If `run` is not a trained run, or `out` is in use or cannot be written.
    """
    if LANGUAGE in (settings or {}):
        raise UserError(f"The copy keeps all the run's languages. Leave out {LANGUAGE}.")
    trained = load(run, settings)
    if trained.run.is_pretrained:
        raise UserError(f"{run} is a pretrained model, which others can load by its own name.")
    config = without_paths(trained.config)
    for key in list(local_folders(config)):
        section, name = key.split(".")
        config = changed(config, {section: {name: _LEFT_OUT}})
        logger.warning(
            "%s names a local folder, so whoever loads the copy must name their own. If it holds a "
            "supported model, give that model's name with `settings` instead.",
            key,
        )
    with new_folder(Path(out)) as draft:
        packed = RunFolder(draft)
        packed.write_config(config)
        _copy_model(trained.run.best_model, packed.best_model, config)
        for side, tokenizer in trained.generator.tokenizers.items():
            tokenizer.save(packed.tokenizer(side))
        if config.search.consensus == "cider" and (trained.run.path / NGRAM_TABLE).exists():
            shutil.copyfile(trained.run.path / NGRAM_TABLE, draft / NGRAM_TABLE)
        files = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
        packed.write_manifest(shareable_manifest(trained.run.read_manifest(), sorted(files)))
        card = _model_card(Path(out).resolve().name, trained, config)
        (draft / "README.md").write_text(card, "utf-8")
    return Path(out)


def _copy_model(source: Path, copy: Path, config: Config) -> None:
    """Copy a `.keras` file with the run's shareable settings in place of its own."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(copy, "w") as new:
        described = json.loads(old.read("config.json"))
        described["config"]["settings"] = config.model.arguments
        new.writestr("config.json", json.dumps(described))
        for name in ("metadata.json", "model.weights.h5"):
            with old.open(name) as stored, new.open(name, "w", force_zip64=True) as written:
                shutil.copyfileobj(stored, written)


def _model_card(name: str, trained: TrainedModel, config: Config) -> str:
    source = [config.source.language or ""] * config.reads_text
    languages = list(dict.fromkeys([*source, *config.target.languages]))
    written = " and ".join(config.target.languages)
    job = f"translates {source[0]} into {written}" if source else f"captions videos in {written}"
    example = "sentences.txt" if source else "video.mp4"
    return f"""\
---
library_name: msvdtr-tf
pipeline_tag: {"translation" if source else "video-text-to-text"}
language: {json.dumps(languages)}
---

# {name}

This model {job}. It is a `{config.model.architecture}` with {trained.model.count_params():,} \
parameters, trained with msvdtr-tf.

```sh
msvdtr-tf decode hf://OWNER/{name} {example}
```

## Data

{_data(trained.run)}

## Scores

{_scores(trained.run, config)}

## Settings

```toml
{config_as_toml(config)}```
"""


def _data(run: RunFolder) -> str:
    manifest = run.read_manifest()
    data, parent = manifest["sources"]["data"], manifest.get("init_from")
    corpus = f"a corpus called `{Path(data).name}`" if data else "the generated sample of shapes"
    sentences = [f"It was trained on {corpus}." if run.has_own_data else "Its data is not known."]
    if parent:
        sentences.append(f"Training started from `{hub_name(parent) or Path(parent).name}`.")
    sentences.append("Its vocabulary holds words from that data.")
    return " ".join(sentences)


def _scores(run: RunFolder, config: Config) -> str:
    key = "val_loss" if config.training.stop_on == "loss" else config.training.stop_on
    history = run.read_history()
    if any(record.get("stage") != history[0].get("stage") for record in history):
        key = "cider"  # the self-critical stage chooses by it
    if not (records := [record for record in history if record.get(key) is not None]):
        return "The run recorded no scores."
    best = (min if key == "val_loss" else max)(records, key=lambda record: record[key])
    rows = [f"| {label} | {best[name]:.2f} |" for name, label in _SCORES.items() if name in best]
    method = (
        f"These are scores on the validation split, in the epoch with the best {_SCORES[key]} and "
        f"with a beam of {config.training.validation_beam}. That split chose the model, so scores "
        "on other data are likely to be lower."
    )
    return "\n".join([method, "", "| Metric | Score |", "|---|--:|", *rows])

"""The names of pretrained models and backbones, and the code that each name stands for.

A row points to its object as "module:object", so that nothing is imported before it is used.
Plug-ins add rows through entry points.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from msvdtr_tf import plugins
from msvdtr_tf.errors import UserError

DEFAULT_CAPTIONER = "smolvlm2-256m"
DEFAULT_TRANSLATOR = "en-tr"
DEFAULT_BACKBONE = "siglip2"
DEFAULT_CHECKER = "siglip2"


@dataclass(frozen=True)
class Names:
    """One kind of name.

    Attributes:
        kind: What a name stands for, for messages.
        group: The entry-point group in which a plug-in adds names.
        built_in: The object behind each of this package's own names.
    """

    kind: str
    group: str
    built_in: dict[str, str]

    def names(self) -> list[str]:
        """Return the built-in names, and then those of plug-ins."""
        return [*self.built_in, *(entry.name for entry in plugins.installed(self.group))]

    def find(self, name: str) -> Any:
        """Import and return the object that `name` stands for, or None for an unknown name."""
        offer = plugins.offer(self.group, self.kind, name)
        if name not in self.built_in:
            return offer and plugins.load(offer, self.kind)
        if offer:
            raise UserError(
                f"The plug-in {plugins.package_of(offer)} adds a {self.kind} called {name}, which "
                "is a built-in name. Rename it, or uninstall the plug-in."
            )
        return resolve_name(self.built_in[name])


_MARIAN, _SMOLVLM2 = "msvdtr_tf.models.marian:FAMILY", "msvdtr_tf.models.smolvlm2:FAMILY"

# Each of these is a `models.Family`.
MODELS = Names(
    "model",
    "msvdtr_tf.models",
    {
        "en-tr": "msvdtr_tf.models.packaged:FAMILY",
        "smolvlm2-256m": _SMOLVLM2,
        "smolvlm2-500m": _SMOLVLM2,
    },
)
# The same for a folder in the layout of Hugging Face Transformers, by its config's `model_type`.
MODEL_TYPES = Names(
    "model type", "msvdtr_tf.model_types", {"marian": _MARIAN, "smolvlm": _SMOLVLM2}
)
# Other names for the same models.
ALIASES = {
    "opus-mt": "Helsinki-NLP/opus-mt-tc-big-en-tr",
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "smolvlm2-256m",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "smolvlm2-500m",
}
# A path keeps only one of the two slashes of hf://.
_HUB_PREFIX = re.compile(r"hf:[/\\]{1,2}")
# Other names are not looked up, so that a mistyped path such as runs/translat-1 is never sent out.
_HUB_NAMES = {r"(Helsinki-NLP/|\w[\w.-]*/[\w.-]*opus-?mt)[\w.-]*(@[\w./-]+)?": _MARIAN}

# Each of these is a `video.BackboneSpec`.
BACKBONES = Names(
    "backbone",
    "msvdtr_tf.backbones",
    {
        "siglip": "msvdtr_tf.models.siglip.backbones:SIGLIP",
        "siglip2": "msvdtr_tf.models.siglip.backbones:SIGLIP2",
        "dinov2": "msvdtr_tf.video.backbones.dinov2:SPEC",
        "resnet50": "msvdtr_tf.video.backbones.resnet50:SPEC",
        "vgg16": "msvdtr_tf.video.backbones.vgg16:SPEC",
        "pixels": "msvdtr_tf.video.backbones.pixels:SPEC",
        "smolvlm2": "msvdtr_tf.models.smolvlm2.vision:SPEC_256M",
        "smolvlm2-500m": "msvdtr_tf.models.smolvlm2.vision:SPEC_500M",
    },
)


def hub_name(model: str | Path) -> str | None:
    """Return `owner/name[@revision]` for a model that is written with hf://, and otherwise None."""
    prefix = _HUB_PREFIX.match(str(model))
    return Path(str(model)[prefix.end() :]).as_posix() if prefix else None


def usual_name(model: str | Path) -> str:
    """Return the name under which a supported model is known here. Anything else is unchanged."""
    name = hub_name(model) or Path(model).as_posix()
    if Path(model).exists():
        return str(model)
    aliases = {alias.lower(): usual for alias, usual in ALIASES.items()}
    return aliases.get(name.lower()) or (name if family_on_the_hub(name) else str(model))


def supported_models() -> str:
    """Return a sentence that lists what can be given as a model."""
    names = [*MODELS.names(), *(alias for alias in ALIASES if "/" not in alias)]
    return (
        f"The supported names are {', '.join(names)} and Helsinki-NLP/opus-mt-*. A model may also "
        "be a run folder, hf://owner/name for a packed run on the Hub, or a folder that "
        f"Transformers saved, of the type {' or '.join(MODEL_TYPES.names())}."
    )


def family_on_the_hub(name: str) -> Any:
    """Return the family of a supported model's name on the Hub, or None for any other name."""
    for pattern, family in _HUB_NAMES.items():
        if re.fullmatch(pattern, name, re.IGNORECASE):
            return resolve_name(family)
    return None

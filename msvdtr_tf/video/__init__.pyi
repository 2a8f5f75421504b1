from .backbones import BACKBONES, Backbone, feature_origin, load_backbone
from .backbones.spec import BackboneSpec
from .sampling import sample_frames

__all__ = [
    "BACKBONES",
    "Backbone",
    "BackboneSpec",
    "feature_origin",
    "load_backbone",
    "sample_frames",
]

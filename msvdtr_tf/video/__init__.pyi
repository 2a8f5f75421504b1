from .backbones import BACKBONES, Backbone, feature_origin, load_backbone
from .sampling import sample_frames

__all__ = ["BACKBONES", "Backbone", "feature_origin", "load_backbone", "sample_frames"]

"""SigLIP and SigLIP 2: two towers that map a picture and its description to nearby vectors."""

from msvdtr_tf.models.siglip.scorer import SiglipScorer

__all__ = ["SiglipScorer"]

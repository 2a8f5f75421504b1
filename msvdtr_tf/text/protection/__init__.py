"""Protects what a translator must not change: numbers, names, quotes, tags and fixed terms.

Each such span is hidden behind a mark before translation, and put back afterwards with the suffix
that the model gave the mark. It is all done with stock ops, so an export does the same.
"""

from msvdtr_tf.text.protection.protector import Parts, Protector

__all__ = ["Parts", "Protector"]

"""Reads caption files of any layout into a `Corpus`."""

from msvdtr_tf.corpus.reading.reader import read_corpus

__all__ = ["read_corpus"]

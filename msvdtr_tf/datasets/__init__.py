"""Joins a corpus with its clips' features into the examples that training and evaluation read."""

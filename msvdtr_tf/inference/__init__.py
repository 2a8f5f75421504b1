"""Loads a model, and captions, translates or evaluates with it.

`caption`, `decode` and `serve` take one way from files to captions. It has a module for each step:

    parts        divides a file into the shots or windows that get a caption
    sentences    reads their frames, and has the model write
    translating  passes the sentences to a translator
    segments     holds the results, which `writers` and `subtitles` format

`captioner` joins the steps, and `decode` gives scores and alternatives too. The package `archive`
runs them over folders.
"""

"""Turns the trained run into the files of `en-tr` that the package holds.

    python package.py RUN CORPUS OUT

RUN is the second stage's run, and CORPUS the folder that `build_corpus.py` wrote. OUT, a new
folder, gets the settings, the tokenizers with the known words, and the weights in float16.
"""

import argparse
import io
import shutil
import zipfile
from pathlib import Path

import h5py

from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.storage.run import RunFolder

WEIGHTS = "model.weights.h5"


def in_half_precision(weights: bytes) -> bytes:
    """Rewrite an HDF5 file of weights in float16. Keras reads them back as float32."""
    result = io.BytesIO()
    with h5py.File(io.BytesIO(weights)) as old, h5py.File(result, "w") as new:

        def copy(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Group):
                new.require_group(name).attrs.update(item.attrs)
            else:
                new[name] = item[()].astype("float16") if item.dtype == "float32" else item[()]

        old.visititems(copy)
    return result.getvalue()


def package(run: Path, corpus: Path, out: Path) -> None:
    out.mkdir(parents=True)
    # The run's own manifest names files on the machine that trained it.
    RunFolder(out).write_manifest({"sources": Sources().to_dict(), "features": None})
    shutil.copy(run / "config.toml", out)
    for side in ("source", "target"):
        shutil.copytree(run / f"{side}_tokenizer", out / f"{side}_tokenizer")
    shutil.copy(corpus / "known_words.txt", out / "source_tokenizer")
    with (
        zipfile.ZipFile(run / "best.keras") as old,
        zipfile.ZipFile(out / "best.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, in_half_precision(old.read(name)) if name == WEIGHTS else old.read(name)
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path, help="The trained run.")
    parser.add_argument("corpus", type=Path, help="The corpus that it was trained on.")
    parser.add_argument("out", type=Path, help="The new folder.")
    package(**vars(parser.parse_args()))

"""Turns the trained run into the files of `en-tr` that the package holds.

    python package.py RUN DATA OUT

RUN is the last stage's run, and DATA the folder that `build_corpus.py` read. OUT, a new folder,
gets the settings, the tokenizers with the known words and the lexicon, and the weights in float16.
"""

import argparse
import io
import json
import shutil
import tomllib
import zipfile
from pathlib import Path

import h5py
import tomli_w
from sources import WordCounts, read_lexicon, read_sources, write_word_lists

WEIGHTS = "model.weights.h5"
SEARCH = {"protect": True, "beam": 5}
RESPELLED_NAMES = {"fadil", "farid", "isabella", "jacksons", "layla"}  # by Tatoeba's translators
LOWER_CASE = {"source": "all", "target": "first"}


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


def write_json(path: Path, values: dict[str, object]) -> None:
    path.write_text(json.dumps(values, indent=2) + "\n", "utf-8")


def package(run: Path, data: Path, out: Path) -> None:
    out.mkdir(parents=True)
    # The run's own manifest names files on the machine that trained it.
    manifest = json.loads((run / "manifest.json").read_text("utf-8"))
    kept = {name: manifest[name] for name in ("kind", "format_version", "features")}
    write_json(out / "manifest.json", kept | {"sources": manifest["sources"] | {"data": None}})
    config = tomllib.loads((run / "config.toml").read_text("utf-8"))
    config["search"] |= SEARCH
    for side, letters in LOWER_CASE.items():
        folder = shutil.copytree(run / f"{side}_tokenizer", out / f"{side}_tokenizer")
        manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
        write_json(folder / "manifest.json", manifest | {"lower_case": letters})
        config[side]["max_subwords"] = manifest["vocabulary_size"]
    (out / "config.toml").write_text(tomli_w.dumps(config), "utf-8")
    sources = read_sources(data)
    del sources["held out"]
    counts = WordCounts(pair for pairs in sources.values() for pair in pairs)
    known, lexicon = counts.vocabulary(read_lexicon())
    # The model saw these as words, but a name is safer behind a placeholder.
    names = counts.mostly_names(lexicon) | RESPELLED_NAMES
    lexicon = [entry for entry in lexicon if entry.source.lower() not in RESPELLED_NAMES]
    write_word_lists(out / "source_tokenizer", known - names, lexicon)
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
    parser.add_argument("data", type=Path, help="The folder with tatoeba/ and en_tr/.")
    parser.add_argument("out", type=Path, help="The new folder.")
    package(**vars(parser.parse_args()))

"""Measures how often `search` finds a photograph from a caption that a person wrote for it.

    python benchmarks/search_accuracy.py DATA test --work FOLDER
    python benchmarks/search_accuracy.py DATA val --work FOLDER --captions

DATA holds flickr/images and flickr/tr. Each photograph's first Turkish caption is a query. Without
--captions, the catalog has only the pictures' embeddings. With it, `caption` fills the catalog, and
several weights for the captions' words are compared. An interrupted run goes on from FOLDER.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from msvdtr_cli.startup import start_tensorflow
from msvdtr_tf.corpus import read_corpus

SCORER = "siglip2"
WEIGHTS = (0, 0.01, 0.02, 0.03, 0.05, 0.08)


def store_pictures(folder: Path, paths: list[Path], embeddings: np.ndarray) -> None:
    """Fill a catalog with embeddings and no captions."""
    from msvdtr_tf.archive.identity import Content
    from msvdtr_tf.archive.output_folder import OutputFolder, mirror
    from msvdtr_tf.archive.recording import Recipe
    from msvdtr_tf.inference.segments import CaptionedFile, Segment
    from msvdtr_tf.inference.writers import Writer

    output = OutputFolder(folder, mirror(paths, paths), Writer("tsv", is_timed=False))
    recipe = Recipe(False, {"captioner": {"settings": {"check": {"model": SCORER}}}}, {"tr": None})
    for path, embedding in zip(paths, embeddings, strict=True):
        segment = Segment(None, None, {"tr": ""}, embedding=embedding)
        output.add(CaptionedFile(path.stem, path, [segment]), Content.of(path), recipe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("split", choices=["val", "test"])
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--captions", action="store_true")
    options = parser.parse_args()
    start_tensorflow()
    from msvdtr_tf import caption
    from msvdtr_tf.archive.searching import Index
    from msvdtr_tf.models.siglip import SiglipScorer

    queries: dict[str, str] = {}
    for row in read_corpus(options.data / "flickr/tr").splits[options.split]:
        queries.setdefault(row.clip, row.texts["tr"])
    paths = [options.data / f"flickr/images/{name}.jpg" for name in queries]
    scorer, folder = SiglipScorer(SCORER), options.work / f"{options.split}-{options.captions}"
    if options.captions:
        caption(paths, format="tsv", output_dir=folder)
    elif not folder.exists():
        pictures = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
        store_pictures(folder, paths, scorer.embed_pictures(pictures))
    if not (stored := options.work / f"{options.split}-queries.npy").exists():
        np.save(stored, scorer.embed_texts(list(queries.values())))
    vectors = dict(zip(queries.values(), np.load(stored), strict=True))

    index = Index(folder, lambda _, query: vectors[query])
    print(f"{len(queries)} queries\nweight of captions\tfirst\tin the first ten")
    for weight in WEIGHTS if options.captions else (0,):
        found = {name: index.search(query, 10, weight) for name, query in queries.items()}
        first = np.mean([hits[0].name == name for name, hits in found.items()])
        in_ten = np.mean([name in [hit.name for hit in hits] for name, hits in found.items()])
        print(f"{weight}\t{first:.1%}\t{in_ten:.1%}")


if __name__ == "__main__":
    main()

"""Compares our beam search with CTranslate2's, in float32 and under the same settings.

    python benchmarks/ctranslate2_check.py RUN --data CORPUS [--split test] [--sentences 1000]

CTranslate2 searches with the export's own patience, and again with its default of 1. Outputs that
differ are counted apart if either reached the length limit, where CTranslate2 omits the end token
and we score it. Otherwise the run's model scores both, to show which search found the better one.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_cli.startup import start_tensorflow

VERDICTS = ("equal", "at the limit", "ours scores higher", "theirs scores higher")


def translate(
    translator: Any, pieces: list[list[str]], limits: list[int], search: dict[str, Any]
) -> list[list[str]]:
    """Our limit on an output depends on its source, and CTranslate2 takes one for each call."""
    by_limit, outputs = defaultdict(list), {}
    for row, limit in enumerate(limits):
        by_limit[limit].append(row)
    for limit, rows in by_limit.items():
        options = {**search, "max_decoding_length": limit, "max_batch_size": 32}
        results = translator.translate_batch([pieces[row] for row in rows], **options)
        outputs.update((row, each.hypotheses[0]) for row, each in zip(rows, results, strict=True))
    return [outputs[row] for row in range(len(pieces))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    parser.add_argument("--data", type=Path, required=True, help="the corpus")
    parser.add_argument("--split", default="test")
    parser.add_argument("--sentences", type=int, default=1000)
    parser.add_argument("--beam", type=int, help="by default, the run's")
    parser.add_argument("--patience", type=float, action="append", help="to try; may be repeated")
    parser.add_argument("--show", action="store_true", help="print the sentences that differ")
    options = parser.parse_args()

    start_tensorflow()
    import ctranslate2

    from msvdtr_tf import export, load
    from msvdtr_tf.datasets.sources import Sources, load_examples
    from msvdtr_tf.text import load_tokenizer

    trained = load(options.run, {"search.beam": options.beam} if options.beam else None)
    stored = Sources.from_dict(trained.run.read_manifest()["sources"])
    data = replace(stored, videos=None, features=None).updated(Sources(options.data))
    with tempfile.TemporaryDirectory() as temporary:
        folder = export(trained, Path(temporary, "model"), format="ctranslate2")
        translator = ctranslate2.Translator(str(folder), compute_type="float32")
        search = json.loads((folder / "search.json").read_text())
        source = load_tokenizer(folder / "source_tokenizer")
        target = load_tokenizer(folder / "target_tokenizer")
    (examples,) = load_examples(data.read_corpus(), [options.split], data, trained.config)
    sentences = examples.sources[: options.sentences]
    pieces = [[piece.decode() for piece in row] for row in source.segment(sentences).to_list()]
    limits = [min(4 * len(row) + 16, search["max_decoding_length"]) for row in pieces]
    ours = [best[0] for best in trained.decode(sentences)]

    print(f"Beam {search['beam_size']}; {len({each.text for each in ours})} distinct outputs.")
    print("patience", "share equal", *VERDICTS, sep="\t")
    for patience in options.patience or (search["patience"], 1.0):
        outputs = translate(translator, pieces, limits, {**search, "patience": patience})
        texts = [target.join(output) for output in outputs]
        rows = [row for row, text in enumerate(texts) if text != ours[row].text]
        rescored = rows and trained.force([texts[i] for i in rows], [sentences[i] for i in rows])
        counts, shown = Counter(equal=len(texts) - len(rows)), []
        for row, theirs in zip(rows, rescored, strict=True):
            if max(len(outputs[row]), len(ours[row].pieces) - 1) >= limits[row]:
                verdict = "at the limit"
            else:
                verdict = f"{'ours' if ours[row].score > theirs.score else 'theirs'} scores higher"
            counts[verdict] += 1
            shown.append(f"  {verdict}: {sentences[row]}")
            shown.append(f"    ours    {ours[row].score:.4f}  {ours[row].text}")
            shown.append(f"    theirs  {theirs.score:.4f}  {theirs.text}")
        share = f"{counts['equal'] / len(texts):.1%}"
        print(patience, share, *(counts[verdict] for verdict in VERDICTS), sep="\t", flush=True)
        if options.show and shown:
            print(*shown, sep="\n")


if __name__ == "__main__":
    main()

"""Checks on real inputs that an export answers as `decode` does.

    python benchmarks/export_check.py RUN --sentences FILE
    python benchmarks/export_check.py RUN --videos FOLDER
    python benchmarks/export_check.py RUN --split test

A copy of the run is exported and deleted. The export is moved, and then asked through TensorFlow's
session loader in a process that cannot import msvdtr_tf, by one thread and by eight.
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_cli.startup import start_tensorflow

ROOT = Path(__file__).parents[1]
SENTENCES_A_REQUEST = 25


def prepare(
    options: argparse.Namespace, folder: Path
) -> tuple[Path, dict[str, Any], list[Any], Any]:
    """Return the moved export, each signature's requests, `decode`'s answers and references."""
    start_tensorflow()
    from msvdtr_tf import evaluate, load
    from msvdtr_tf.corpus import list_clips, read_lines
    from msvdtr_tf.serving.export import export
    from msvdtr_tf.storage.features import open_features
    from msvdtr_tf.video import load_backbone

    copy = shutil.copytree(
        options.run, folder / "run", ignore=shutil.ignore_patterns("checkpoints")
    )
    trained, outputs = load(copy), None
    version = export(trained, folder / "first", with_backbone=bool(options.videos))
    if options.videos:
        clips = list_clips([options.videos])
        decoded, features = trained.decode(videos=clips), trained.extract(clips).features
        video = trained.config.video
        size = load_backbone(video.backbone).size
        client = runpy.run_path(str(ROOT / "examples/serving_client.py"))
        requests = {
            "serving_default": [{"inputs": {"features": [features[c.id].tolist()]}} for c in clips],
            "frames": [client["make_request"](clip.path, video.frames, size) for clip in clips],
        }
    elif options.split:
        outputs = evaluate(trained, options.split)
        clips = outputs.clips or []
        features = open_features(Path(trained.run.read_manifest()["sources"]["features"]))
        decoded = trained.decode(features=[features[clip] for clip in clips])
        batches = [{"inputs": {"features": [features[clip].tolist()]}} for clip in clips]
        requests = {"serving_default": batches}
    else:
        lines = read_lines(options.sentences)
        decoded = trained.decode(lines)
        starts = range(0, len(lines), SENTENCES_A_REQUEST)
        batches = [{"inputs": {"source": lines[i : i + SENTENCES_A_REQUEST]}} for i in starts]
        requests = {"serving_default": batches}
    shutil.rmtree(copy)
    return version.rename(folder / "moved"), requests, [best[0] for best in decoded], outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", type=Path)
    inputs = parser.add_mutually_exclusive_group(required=True)
    inputs.add_argument("--sentences", type=Path, help="for a translator, one a line")
    inputs.add_argument("--videos", type=Path, help="for a captioner")
    inputs.add_argument("--split", help="for a captioner that was trained with --features")
    parser.add_argument("--python", action="append", default=[], help="also ask in this Python")
    options = parser.parse_args()

    print("Python\tsignature\tequal texts\tdistinct texts\tlargest score gap\teight threads agree")
    with tempfile.TemporaryDirectory() as folder:
        moved, requests, decoded, outputs = prepare(options, Path(folder))
        jobs = json.dumps([{"export": str(moved), "requests": each} for each in requests.values()])
        for python in (sys.executable, *options.python):
            command = [python, str(ROOT / "tests/serving/bare_session.py")]
            done = subprocess.run(command, input=jobs, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            for signature, result in zip(requests, json.loads(done.stdout), strict=True):
                alone, together = result["alone"], result["together"]
                texts = [text for answer in alone for text in answer["text"]]
                scores = [score for answer in alone for score in answer["score"]]
                equal = sum(text == best.text for text, best in zip(texts, decoded, strict=True))
                gap = max(abs(s - best.score) for s, best in zip(scores, decoded, strict=True))
                agree = together == alone * (len(together) // len(alone))
                row = python, signature, f"{equal}/{len(decoded)}", len(set(texts)), f"{gap:.1e}"
                print(*row, agree, sep="\t", flush=True)
                if outputs:
                    both = outputs, replace(outputs, hypotheses=texts)
                    ciders = [each.score(["cider"]).scores["cider"] for each in both]
                    print("CIDEr of the run and of the export: {:.2f}, {:.2f}".format(*ciders))


if __name__ == "__main__":
    main()

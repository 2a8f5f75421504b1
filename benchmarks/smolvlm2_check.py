"""Compares SmolVLM2 with Hugging Face Transformers on the published weights.

    python benchmarks/smolvlm2_check.py --data DIR [--model NAME]

DIR holds msvd/en, msvd/original_clips and flickr/tr. Transformers is in the extra `bench`. The
check fails if any token id or greedy caption differs, or any logit by more than 1e-3.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from msvdtr_cli.startup import start_tensorflow

TOLERANCE = 1e-3


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--model", default="smolvlm2-256m")
    options = parser.parse_args()
    start_tensorflow()
    import torch
    from racing.peers.smolvlm2 import Published

    from msvdtr_tf import load
    from msvdtr_tf.corpus import Clip, read_corpus
    from msvdtr_tf.models.smolvlm2.files import BaseFiles
    from msvdtr_tf.text import Tokenizer
    from msvdtr_tf.token_ids import BOS, EOS
    from msvdtr_tf.video import load_backbone, sample_frames

    ours = load(options.model, {"search.beam": 1, "search.propose": False})
    config, base = ours.config, BaseFiles.find(options.model)
    videos = sorted((options.data / "msvd/original_clips").glob("*.avi"))
    published = Published(str(base.folder), config.model.arguments["prompt"])

    tokenizer = Tokenizer(ours.generator.target_tokenizer.vocabulary, "en", "none")
    texts = [
        text
        for corpus in ("msvd/en", "flickr/tr")
        for row in read_corpus(options.data / corpus).rows()
        for text in row.texts.values()
    ]
    pairs = zip(tokenizer(texts).to_list(), map(published.answer, texts), strict=True)
    unequal = sum(found != wanted for found, wanted in pairs)
    print(f"Token ids differ for {unequal} of {len(texts):,} captions.", flush=True)

    backbone = load_backbone(base.backbone, base.folder)
    images = []  # what the peer's encoder gives, kept so that its logits need no second pass
    published.model.model.connector.register_forward_hook(lambda *call: images.append(call[2]))
    largest = 0.0
    for video in videos:
        picture = sample_frames(Clip(video.stem, video), 1, backbone.size, lanczos=True)
        features = backbone.describe(picture).numpy()
        found = ours.decode(features=[features])[0][0].text
        wanted = published.caption(picture[0], config.search.begin_with, config.target.max_length)
        answer = published.answer(wanted)
        logits = ours.model({"frames": features[None], "targets": np.int32([[BOS, *answer]])})
        logits = logits[0].numpy()
        logits[:, [EOS, published.end]] = logits[:, [published.end, EOS]]
        with torch.inference_mode():
            ids = torch.tensor([published.prefix + answer])
            embedded = published.model.get_input_embeddings()(ids)
            embedded[ids == published.model.config.image_token_id] = images.pop()[0]
            theirs = published.model(inputs_embeds=embedded, logits_to_keep=len(logits)).logits
        difference = float(np.abs(logits - theirs[0].numpy()).max())
        largest, unequal = max(largest, difference), unequal + (found != wanted)
        verdict = "equal" if found == wanted else f"Transformers: {wanted}"
        print(f"{video.stem}\t{found}\t{verdict}\tlogits within {difference:.1e}", flush=True)
    if unequal or largest > TOLERANCE:
        sys.exit("The two implementations differ.")


if __name__ == "__main__":
    main()

"""A tiny OPUS-MT model with seeded weights, in the published layout, and its equations in NumPy."""

import io
import json

import numpy as np
from safetensors.numpy import save_file
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

PAIRS = [
    ("A cat is sleeping.", "Bir kedi uyuyor."),
    ("A dog is running.", "Bir köpek koşuyor."),
    ("Two men are cutting bread.", "İki adam ekmek kesiyor."),
    ("The woman plays the guitar.", "Kadın gitar çalıyor."),
]
WIDTH, HEADS, FEED_FORWARD, ENCODER_LAYERS, DECODER_LAYERS = 16, 2, 24, 1, 2


def write_marian(folder, activation="swish", separate=False):
    """Write the files of a published model, and return its weights."""
    folder.mkdir(parents=True, exist_ok=True)
    pieces = [
        _write_segmenter(folder / f"{side}.spm", sentences)
        for side, sentences in zip(("source", "target"), zip(*PAIRS, strict=True), strict=True)
    ]
    size = max(map(len, pieces))
    # As in the larger published models, the special tokens lie anywhere, but padding is last.
    source, target = (
        [*sorted({*own, "</s>", "<unk>", *map(str, range(size - len(own)))}), "<pad>"]
        for own in (pieces if separate else [pieces[0] | pieces[1]] * 2)
    )
    files = {
        "vocab.json": {piece: id_ for id_, piece in enumerate(source)},
        "target_vocab.json": {piece: id_ for id_, piece in enumerate(target)},
        "tokenizer_config.json": {
            "source_lang": "en",
            "target_lang": "tr",
            "separate_vocabs": separate,
        },
        "config.json": {
            "model_type": "marian",
            "activation_function": activation,
            "d_model": WIDTH,
            "encoder_layers": ENCODER_LAYERS,
            "decoder_layers": DECODER_LAYERS,
            **{f"{side}_attention_heads": HEADS for side in ("encoder", "decoder")},
            **{f"{side}_ffn_dim": FEED_FORWARD for side in ("encoder", "decoder")},
            "scale_embedding": True,
            "share_encoder_decoder_embeddings": not separate,
            "max_position_embeddings": 512,
            "vocab_size": len(source),
            "decoder_vocab_size": len(target),
            "pad_token_id": len(target) - 1,
            "decoder_start_token_id": len(target) - 1,
            "eos_token_id": target.index("</s>"),
            "forced_eos_token_id": None,
        },
    }
    if not separate:
        del files["target_vocab.json"]
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    weights = _seeded_weights(len(target), separate)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return weights


def _write_segmenter(path, sentences):
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        vocab_size=40,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())
    processor = SentencePieceProcessor(model_proto=model.getvalue())
    return {processor.id_to_piece(id_) for id_ in range(3, len(processor))}


def _seeded_weights(vocabulary, separate):
    tables = ["encoder.embed_tokens", "decoder.embed_tokens"] if separate else ["shared"]
    shapes = {f"model.{table}.weight": (vocabulary, WIDTH) for table in tables}
    shapes["final_logits_bias"] = (1, vocabulary)
    for side, count in ("encoder", ENCODER_LAYERS), ("decoder", DECODER_LAYERS):
        layers = {"fc1": (FEED_FORWARD, WIDTH), "fc2": (WIDTH, FEED_FORWARD)}
        layers["final_layer_norm"] = (WIDTH,)
        for attention in ["self_attn", "encoder_attn"][: 1 + (side == "decoder")]:
            layers |= {f"{attention}.{x}_proj": (WIDTH, WIDTH) for x in ("q", "k", "v", "out")}
            layers[f"{attention}_layer_norm"] = (WIDTH,)
        for index in range(count):
            for name, shape in layers.items():
                shapes[f"model.{side}.layers.{index}.{name}.weight"] = shape
                shapes[f"model.{side}.layers.{index}.{name}.bias"] = shape[:1]
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    for name, array in weights.items():
        if name.endswith("layer_norm.weight"):
            array += 1
    return weights


def published_ids(folder, side, sentence):
    """Segment a sentence with the sentencepiece package, and look its pieces up."""
    own = folder / f"{side}_vocab.json"
    ids = json.loads((own if own.exists() else folder / "vocab.json").read_text())
    pieces = SentencePieceProcessor(str(folder / f"{side}.spm")).encode(sentence, out_type=str)
    return [ids[piece] for piece in [*pieces, "</s>"]]


def log_probabilities(weights, activation, source, target):
    """Return the log probability of each target id, computed straight from the published arrays."""

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def add_and_norm(name, x, update):
        x = x + update
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(name, x, memory, mask=0):
        q, k, v = (
            linear(f"{name}.{p}_proj", y) for p, y in zip("qkv", (x, memory, memory), strict=True)
        )
        heads = []
        for part in np.split(np.arange(WIDTH), HEADS):
            scores = np.exp(q[:, part] @ k[:, part].T / np.sqrt(len(part)) + mask)
            heads.append(scores / scores.sum(-1, keepdims=True) @ v[:, part])
        return add_and_norm(f"{name}_layer_norm", x, linear(f"{name}.out_proj", np.hstack(heads)))

    def feed_forward(name, x):
        hidden = linear(f"{name}.fc1", x)
        hidden = np.maximum(hidden, 0) if activation == "relu" else hidden / (1 + np.exp(-hidden))
        return add_and_norm(f"{name}.final_layer_norm", x, linear(f"{name}.fc2", hidden))

    def table(side):
        return weights.get("model.shared.weight", weights.get(f"model.{side}.embed_tokens.weight"))

    def embed(side, ids):
        angles = np.arange(len(ids))[:, None] / 10_000 ** (np.arange(0, WIDTH, 2) / WIDTH)
        return table(side)[ids] * np.sqrt(WIDTH) + np.hstack([np.sin(angles), np.cos(angles)])

    memory = embed("encoder", source)
    for name in (f"model.encoder.layers.{index}" for index in range(ENCODER_LAYERS)):
        memory = feed_forward(name, attend(f"{name}.self_attn", memory, memory))
    x = embed("decoder", [len(table("decoder")) - 1, *target[:-1]])
    future = np.triu(np.full((len(x), len(x)), -np.inf), 1)
    for name in (f"model.decoder.layers.{index}" for index in range(DECODER_LAYERS)):
        x = attend(f"{name}.self_attn", x, x, future)
        x = feed_forward(name, attend(f"{name}.encoder_attn", x, memory))
    logits = x @ table("decoder").T + weights["final_logits_bias"]
    return logits[np.arange(len(x)), target] - np.log(np.exp(logits).sum(-1))

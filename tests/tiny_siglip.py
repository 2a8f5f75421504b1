"""A tiny SigLIP 2 with seeded weights, in the published layout, and its text tower in NumPy."""

import io
import json

import numpy as np
import sentencepiece
from safetensors.numpy import load_file, save_file

WIDTH, INNER, HEADS, PATCH, LENGTH = 16, 24, 2, 56, 24
_TOWER = {"hidden_size": WIDTH, "intermediate_size": INNER}
_TOWER |= {"num_hidden_layers": 1, "num_attention_heads": HEADS}
_TEXT = ["a red circle moves.", "the quick brown fox jumps over a lazy dog", "iki kedi uyuyor"]


def write_siglip(folder, seed=0):
    """Write config.json, tokenizer.model and model.safetensors, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    model = io.BytesIO()
    ids = {"pad_id": 0, "eos_id": 1, "bos_id": 2, "unk_id": 3}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_TEXT), model_writer=model, vocab_size=33, minloglevel=2, **ids
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    config = {
        "model_type": "siglip",
        "vision_config": {**_TOWER, "patch_size": PATCH},
        "text_config": {**_TOWER, "vocab_size": 33, "max_position_embeddings": LENGTH},
    }
    (folder / "config.json").write_text(json.dumps(config))
    random = np.random.default_rng(seed)
    tensors = {
        name: random.normal("norm" in name and "weight" in name, 0.1, shape).astype("float32")
        for name, shape in _shapes().items()
    }
    save_file(tensors, folder / "model.safetensors")
    return folder


def _shapes():
    square, norm = (WIDTH, WIDTH), (WIDTH,)
    mlp = {"mlp.fc1": (INNER, WIDTH), "mlp.fc2": (WIDTH, INNER)}
    layer = {f"self_attn.{part}_proj": square for part in ("q", "k", "v", "out")}
    layer |= {**mlp, "layer_norm1": norm, "layer_norm2": norm}
    encoder = {f"encoder.layers.0.{name}": shape for name, shape in layer.items()}
    head = {**mlp, "attention.out_proj": square, "layernorm": norm}
    vision = {**encoder, **{f"head.{name}": shape for name, shape in head.items()}}
    vision |= {"embeddings.patch_embedding": (WIDTH, 3, PATCH, PATCH), "post_layernorm": norm}
    text = {**encoder, "final_layer_norm": norm, "head": square}
    shapes = {
        "vision_model.embeddings.position_embedding.weight": ((224 // PATCH) ** 2, WIDTH),
        "vision_model.head.probe": (1, 1, WIDTH),
        "vision_model.head.attention.in_proj_weight": (3 * WIDTH, WIDTH),
        "vision_model.head.attention.in_proj_bias": (3 * WIDTH,),
        "text_model.embeddings.token_embedding.weight": (33, WIDTH),
        "text_model.embeddings.position_embedding.weight": (LENGTH, WIDTH),
    }
    for tower, parts in {"vision_model": vision, "text_model": text}.items():
        for name, shape in parts.items():
            shapes |= {f"{tower}.{name}.weight": shape, f"{tower}.{name}.bias": shape[:1]}
    return shapes


def reference_text_vector(folder, text):
    """Return the vector of a text in lower case."""
    weights = load_file(folder / "model.safetensors")
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model")).encode(text)
    ids = [*pieces[: LENGTH - 1], 1, *[0] * LENGTH][:LENGTH]

    def get(name):
        return weights[f"text_model.{name}"].astype("float64")

    def dense(name, x):
        return x @ get(f"{name}.weight").T + get(f"{name}.bias")

    def norm(name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return x * get(f"{name}.weight") + get(f"{name}.bias")

    x = get("embeddings.token_embedding.weight")[ids] + get("embeddings.position_embedding.weight")
    at, heads = "encoder.layers.0", []
    normed = norm(f"{at}.layer_norm1", x)
    parts = (np.hsplit(dense(f"{at}.self_attn.{part}_proj", normed), HEADS) for part in "qkv")
    for q, k, v in zip(*parts, strict=True):
        shares = np.exp(q @ k.T / q.shape[1] ** 0.5)
        heads.append(shares / shares.sum(-1, keepdims=True) @ v)
    x = x + dense(f"{at}.self_attn.out_proj", np.hstack(heads))
    h = dense(f"{at}.mlp.fc1", norm(f"{at}.layer_norm2", x))
    gelu = h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))
    vector = dense("head", norm("final_layer_norm", x + dense(f"{at}.mlp.fc2", gelu))[-1])
    return vector / np.linalg.norm(vector)

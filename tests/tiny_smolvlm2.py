"""A tiny SmolVLM2 with seeded weights, in the published layout, and its equations in NumPy."""

import atexit
import json
import shutil
import tempfile
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from msvdtr_tf.text.byte_bpe import BYTE_LETTERS

TEXT = {
    "model_type": "llama",
    "hidden_size": 12,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 6,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100.0,
}
VISION = {
    "hidden_size": 8,
    "intermediate_size": 10,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 512,
    "patch_size": 64,
}
SHUFFLE, TOKENS_PER_FRAME = 4, 4
WIDTH = TOKENS_PER_FRAME * TEXT["hidden_size"]

_FIRST = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<repo_name>"]
_LAST = ["<global-img>", "<fake_token_around_image>", "<image>", "<end_of_utterance>"]
_WORDS = ["Ġa", "Ġred", "Ġblue", "Ġcircle", "Ġsquare", "Ġmoves", "ĠA", "User", "Assistant", "ĠĠ"]
MERGES = list(
    dict.fromkeys((word[:end], word[end]) for word in _WORDS for end in range(1, len(word)))
)
PIECES = [*_FIRST, *BYTE_LETTERS, *map("".join, MERGES), *_LAST]


@cache
def base_of_size(vocabulary, width):
    """Return a base for the tests of every architecture, which choose these sizes themselves."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    pieces = [*_FIRST, *BYTE_LETTERS[: vocabulary - len(_FIRST) - len(_LAST)], *_LAST]
    text, vision = {**TEXT, "hidden_size": width}, {**VISION, "patch_size": 512 // SHUFFLE}
    return str(write_base(folder, 0, pieces, [], text, vision))


def write_base(folder, seed=0, pieces=PIECES, merges=MERGES, text=TEXT, vision=VISION):
    """Write config.json, tokenizer.json and model.safetensors, and return the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "model_type": "smolvlm",
        "scale_factor": SHUFFLE,
        "image_token_id": pieces.index("<image>"),
        "pad_token_id": 2,
        "tie_word_embeddings": False,
        "text_config": {**text, "vocab_size": len(pieces)},
        "vision_config": vision,
    }
    (folder / "config.json").write_text(json.dumps(config))
    reference_tokenizer(pieces, merges).save(str(folder / "tokenizer.json"))
    random = np.random.default_rng(seed)
    tensors = {
        name: random.normal(len(shape) == 1 and "weight" in name, _spread(shape), shape)
        for name, shape in _shapes(config["text_config"], vision).items()
    }
    save_file({k: v.astype("float32") for k, v in tensors.items()}, folder / "model.safetensors")
    return folder


def _spread(shape):
    return 0.02 if len(shape) == 4 else 0.3


def reference_tokenizer(pieces=PIECES, merges=MERGES):
    ids = {piece: id_ for id_, piece in enumerate(pieces) if piece not in _LAST}
    tokenizer = Tokenizer(models.BPE(ids, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([*_FIRST, *_LAST])
    return tokenizer


def _shapes(text, vision):
    width, inner = text["hidden_size"], text["intermediate_size"]
    queries = text["num_attention_heads"] * text["head_dim"]
    keys = text["num_key_value_heads"] * text["head_dim"]
    seen, patch = vision["hidden_size"], vision["patch_size"]
    shapes = {
        "lm_head.weight": (text["vocab_size"], width),
        "model.text_model.embed_tokens.weight": (text["vocab_size"], width),
        "model.text_model.norm.weight": (width,),
        "model.connector.modality_projection.proj.weight": (width, seen * SHUFFLE**2),
        "model.vision_model.embeddings.position_embedding.weight": ((512 // patch) ** 2, seen),
    }
    text_layer = {
        "input_layernorm": (width,),
        "post_attention_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    for layer in range(text["num_hidden_layers"]):
        shapes |= {f"model.text_model.layers.{layer}.{k}.weight": v for k, v in text_layer.items()}
    biased = {"embeddings.patch_embedding": (seen, 3, patch, patch), "post_layernorm": (seen,)}
    vision_layer = {
        "layer_norm1": (seen,),
        "layer_norm2": (seen,),
        **{f"self_attn.{part}_proj": (seen, seen) for part in ("q", "k", "v", "out")},
        "mlp.fc1": (vision["intermediate_size"], seen),
        "mlp.fc2": (seen, vision["intermediate_size"]),
    }
    for layer in range(vision["num_hidden_layers"]):
        biased |= {f"encoder.layers.{layer}.{name}": shape for name, shape in vision_layer.items()}
    for name, shape in biased.items():
        shapes[f"model.vision_model.{name}.weight"] = shape
        shapes[f"model.vision_model.{name}.bias"] = shape[:1]
    return shapes


def _softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _read(folder):
    return {k: v.astype("float64") for k, v in load_file(folder / "model.safetensors").items()}


def reference_logits(folder, frames, question, answer, updates=None):
    """Return the logits for each token of `answer` and for its end, by published id.

    `updates` has what LoRA adds to each projection, as a matrix `[inputs, outputs]`.
    """
    weights, tokenizer = _read(folder), reference_tokenizer()
    image = f"<fake_token_around_image><global-img>{'<image>' * TOKENS_PER_FRAME}"
    images = f"{image}<fake_token_around_image>" * len(frames)
    prompt = f"<|im_start|>User:{images}{question}<end_of_utterance>\nAssistant:"
    ids = np.array(tokenizer.encode(f"{prompt} {answer}").ids)
    x = weights["model.text_model.embed_tokens.weight"][ids]
    x[ids == PIECES.index("<image>")] = np.reshape(frames, (-1, x.shape[1]))
    depth = TEXT["head_dim"]
    angles = np.outer(range(len(x)), TEXT["rope_theta"] ** (-np.arange(0, depth, 2) / depth))

    def norm(name, x):
        scale = weights[f"model.text_model.{name}.weight"]
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + TEXT["rms_norm_eps"]) * scale

    def dense(name, x):
        return x @ (weights[f"model.text_model.{name}.weight"].T + (updates or {}).get(name, 0))

    def turned(head):
        pairs = (head[:, : depth // 2] + 1j * head[:, depth // 2 :]) * np.exp(1j * angles)
        return np.hstack([pairs.real, pairs.imag])

    for at in (f"layers.{layer}" for layer in range(TEXT["num_hidden_layers"])):
        normed, heads = norm(f"{at}.input_layernorm", x), []
        q, k, v = (
            dense(f"{at}.self_attn.{part}_proj", normed).reshape(len(x), -1, depth)
            for part in "qkv"
        )
        for head in range(q.shape[1]):
            shared = head * k.shape[1] // q.shape[1]
            scores = turned(q[:, head]) @ turned(k[:, shared]).T / depth**0.5
            heads.append(_softmax(np.where(np.tri(len(x)), scores, -np.inf)) @ v[:, shared])
        x = x + dense(f"{at}.self_attn.o_proj", np.hstack(heads))
        normed = norm(f"{at}.post_attention_layernorm", x)
        gate, up = dense(f"{at}.mlp.gate_proj", normed), dense(f"{at}.mlp.up_proj", normed)
        x = x + dense(f"{at}.mlp.down_proj", gate / (1 + np.exp(-gate)) * up)
    return (norm("norm", x) @ weights["lm_head.weight"].T)[len(tokenizer.encode(prompt).ids) - 1 :]


def reference_features(folder, picture):
    """Return the row of features of one picture `[512, 512, 3]` of 0 to 255."""
    weights, patch = _read(folder), VISION["patch_size"]

    def pair(name):
        return (weights[f"model.vision_model.{name}.{part}"] for part in ("weight", "bias"))

    def dense(name, x):
        matrix, bias = pair(name)
        return x @ matrix.reshape(len(matrix), -1).T + bias

    def norm(name, x):
        scale, bias = pair(name)
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * scale + bias

    channels = picture.transpose(2, 0, 1) / 127.5 - 1
    spans = [slice(*ends) for ends in pairwise(range(0, 513, patch))]
    x = np.stack([channels[:, down, across].ravel() for down in spans for across in spans])
    x = dense("embeddings.patch_embedding", x)
    x += weights["model.vision_model.embeddings.position_embedding.weight"]
    for at in (f"encoder.layers.{layer}" for layer in range(VISION["num_hidden_layers"])):
        normed, count = norm(f"{at}.layer_norm1", x), VISION["num_attention_heads"]
        parts = (np.hsplit(dense(f"{at}.self_attn.{p}_proj", normed), count) for p in "qkv")
        heads = [_softmax(q @ k.T / q.shape[1] ** 0.5) @ v for q, k, v in zip(*parts, strict=True)]
        x = x + dense(f"{at}.self_attn.out_proj", np.hstack(heads))
        h = dense(f"{at}.mlp.fc1", norm(f"{at}.layer_norm2", x))
        gelu = h / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (h + 0.044715 * h**3)))
        x = x + dense(f"{at}.mlp.fc2", gelu)
    grid = norm("post_layernorm", x).reshape(len(spans), len(spans), -1)
    blocks = [slice(*ends) for ends in pairwise(range(0, len(spans) + 1, SHUFFLE))]
    tokens = np.stack([grid[down, across].ravel() for down in blocks for across in blocks])
    return (tokens @ weights["model.connector.modality_projection.proj.weight"].T).ravel()

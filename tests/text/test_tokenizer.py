import doctest
import json
import subprocess
import sys
import unicodedata

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import msvdtr_tf.text.degradation
import msvdtr_tf.text.tokenizer
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import NORMALIZATIONS, normalize, rules_for
from msvdtr_tf.text import load_tokenizer
from msvdtr_tf.text.tokenizer import normalize_in_graph
from msvdtr_tf.token_ids import BOS, EOS, PAD, UNK

STRINGS = tf.TensorSpec([None], tf.string)
ODD = ["Adam evde koşuyor.", "", "  ", "Kediler 😀 uyuyor…", "<pad> <s> </s>", "Adam\nevde\0"]


def texts(tensor):
    return [text.decode() for text in tensor.numpy()]


def test_cased_text_survives_a_round_trip(tokenizer, sentences):
    ids = tokenizer(sentences)
    assert isinstance(ids, tf.RaggedTensor)
    assert ids.dtype == tf.int32
    assert texts(tokenizer.detokenize(ids)) == sentences


def test_detokenize_drops_pad_bos_and_eos(tokenizer):
    ids = tokenizer(["Adam evde"]).to_list()[0]
    dense = np.array([[BOS, *ids, EOS, PAD], [PAD] * (len(ids) + 3)], np.int32)
    assert texts(tokenizer.detokenize(dense)) == ["Adam evde", ""]


def test_pieces_are_listed_by_id(tokenizer):
    assert tokenizer.pieces[:4] == ["<pad>", "<unk>", "<s>", "</s>"]
    assert len(tokenizer.pieces) == tokenizer.vocabulary_size
    by_id = [tokenizer.pieces[id_] for id_ in tokenizer(["Adam evde"]).to_list()[0]]
    assert by_id == texts(tokenizer.segment(["Adam evde"]).values)


def test_odd_lines_keep_their_rows_and_equal_themselves_alone(tokenizer):
    lines = [*ODD, b"evde \xff\xfe", " ".join(["evde"] * 5000)]
    rows = tokenizer(lines).to_list()
    assert rows == [tokenizer([line]).to_list()[0] for line in lines]
    assert rows[1] == rows[2] == []
    assert texts(tokenizer.detokenize(rows))[3:8:4] == ["Kediler <unk> uyuyor…", lines[-1]]
    assert UNK in rows[6]


def test_an_empty_batch(tokenizer):
    run = tf.function(lambda text: tokenizer.detokenize(tokenizer(text)), input_signature=[STRINGS])
    assert run(tf.constant([], tf.string)).shape == (0,)
    assert tokenizer([]).to_list() == []


def test_text_never_becomes_a_special_id(tokenizer, build, sentences):
    text = "<pad> <unk> <s> </s> a@@ @@ x</w>"
    assert not {PAD, BOS, EOS} & set(tokenizer([text]).to_list()[0])

    taught = build([*sentences, text, text], segmentation=tokenizer.segmentation)
    assert min(taught([text]).to_list()[0]) > EOS
    assert texts(taught.detokenize(taught([text]))) == [text]


def test_line_breaks_never_enter_a_piece(tokenizer, build):
    raw = build(["a\nb\tc\r\n"] * 3, segmentation=tokenizer.segmentation, normalize="none")
    assert texts(raw.detokenize(raw(["a\nb\tc\r\n"]))) == ["a b c"]


def test_it_runs_in_tf_data_after_a_seed_is_set(tokenizer):
    expected = tokenizer(ODD).to_list()
    keras.utils.set_random_seed(1)  # this clears TensorFlow's kernels, and what they own
    batches = tf.data.Dataset.from_tensor_slices(ODD).batch(4).map(tokenizer, num_parallel_calls=2)
    assert [row for batch in batches for row in batch.to_list()] == expected


def test_config_and_folder_round_trips(tokenizer, tmp_path):
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(tokenizer)))
    tokenizer.save(tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    for copy in (keras.saving.deserialize_keras_object(config), load_tokenizer(moved)):
        assert copy(ODD).to_list() == tokenizer(ODD).to_list()
        assert (copy.language, copy.normalization) == ("tr", "cased")
        assert copy.pieces == tokenizer.pieces


def test_it_is_a_layer_of_a_saved_keras_model(tokenizers, tmp_path):
    text = keras.Input((), dtype="string")
    keras.Model(text, tokenizers["spm-bpe"](text)).save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded(tf.constant(ODD)).to_list() == tokenizers["spm-bpe"](ODD).to_list()


SESSION_CLIENT = """
import json, sys
sys.modules["msvdtr_tf"] = None
import tensorflow as tf, tensorflow_text
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    meta = tf.compat.v1.saved_model.loader.load(session, ["serve"], sys.argv[1])
    signature = meta.signature_def["serving_default"]
    outputs = {name: tensor.name for name, tensor in signature.outputs.items()}
    result = session.run(outputs, {signature.inputs["text"].name: json.load(sys.stdin)})
print(json.dumps({name: [text.decode() for text in rows] for name, rows in result.items()}))
"""


@pytest.mark.slow
def test_a_saved_model_runs_in_a_session_without_this_package(tokenizers, tmp_path):
    def round_trips(text):
        return {kind: layer.detokenize(layer(text)) for kind, layer in tokenizers.items()}

    module = tf.Module()
    module.tokenizers = list(tokenizers.values())
    serve = tf.function(round_trips, input_signature=[tf.TensorSpec([None], tf.string, "text")])
    tf.saved_model.save(module, tmp_path / "first", signatures=serve)
    export = (tmp_path / "first").rename(tmp_path / "moved")

    graph = (export / "saved_model.pb").read_bytes()
    assert b"PyFunc" not in graph
    assert str(tmp_path).encode() not in graph
    assert not list((export / "assets").glob("*"))
    command = [sys.executable, "-c", SESSION_CLIENT, export]
    client = subprocess.run(command, input=json.dumps(ODD), capture_output=True, text=True)
    assert client.returncode == 0, client.stderr
    assert json.loads(client.stdout) == {k: texts(v) for k, v in round_trips(ODD).items()}


@pytest.mark.parametrize("module", [msvdtr_tf.text.tokenizer, msvdtr_tf.text.degradation])
def test_the_examples_in_docstrings(module):
    result = doctest.testmod(module)
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_codes_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "codes").write_bytes("#version: 0.2\r\nı ş\r\n\r\nı k</w>\r\n".encode(encoding))
    pieces = load_tokenizer(tmp_path / "codes").segment(["ışık"]).to_list()[0]
    assert [piece.decode() for piece in pieces] == ["ış@@", "ık"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("codes", b"#version: 0.2\na b\na b c\n", "line 3"),
        ("codes", b"#version: 9\na b\n", "version 9"),
        ("codes", b"", "not a segmenter"),
        ("vocabulary.txt", b"the 120\ncat 7\n", "not a segmenter"),
        ("x.model", b"", "not a SentencePiece model"),
        ("x.model", b"some text", "not a SentencePiece model"),
    ],
)
def test_a_file_that_is_no_segmenter(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        load_tokenizer(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pieces.json", b'["<pad>"'),
        ("pieces.json", b'["<pad>", "<unk>", "<s>", "</s>", "a"]'),
        ("sentencepiece.model", b"\n\x0e"),
        ("manifest.json", b'{"kind": "tokenizer", "format_version": 1}'),
    ],
)
def test_a_damaged_folder(tokenizers, tmp_path, name, content):
    tokenizers["spm-bpe"].save(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match="damaged"):
        load_tokenizer(tmp_path)


def test_codes_that_were_cut_short_are_noticed(tokenizers, tmp_path):
    tokenizers["bpe"].save(tmp_path)
    (tmp_path / "codes.txt").write_text("#version: 0.2\ne v\n")
    with pytest.raises(UserError, match="damaged"):
        load_tokenizer(tmp_path)


# Python, ICU and RE2 each know another version of Unicode, so the newest characters are left out.
CHARACTERS = [
    chr(code)
    for code in range(0x10000)
    if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs", "Co")
]
AWKWARD = "Iİiı\u0307\u0327\u0306SGΣσß'’. \t\n\r\0\u00a0\u00ad\u200b\u2028\ufeff<|😀"


def assert_same(texts, normalization, language):
    in_graph = normalize_in_graph(tf.constant(texts, tf.string), rules_for(normalization, language))
    in_python = [normalize(text, normalization, language) for text in texts]
    assert [text.decode() for text in in_graph.numpy()] == in_python


@pytest.mark.parametrize("language", ["tr", "en"])
@pytest.mark.parametrize("normalization", NORMALIZATIONS)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(texts=st.lists(st.text(AWKWARD, max_size=12), min_size=8, max_size=8))
def test_graph_equals_python_on_awkward_text(normalization, language, texts):
    assert_same(texts, normalization, language)


def test_graph_equals_python_on_every_old_character():
    assert_same([f"A{character}b" for character in CHARACTERS], "caption", "tr")


def test_invalid_bytes_become_the_replacement_character():
    result = normalize_in_graph(tf.constant([b"A\xffB"]), rules_for("caption", "en"))
    assert result.numpy()[0].decode() == "a\ufffdb"

"""However a file is damaged, its readers give a result or a `UserError`, and never crash."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from msvdtr_tf.corpus import read_corpus
from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import read_inputs

ANNOTATIONS = [{"image_id": number, "caption": "bir kedi uyuyor"} for number in (1, 2)]
FILES = {
    "a.tsv": "id\tsplit\ten\ttr\nv1\ttrain\ta cat\tbir kedi\nv2\tdev\ta bird\tbir kuş\n",
    "a.csv": 'VideoID,Start,End,Language,Description\nv,1,2.5,Turkish,"bir,\nkedi"\n',
    "a.txt": "v1 bir kedi uyuyor\nv2 bir kuş uçuyor\n",
    "a.json": json.dumps({"images": [{"id": 1, "file_name": "1.jpg"}], "annotations": ANNOTATIONS}),
    "a.jsonl": '{"id": "v1", "tr": ["bir kedi", "kedi"]}\n{"id": "v2", "tr": "bir kuş"}\n',
    "a.tr.srt": "1\n00:00:01,000 --> 00:00:02,500\nbir kedi\n\n00:03.0 --> 00:04.0\nkuş\n",
}
SIGNS = [b"", b"\t", b"\n", b"\r", b",", b'"', b"[", b"}", b":", b"-", b"9" * 400, b"null", b"\xff"]
EDITS = st.lists(
    st.tuples(st.integers(0, 200), st.integers(0, 12), st.sampled_from(SIGNS)),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(edits=EDITS)
@pytest.mark.slow
def test_a_damaged_file_is_read_or_refused(name, edits):
    content = bytearray(FILES[name].encode())
    for place, length, replacement in edits:
        start = place % len(content)
        content[start : start + length] = replacement
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        with suppress(UserError):
            corpus = read_corpus(path)
            assert all(rows and all(row.texts for row in rows) for rows in corpus.splits.values())
        with suppress(UserError):
            inputs = read_inputs([path], [path])
            assert len(inputs.systems[str(path)]) == len(inputs.references)

import csv
import io
from pathlib import Path

import pytest

from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.writers import Writer


def as_csv(text, name="haber"):
    segment = Segment(1.5, 4, {"tr": text}, confidence=0.25, doubtful=True)
    writer = Writer("csv", is_timed=True)
    content = writer.header(["tr"]) + writer.render(CaptionedFile(name, Path("a.mp4"), [segment]))
    assert content.startswith(b"\xef\xbb\xbf")
    (row,) = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), ""), delimiter=";")
    return row


def test_csv_has_semicolons_and_decimal_commas():
    row = as_csv(text := 'Işık; "çiğ",\nşu.')
    assert (row["start"], row["end"], row["confidence"]) == ("1,500", "4,000", "0,250")
    assert (row["id"], row["doubtful"], row["tr"]) == ("haber", "yes", text)


@pytest.mark.parametrize(
    "text", ["=1+1", " +x", "-x", "@x", "007", "3-2", "%5", "3 Mart 1998", "1E5", "DOĞRU", "'a"]
)
def test_csv_keeps_text_as_text(text):
    row = as_csv(text, name=text)
    assert row["id"] == row["tr"] == f"'{text}"


@pytest.mark.parametrize("text", ["2 kedi uyuyor.", "Doğru yol.", "IMG_0001_final_cut"])
def test_csv_leaves_ordinary_text_plain(text):
    assert as_csv(text)["tr"] == text


def test_a_tab_or_a_line_break_in_an_id_does_not_break_a_row():
    result = CaptionedFile("a\tb\nc", Path("a.mp4"), [Segment(0, 1, {"tr": "Kedi."})])
    assert Writer("tsv", is_timed=False).render(result) == b"a b c\tKedi.\n"

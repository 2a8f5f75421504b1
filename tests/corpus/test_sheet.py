import csv

import openpyxl
import pytest

from msvdtr_tf.corpus import Corpus, Row, draft_sheet, merge_sheet, read_corpus
from msvdtr_tf.errors import UserError


@pytest.fixture
def sheet(corpus, translator, tmp_path):
    draft_sheet(corpus, translator, tmp_path / "review.xlsx")
    return tmp_path / "review.xlsx"


def edit(sheet, changes):
    """Set cells by (row number, column name)."""
    book = openpyxl.load_workbook(sheet)
    for page in book.worksheets[:2]:
        header = [cell.value for cell in page[1]]
        for cells in page.iter_rows(min_row=2):
            number = cells[0].value
            for (row, column), value in changes.items():
                if row == number:
                    cells[header.index(column)].value = value
    book.save(sheet)


def pair(text):
    return Corpus({"train": [Row("v1", {"en": "a cat", "tr": text}, "x.tsv", 2)]}, ("en", "tr"))


def test_text_that_looks_like_an_excel_escape_is_kept_exactly(translator, tmp_path):
    corpus = pair("_x0041_ _x000D_x0041_ _x005F_ \uffff")
    draft_sheet(corpus, translator, tmp_path / "x.xlsx")
    assert openpyxl.load_workbook(tmp_path / "x.xlsx").active["H2"].value[:13] == "_x005F_x0041_"
    merge_sheet(tmp_path / "x.xlsx", tmp_path / "out")
    assert read_corpus(tmp_path / "out") == corpus


@pytest.mark.parametrize("text", ["a" * 32_768, "🙂" * 16_384], ids=["letters", "emoji"])
def test_a_text_too_long_for_a_cell_is_refused(translator, tmp_path, text):
    with pytest.raises(UserError, match=r"x\.tsv:2 .* holds 32,767"):
        draft_sheet(pair(text), translator, tmp_path / "x.xlsx")


def test_corrections_come_back_marked_and_in_order(sheet, corpus, tmp_path, flat):
    corrections = {(2, "tr"): "bir kadın soğan\ndoğruyor", (3, "tr"): "bir köpek koşuyor"}
    edit(sheet, corrections | {(1, "status"): "OK", (4, "status"): "drop"})
    report = merge_sheet(sheet, tmp_path / "out")
    assert (report.written, report.edited, report.approved, report.unreviewed) == (5, 2, 1, 2)
    assert (report.dropped, report.set_aside, report.missing) == (1, 1, 0)
    assert report.edit_rate == 100 * 1 / 8  # one word of the two reviewed drafts
    merged = read_corpus(tmp_path / "out")
    assert [(clip, texts["tr"]) for clip, texts in flat(merged)] == [
        ("-a_b_5_15", "bir adam gitar çalıyor"),
        ("007", "bir kadın soğan doğruyor"),
        ("007", "bir köpek koşuyor"),
        ("talk_1_2.5", "köpek köpek köpek koşuyor"),
        ("vid7", "bir adam gitar çalıyor"),
    ]
    assert (merged.spans, merged.aliases) == (corpus.spans, corpus.aliases)
    marks = [line.split("\t")[-1] for line in (tmp_path / "out/train.tsv").read_text().splitlines()]
    assert marks == ["review", "approved", "edited", "edited", "unreviewed"]


def test_reviewed_only(sheet, tmp_path):
    with pytest.raises(UserError, match="no reviewed rows"):
        merge_sheet(sheet, tmp_path / "out", reviewed_only=True)
    edit(sheet, {(7, "status"): "ok"})
    assert merge_sheet(sheet, tmp_path / "out", reviewed_only=True).written == 1


def test_a_rearranged_csv_copy_merges_and_counts_what_it_lacks(sheet, tmp_path):
    header, *rows = openpyxl.load_workbook(sheet)["review"].values
    table = [("notes", *header[::-1]), *(("hm", *row[::-1]) for row in rows[::-1])]
    with (tmp_path / "copy.csv").open("w", encoding="cp1254", newline="") as file:
        csv.writer(file, delimiter=";").writerows(table)
    assert merge_sheet(tmp_path / "copy.csv", tmp_path / "from_csv").missing == 2
    merge_sheet(sheet, tmp_path / "from_xlsx")
    assert read_corpus(tmp_path / "from_csv") == read_corpus(tmp_path / "from_xlsx")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({(6, "status"): "maybe"}, r'\[review\]:2: the status "maybe"'),
        ({(6, "row"): 2}, "both row 2"),
        ({(6, "split"): None}, "lost its row number or its split"),
    ],
)
def test_a_spoiled_sheet_is_refused_at_its_line(sheet, tmp_path, changes, message):
    edit(sheet, changes)
    with pytest.raises(UserError, match=message):
        merge_sheet(sheet, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_corpus_is_never_overwritten(sheet, tmp_path):
    merge_sheet(sheet, tmp_path / "out")
    with pytest.raises(UserError, match="already exists"):
        merge_sheet(sheet, tmp_path / "out")

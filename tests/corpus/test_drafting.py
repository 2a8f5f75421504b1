import shlex
import sys
from dataclasses import replace

import openpyxl
import pytest

from msvdtr_tf.corpus import Corpus, Row, Translation, command_translator, draft_sheet
from msvdtr_tf.errors import UserError


def test_doubtful_rows_come_first_and_noise_is_set_aside(corpus, translator, tmp_path):
    report = draft_sheet(corpus, translator, tmp_path / "review.xlsx")
    assert (report.drafted, report.flagged) == (5, 1)
    assert report.set_aside == {"other language": 1, "web or mail address": 1}
    book = openpyxl.load_workbook(tmp_path / "review.xlsx")
    _, *rows = book["review"].values
    assert [row[0] for row in rows] == [6, 2, 4, 1, 7]
    assert [path.name for path in tmp_path.iterdir()] == ["review.xlsx"]


def test_formulas_and_ids_stay_text(corpus, translator, tmp_path):
    draft_sheet(corpus, translator, tmp_path / "review.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "review.xlsx")["review"]
    cells = {cell.value: cell for row in sheet.iter_rows() for cell in row}
    for text in ("=1+1 yazıyor klavyede", "-a_b_5_15", "007"):
        assert (cells[text].data_type, cells[text].number_format) == ("s", "@")


def test_a_sheet_is_never_overwritten(corpus, translator, tmp_path):
    sheet = tmp_path / "review.xlsx"

    def translate_while_someone_saves(batch):
        sheet.write_text("corrections")
        return translator.translate(batch)

    for each in (replace(translator, translate=translate_while_someone_saves), translator):
        with pytest.raises(UserError, match="may hold corrections"):
            draft_sheet(corpus, each, sheet)
        assert sheet.read_text() == "corrections"


def test_an_interrupted_draft_resumes_with_its_own_translator(corpus, translator, tmp_path):
    seen = []

    def translate(batch):
        seen.extend(batch)
        if len(seen) == 3:
            raise KeyboardInterrupt
        return translator.translate(batch)

    sheet, unlucky = tmp_path / "review.xlsx", replace(translator, translate=translate)
    with pytest.raises(KeyboardInterrupt):
        draft_sheet(corpus, unlucky, sheet, batch_size=1)
    assert not sheet.exists()
    with (tmp_path / "review.xlsx.progress").open("a") as journal:
        journal.write('{"a line cut by a ki')
    with pytest.raises(UserError, match="begun with a list"):
        draft_sheet(corpus, replace(translator, name="another"), sheet)
    draft_sheet(corpus, unlucky, sheet, batch_size=1)
    assert len(seen) == 5  # four sentences, and the interrupted one again
    draft_sheet(corpus, translator, tmp_path / "unbroken.xlsx")
    resumed, unbroken = map(openpyxl.load_workbook, (sheet, tmp_path / "unbroken.xlsx"))
    assert list(resumed["review"].values) == list(unbroken["review"].values)


def test_existing_translations_are_their_own_drafts(translator, tmp_path):
    corpus = Corpus({"train": [Row(None, {"en": "a cat", "tr": "bir kedi"})]}, ("en", "tr"))
    draft_sheet(corpus, translator, tmp_path / "review.xlsx")
    assert "bir kedi" in list(openpyxl.load_workbook(tmp_path / "review.xlsx").active.values)[1]


def python(code, timeout=600):
    return command_translator(shlex.join([sys.executable, "-c", code]), "en", "tr", timeout)


def test_a_command_gets_sentences_as_text_and_may_give_scores():
    echo = python("print(input() + '\\t-0.5'); print(input())")
    assert echo.translate(["$(ls) ı", "7"]) == [Translation("$(ls) ı", -0.5), Translation("7")]


@pytest.mark.parametrize(
    ("failing", "message"),
    [
        (python("print('one')"), "given 4 lines and returned 1"),
        (python("raise SystemExit('no quota')"), "status 1.*no quota"),
        (python("import time; time.sleep(600)", timeout=0.1), "within 0.1 s. Raise `timeout`"),
        (command_translator("no-such-translator", "en", "tr"), "Cannot run"),
    ],
)
def test_a_failing_command_writes_no_sheet(corpus, tmp_path, failing, message):
    with pytest.raises(UserError, match=message):
        draft_sheet(corpus, failing, tmp_path / "review.xlsx")
    assert not (tmp_path / "review.xlsx").exists()

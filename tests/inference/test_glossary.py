"""Glossaries and protections, on a translator with random weights, which keeps nothing itself."""

import pytest

from msvdtr_tf import UserError, load
from tests.published_marian import write_marian
from tests.spans import lines_with_spans, lost_spans

ROWS = {"car": "otomobil", "A cat is sleeping.": "Kedi şekerleme yapıyor."}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("glossary") / "opus-mt-tiny"
    write_marian(folder)
    return folder


@pytest.fixture(scope="module")
def translator(folder):
    return load(folder, {"target.max_length": 4, "search.beam": 2})


@pytest.mark.slow
def test_every_span_reaches_the_translation_whatever_the_model_writes(translator):
    lines = lines_with_spans(seed=1, count=60)
    found = [best[0] for best in translator.decode([line for line, _ in lines])]
    assert lost_spans(lines, [each.text for each in found]) == []
    assert all(each.doubtful for each in found)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("terms.csv", "en,tr\n{},{}\n{},{}\n", "utf-8"),
        ("terms.csv", "English;Türkçe\r\n{} ; {}\r\n;\r\n{};{}\r\n", "cp1254"),
        ("terms.csv", "tr,en\n{1},{0}\n{3},{2}\n{1},{0}", "utf-8-sig"),
        ("terms.txt", "en\ttr\tde\n{}\t{}\tWagen\n{}\t{}\t\n", "utf-16"),
    ],
)
def test_a_glossary_is_read_as_spreadsheets_save_it(translator, tmp_path, name, text, encoding):
    cells = [cell for row in ROWS.items() for cell in row]
    (tmp_path / name).write_bytes(text.format(*cells).encode(encoding))
    assert translator.with_glossary(tmp_path / name).glossary == ROWS
    assert translator.glossary == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("en,tr\ncar,otomobil\ncar,araba\n", r"terms.csv:3: 'car' already has .* line 2"),
        ("en,tr\nIt is.,Öyle.\nit is,Evet.\n", "both as 'Öyle.' and as 'Evet.'"),
        ("en,de\ncar,Wagen\n", "needs a column for en and one for tr"),
        ("en,tr\nto film,çekmek\n", "Only en-tr can inflect a verb"),
    ],
)
def test_a_glossary_that_cannot_be_followed_is_refused(translator, tmp_path, text, message):
    (tmp_path / "terms.csv").write_text(text, "utf-8")
    with pytest.raises(UserError, match=message):
        translator.with_glossary(tmp_path / "terms.csv")


@pytest.mark.slow
def test_decode_uses_the_glossary_and_counts_doubtful_lines(cli, folder, tmp_path):
    (tmp_path / "terms.csv").write_text("en,tr\n" + "\n".join(map(",".join, ROWS.items())), "utf-8")
    lines = "a cat is sleeping\nTwo cars are running.\n"
    short = "--set", "target.max_length=4"
    result = cli("decode", folder, "--glossary", tmp_path / "terms.csv", *short, stdin=lines)
    approved, with_term = result.stdout.splitlines()
    assert approved == "Kedi şekerleme yapıyor."
    assert "otomobil" in with_term
    assert "Doubtful translations, to be checked: 1 of 2 (input 2)" in result.stderr

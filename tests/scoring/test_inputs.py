import json
import unicodedata

import pytest

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import read_inputs
from tests.workbooks import workbook

OUTPUTS = {"7": "adam koşuyor", "8": "NA"}
REFERENCES = {"7": ["adam koşuyor", "bir adam, koşar"], "8": ["null"]}
OUTPUTS_TSV = "7\tadam koşuyor\n8\tNA\n"
REFERENCES_TSV = "7\tadam koşuyor\n8\tnull\n7\tbir adam, koşar\n"
RECORDS = [
    {"id": number, "image_id": int(id), "caption": text}
    for number, (id, text) in enumerate(line.split("\t") for line in REFERENCES_TSV.splitlines())
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(outputs, *references, ending=".txt", **options):
        paths = [tmp_path / f"ref{number}{ending}" for number in range(len(references))]
        for path, text in zip([tmp_path / "hyp", *paths], [outputs, *references], strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        inputs = read_inputs([tmp_path / "hyp"], paths, **options)
        return inputs.systems[str(tmp_path / "hyp")], inputs

    return write_and_read


@pytest.mark.parametrize(
    ("references", "ending"),
    [
        (REFERENCES_TSV, ".txt"),
        (REFERENCES_TSV.replace("\n", "\t\r\n\r\n").encode("utf-16"), ".txt"),
        (f"\ufeffTest captions\n\nImage ID\tTR\n{REFERENCES_TSV}", ".tsv"),
        ("tr\ten\tvideo_id\nadam koşuyor\ta\t7\nbir adam, koşar\tb\t7\nnull\tc\t8\n", ".tsv"),
        ('"7"\t"adam koşuyor"\n"7"\t"bir adam, koşar"\n"8"\t"null"\n', ".tsv"),
        ('id,caption\n7,adam koşuyor\n7,"bir adam, koşar"\n8,null\n', ".txt"),
        (REFERENCES_TSV.replace("\t", "; "), ".csv"),
        (REFERENCES_TSV.replace("\t", ";"), ".txt"),
        (json.dumps({"images": [{"id": 7}], "annotations": RECORDS}, indent=1), ".json"),
        (json.dumps([{**record, "image_id": record["image_id"] * 1.0} for record in RECORDS]), ""),
        ("\n".join(map(json.dumps, RECORDS)), ".jsonl"),
        (json.dumps(REFERENCES), ".json"),
        (json.dumps({"annotations": RECORDS, "images": [{"id": 7, "file_name": "8.jpg"}]}), ""),
        ("klip|Türkçe açıklama\n" + REFERENCES_TSV.replace("\t", "|"), ".txt"),
        (REFERENCES_TSV.replace("\t", " "), ".txt"),
        (REFERENCES_TSV.replace("\t", ","), ".csv"),
        (REFERENCES_TSV.replace("\t", ".png#1\t"), ".token"),
        ("id\tref1\tref2\n7\tadam koşuyor\tbir adam, koşar\n8\tnull\t\n", ".tsv"),
        ("adam koşuyor\t7\nnull\t8\nbir adam, koşar\t7\n", ".tsv"),
        (json.dumps([{"caption": texts, "id": id} for id, texts in REFERENCES.items()]), ".json"),
    ],
)
def test_keyed_files_of_any_layout_give_the_same_captions(read, references, ending):
    outputs, inputs = read(OUTPUTS_TSV, references, ending=ending)
    assert (outputs, inputs.references, inputs.language) == (OUTPUTS, REFERENCES, "tr")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\t\nb\tx\n", {"a": "", "b": "x"}),
        ("a\nb\tx\n", {"a": "", "b": "x"}),
        ('a\t"açık tırnak\nb\tx"\n', {"a": '"açık tırnak', "b": 'x"'}),
        ('a\t"adam\r\nkoşuyor"\nb\tx\n', {"a": "adam\nkoşuyor", "b": "x"}),
        ("a\tadam\rkoşuyor\nb\tx\n", {"a": "adam\rkoşuyor", "b": "x"}),
        ("sent1\tbir kuş\nsent2\tx\n", {"sent1": "bir kuş", "sent2": "x"}),
        ("id,source,prediction\na,a bird,kuş\nb,a cat,\n", {"a": "kuş", "b": ""}),
        ("v1\tvideo\n007\tx\n", {"v1": "video", "007": "x"}),
        (unicodedata.normalize("NFD", "kuş\tx\n"), {"kuş": "x"}),
        ('[{"image_id": 7, "caption": "x", "score": 0.5}]', {"7": "x"}),
    ],
)
def test_awkward_outputs_keep_their_rows(read, text, expected):
    assert read(text, "".join(f"{id}\tx\n" for id in expected))[0] == expected


@pytest.mark.parametrize(
    "lines",
    [
        ["Evet, geliyorum.", "Hayır, gelmiyorum."],
        ["3 adam koşuyor", "2 kedi uyuyor", "4 kuş uçuyor"],
        ["Hangi diller", "English, Turkish", "Sağ ol", "Rica ederim"],
        ["Video, izlendi", "Ben, sen"],
        ["[Müzik] başlar", "", "a\tb", "son"],
    ],
)
def test_sentences_are_not_taken_for_a_table(read, lines):
    text = "\n".join(lines)
    assert read(text, text)[0] == lines


def test_a_lone_column_has_a_header_only_if_the_line_counts_say_so(read):
    assert read("a\nb\n", "Video\nkuş\n", ending=".csv")[1].references == [("Video",), ("kuş",)]
    assert read("a\n", "caption\nkuş\n", ending=".csv")[1].references == [("kuş",)]


def test_several_reference_files_are_pooled(read):
    assert read("a\nb\n", "c\nd\n", "e\n\n")[1].references == [("c", "e"), ("d", "")]
    assert read("1\ta\n", "1\tb\n", "1\tc\n")[1].references == {"1": ["b", "c"]}


def test_only_surplus_blank_lines_at_the_end_are_dropped(read):
    assert read("a\n\n \n\n", "a\nb\n")[0] == ["a", ""]


def test_a_corpus_table_gives_plain_outputs_their_references_and_clips(read):
    _, inputs = read("x\ny\n", "video_id\ten\ttr\nv1\tcat\tkedi\nv1\tdog\tköpek\n")
    assert (inputs.references, inputs.groups) == ([("kedi",), ("köpek",)], ["v1", "v1"])
    _, inputs = read("x\n", "en\ttr\ncat\tkedi\n", language="en")
    assert (inputs.references, inputs.groups) == ([("cat",)], None)


def test_the_language_comes_from_the_header_or_is_doubted(read, caplog):
    assert read("1\tx\n", "video_id\ten\n1\tcat\n")[1].language == "en"
    assert read("1\tx\n", "1\ta cat\n" * 50)[1].language == "tr"
    assert "scored as Turkish" in caplog.text


def test_a_language_column_selects_the_rows(read):
    table = "id,Dil,caption\na,English,a bird\na,Türkçe,bir kuş\na,tr-TR,kuş\nb,de,ein Vogel\n"
    assert read("a\tx\n", table)[1].references == {"a": ["bir kuş", "kuş"]}
    assert read("a\tx\n", table, language="İngilizce")[1].references == {"a": ["a bird"]}
    assert read(table, "a\tx\n", language="en")[0] == {"a": "a bird"}
    assert read("a\tx\n", "id,lang,caption\na,en,a bird\n")[1].language == "en"
    with pytest.raises(UserError, match="no 'fr' rows, only de, en, tr"):
        read("a\tx\n", table, language="fr")


@pytest.mark.parametrize(
    ("id", "references"),
    [
        ("kuş", "kuş.jpg\tbir kuş\n"),
        ("kuş.jpg#0", "kuş\tbir kuş\n"),
        ("kuş.mp4", "clips/kuş.avi\tbir kuş\n"),
        ("kuş_2_9", "video,start,end,tr\nkuş,2,9,bir kuş\n"),
        ("kuş", "video,start,end,tr\nkuş,2,9,bir kuş\n"),
    ],
)
def test_ids_match_as_in_training(read, id, references):
    assert read(f"{id}\tx\n", references)[1].references == {id: ["bir kuş"]}


def test_ids_that_agree_as_written_stay_apart(read):
    text = "a.jpg#0\tx\na.jpg#1\ty\n"
    assert read(text, text)[1].references == {"a.jpg#0": ["x"], "a.jpg#1": ["y"]}


def test_namesakes_in_two_folders_are_never_pooled(read):
    with pytest.raises(UserError, match="001"):
        read("001\tx\n", "kuş/001.mp4\tbir kuş\nat/001.mp4\tbir at\n")


def test_systems_may_spell_their_ids_differently(tmp_path):
    for name, id in {"a": "v1", "b": "v1.mp4", "ref": "v1.avi"}.items():
        (tmp_path / name).write_text(f"{id}\t{name}\n")
    inputs = read_inputs([tmp_path / "a", tmp_path / "b"], [tmp_path / "ref"])
    assert list(inputs.systems.values()) == [{"v1": "a"}, {"v1": "b"}]
    assert inputs.references == {"v1": ["ref"]}


@pytest.mark.parametrize(
    ("references", "format"),
    [
        ('{"translation": {"en": "The bird flies.", "tr": "Kuş uçuyor."}}\n' * 2, None),
        ('{"translation": {"en": "The bird flies.", "tr": "Kuş uçuyor."}}\n' * 2, "plain"),
        ("The bird flies.\tKuş uçuyor.\n" * 2, None),
        ("source,target\n" + "The bird flies.,Kuş uçuyor.\n" * 2, None),
    ],
)
def test_parallel_text_serves_plain_outputs(read, references, format):
    outputs, inputs = read("\nKuş.\n", references, format=format)
    assert (outputs, inputs.references) == (["", "Kuş."], [("Kuş uçuyor.",)] * 2)


def test_a_workbook_gives_its_test_sheet_or_else_its_first(read):
    rows = [[7, "adam\nkoşuyor"], [], [8, "null"], [7, "bir adam,\tkoşar"]]
    corpus = workbook(train=[["id", "tr"], [1, "x"]], test=[["Title"], ["id", "tr"], *rows])
    outputs = workbook(first=OUTPUTS.items(), notes=[["by whom"]])
    found, inputs = read(outputs, corpus, ending=".xlsx")
    assert (found, inputs.references) == (OUTPUTS, REFERENCES)
    assert read(workbook(lines=[["a, b"], [], ["c"]]), "x\ny\nz\n")[0] == ["a, b", "", "c"]
    with pytest.raises(UserError, match="hyp is empty"):
        read(workbook(), REFERENCES_TSV)


def test_a_caption_past_the_limit_is_refused_until_it_is_raised_but_a_document_is_not(read):
    long = "a" * 100_001
    with pytest.raises(UserError, match=r"ref0.txt:2 holds 100,001 .*`max_line_length`"):
        read("7\tx\n", f"7\tx\n7\t{long}\n")
    assert read(f"7\t{long}\n", "7\tx\n", max_line_length=100_001)[0] == {"7": long}
    assert read(long, "x")[0] == [long]


def test_the_format_can_be_forced(read):
    assert read("a\tb\n", "c\td\n", format="plain")[0] == ["a\tb"]
    assert read("a\nb\n", "a\tx\nb\ty\n", format="keyed")[0] == {"a": "", "b": ""}


def test_a_subset_drops_references_but_never_outputs(read):
    assert read("8\tx\n", REFERENCES_TSV, subset=True)[1].references == {"8": ["null"]}
    with pytest.raises(UserError, match="'9'"):
        read("8\tx\n9\tx\n", REFERENCES_TSV, subset=True)


@pytest.mark.parametrize(
    ("outputs", "references", "message"),
    [
        ("7\tx\n9\tx\n", REFERENCES_TSV, r"not in \S+hyp: '8'.*not in \S+ref0.txt: '9'"),
        ("a\nb\nc\n", "a\nb\n", r"3 in \S+hyp, 2 in \S+ref0.txt"),
        ("7\tx\n8\tx\n7\ty\n", REFERENCES_TSV, r"hyp:3 is a second output .*hyp:1"),
        ("7\tx\n8 no tab\n", REFERENCES_TSV, "hyp:2 is not id<TAB>text"),
        ("7\tx\n8\tx\n9\tx\ty\n", REFERENCES_TSV, "hyp:3 has 3 columns"),
        ("bir adam\nbir kedi\nbir kuş\n", REFERENCES_TSV, r"ref0.txt has ids, but \S+hyp has none"),
        ("7\tx\n", "id\ten\tde\n7\ta\tb\n", "`language`"),
        ("7\tx\n", 'id,caption\n7,"open\n7,x\n', "ref0.txt:2 has a quoted cell"),
        ("", REFERENCES_TSV, "hyp is empty"),
        ('[{"image_id": 7,\n"caption": }]', REFERENCES_TSV, "hyp:2 is not valid JSON"),
        ('[{"image_id": 7, "caption": null}]', REFERENCES_TSV, "unclear which column"),
        ('[{"image_id": 7}]', REFERENCES_TSV, "unclear which column"),
        ('[{"caption": "x"}]', REFERENCES_TSV, "hyp has none"),
        ('{"7": "x", "7": "y"}', REFERENCES_TSV, "repeats the keys 7"),
    ],
)
def test_faults_are_named(read, outputs, references, message):
    with pytest.raises(UserError, match=message):
        read(outputs, references)

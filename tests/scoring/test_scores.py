import csv
import json
import logging
import random
import unicodedata

import pytest
import sacrebleu
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import METRICS, check_metrics, score

WITHOUT_JAVA = [key for key in METRICS if key != "meteor"]
WORDS = ["bir", "adam", "kadın", "gitar", "çalıyor", "kedi", "süt"]


def sentences(count, seed):
    draw = random.Random(seed)
    return [" ".join(draw.choices(WORDS, k=draw.randint(1, 9))) for _ in range(count)]


def keyed(rows):
    return {f"v{number}": row for number, row in enumerate(rows)}


OUTPUTS = sentences(40, seed=0)
REFERENCES = [sentences(1 + row % 4, seed=row + 1) for row in range(40)]
REFERENCES[::3] = [[*REFERENCES[row], f"{OUTPUTS[row]} evde"] for row in range(0, 40, 3)]


def test_captions_score_as_in_pycocoevalcap_in_total_and_by_item():
    ours = score(keyed(OUTPUTS), keyed(REFERENCES), metrics=WITHOUT_JAVA)
    sides = keyed(REFERENCES), keyed([text] for text in OUTPUTS)
    totals, by_item = Bleu(4).compute_score(*sides, verbose=0)
    expected = {f"bleu_{n + 1}": (totals[n], by_item[n]) for n in range(4)}
    expected["bleu"] = expected["bleu_4"]
    expected["rouge_l"] = Rouge().compute_score(*sides)
    expected["cider"] = Cider().compute_score(*sides)
    for key, (total, items) in expected.items():
        assert total > 0.01
        assert ours.scores[key] == pytest.approx(100 * total)
        assert ours.item_scores[key] == pytest.approx([100 * item for item in items], abs=1e-6)


@pytest.mark.parametrize("tokenize", ["13a", "none", "char"])
def test_rows_score_as_in_sacrebleu_in_total_and_by_item(tokenize):
    outputs = [f"{text.capitalize()}." for text in OUTPUTS]
    rows = [[f"{text}." for text in row] for row in REFERENCES]
    streams = [[row[n] if n < len(row) else None for row in rows] for n in range(5)]
    ours = score(outputs, rows, metrics=["bleu", "chrf", "ter"], tokenize=tokenize)
    assert ours.scores == pytest.approx(
        {
            "bleu": sacrebleu.corpus_bleu(outputs, streams, tokenize=tokenize).score,
            "chrf": sacrebleu.corpus_chrf(outputs, streams).score,
            "ter": sacrebleu.corpus_ter(outputs, streams).score,
        }
    )
    pairs = zip(outputs, rows, strict=True)
    by_item = [sacrebleu.sentence_bleu(*pair, tokenize=tokenize).score for pair in pairs]
    assert ours.item_scores["bleu"] == pytest.approx(by_item)
    assert f"|tok:{tokenize}|" in ours.signatures["bleu"]


@pytest.mark.parametrize("form", [keyed, list])
@pytest.mark.parametrize("padding", [[], [""]])
def test_a_missing_reference_does_not_cancel_the_brevity_penalty(form, padding):
    outputs = ["adam gitar çalıyor şimdi", "kedi"]
    references = [[outputs[0], "bir adam gitar çalıyor"], ["kedi süt içiyor evde", *padding]]
    found = score(form(outputs), form(references), metrics=["bleu"])
    assert round(found.scores["bleu"], 2) == 54.88


@pytest.mark.parametrize("form", [keyed, list])
@pytest.mark.parametrize("space", ["  ", "\r\n", "\t", "\u00a0"])
def test_spaces_and_line_breaks_change_no_score(form, space):
    outputs = [text.replace(" ", space) + space for text in OUTPUTS[:8]]
    references = [[text.replace(" ", space) for text in row] for row in REFERENCES[:8]]
    clean = score(form(OUTPUTS[:8]), form(REFERENCES[:8]), metrics=WITHOUT_JAVA)
    assert score(form(outputs), form(references), metrics=WITHOUT_JAVA) == clean


@pytest.mark.parametrize("empty", ["", "."])
def test_an_empty_caption_scores_zero_and_keeps_its_row(empty):
    references = {"a": ["kedi süt içiyor."], "b": ["adam gitar çalıyor"], "c": ["."]}
    outputs = {"a": empty, "b": "adam gitar çalıyor", "c": empty}
    found = score(outputs, references, metrics=["bleu", "rouge_l", "cider", "chrf"])
    assert found.items == 3
    assert found.scores["rouge_l"] == pytest.approx(100 / 3)
    assert all(values[0] == values[2] == 0 < values[1] for values in found.item_scores.values())


def test_a_system_that_writes_nothing_scores_zero():
    found = score(keyed([""] * 40), keyed(REFERENCES), metrics=["bleu", "rouge_l", "cider"])
    assert set(found.scores.values()) == {0}


@pytest.mark.parametrize(
    ("language", "output", "reference"),
    [
        ("tr", "İKİ KADIN IŞIKTA!", "iki kadın ışıkta"),
        ("tr-TR", unicodedata.normalize("NFD", "Ankara’da kış"), "ankara'da KIŞ"),
        ("en", "I RUN", "i run"),
    ],
)
def test_captions_are_normalised_in_their_language(language, output, reference):
    arguments = {"language": language, "metrics": ["rouge_l"]}
    assert score({1: output}, {1: reference}, **arguments).scores == {"rouge_l": 100}
    untouched = score({1: output}, {1: reference}, normalization="none", **arguments)
    assert untouched.scores == {"rouge_l": 0}


def test_decomposed_letters_in_untouched_text_bring_a_warning(caplog):
    decomposed = [unicodedata.normalize("NFD", "kuş uçuyor")]
    assert score(decomposed, ["kuş uçuyor"]).scores["chrf"] < 100
    assert "decomposed" in caplog.text
    assert score(decomposed, ["kuş uçuyor"], normalization="cased").scores["chrf"] == 100


def test_cider_over_one_clip_warns(caplog):
    assert score({"a": "bir kedi"}, {"a": ["bir kedi"]}, metrics=["cider"]).scores == {"cider": 0}
    assert "0 by construction" in caplog.text


def test_ordinary_scoring_is_silent(capsys, caplog):
    caplog.set_level(logging.INFO)
    score([f"{text} ." for text in OUTPUTS * 3], REFERENCES * 3)
    score(keyed(OUTPUTS), keyed(REFERENCES), metrics=["bleu", "rouge_l", "cider"])
    assert capsys.readouterr() == ("", "")
    assert not caplog.records


@pytest.mark.parametrize(
    ("outputs", "references", "message"),
    [
        ({"a": "x", "b": "x"}, {"a": "x", "c": "x"}, "not in the outputs: 'c'.*references: 'b'"),
        (["x", "y", "z"], ["x", "y"], "3 in the outputs, 2 in the references"),
        ({"a": "x"}, ["x"], "Only one"),
        ("kedi", "kedi", "not one string"),
        ({"a": ["x"]}, {"a": ["x"]}, "one string for each"),
        (["x"], [[]], "one or more strings"),
        (["x"], [None], "one or more strings"),
        ([], [], "nothing to score"),
        (["x"], [" "], "Every reference is empty"),
    ],
)
def test_what_does_not_pair_up_is_refused(outputs, references, message):
    with pytest.raises(UserError, match=message):
        score(outputs, references)


def test_names_of_metrics_and_tokenisers_are_checked():
    assert check_metrics("BLEU-1, ROUGE-L,bleu_1") == ("bleu_1", "rouge_l")
    with pytest.raises(UserError, match="Did you mean cider"):
        check_metrics(["cidr"])
    with pytest.raises(UserError, match="Did you mean 13a"):
        score(["a"], ["a"], tokenize="13b")


def test_item_scores_are_saved_with_ids_that_stay_text(tmp_path):
    texts = {"=1+1": "bir kedi", "-a_b_5_15": "bir adam", "007": "süt"}
    found = score(texts, texts, metrics=["rouge_l"])
    for name in ("items.csv", "items.json", "items.jsonl"):
        found.save_items(tmp_path / name)
    table = list(csv.reader((tmp_path / "items.csv").read_text().splitlines()))
    assert [row[0] for row in table] == ["id", "'=1+1", "'-a_b_5_15", "007"]
    records = [{"id": id, "rouge_l": 100} for id in texts]
    assert json.loads((tmp_path / "items.json").read_text()) == records
    assert list(map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines())) == records


def exact_match(hypothesis, references):
    return hypothesis in references


def test_a_function_is_a_metric_beside_the_named_ones():
    outputs = {"a": "Bir KEDİ.", "b": "bir köpek", "c": "kuş", "d": "at"}
    references = {"a": ["kedi", "bir kedi"], "b": ["bir kuş"], "c": ["ev"], "d": ["eşek"]}
    found = score(outputs, references, metrics=["rouge_l", exact_match])
    assert list(found.scores) == ["rouge_l", "exact_match"]
    assert (found.scores["exact_match"], found.item_scores["exact_match"]) == (0.25, [1, 0, 0, 0])
    assert "function:exact_match" in found.signatures["exact_match"]


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ([lambda *_: 1, lambda *_: 2], "Two of `metrics` are called <lambda>"),
        ([lambda *_: {"score": 1}], "returned {'score': 1} for item 1"),
        ([lambda *_: float("nan")], "returned nan for item 1"),
    ],
)
def test_a_function_that_cannot_serve_as_a_metric_is_named(metrics, message):
    with pytest.raises(UserError, match=message):
        score(["bir kedi"], ["bir kedi"], metrics=metrics)

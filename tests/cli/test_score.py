import json
import shutil
import subprocess
import sys

import pytest

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="METEOR needs Java")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "hyp.tsv": "b\tKedi.\na\tAdam gitar çalıyor şimdi.\n",
        "ref.tsv": "a\tadam gitar çalıyor şimdi\na\tbir adam gitar çalıyor\n"
        "b\tkedi süt içiyor evde\n",
        "hyp.txt": "adam gitar çalıyor şimdi\nkedi\n",
        "first.txt": "adam gitar çalıyor şimdi\nkedi süt içiyor evde\n",
        "second.txt": "bir adam gitar çalıyor\n\n",
    }.items():
        (tmp_path / name).write_text(text, encoding="utf-8")


@needs_java
def test_keyed_files_get_the_four_caption_metrics_as_json(cli):
    printed = json.loads(cli("score", "--hyp", "hyp.tsv", "--ref", "ref.tsv", "--json").stdout)
    assert list(printed) == ["scores", "signatures", "items"]
    assert list(printed["scores"]) == ["bleu", "meteor", "rouge_l", "cider"]
    assert list(printed["signatures"]) == list(printed["scores"])
    assert (round(printed["scores"]["bleu"], 2), printed["items"]) == (54.88, 2)


@pytest.mark.parametrize("more", [["second.txt"], ["--ref", "second.txt"]])
def test_plain_files_get_bleu_and_chrf_as_a_table(cli, more):
    lines = cli("score", "--hyp", "hyp.txt", "--ref", "first.txt", *more).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["Metric", "BLEU", "chrF", "Items:"]
    assert lines[1].split()[1] == "54.88"
    assert "nrefs:var" in lines[1]


def test_outputs_from_standard_input_and_scores_by_item(cli, tmp_path):
    options = ["--metrics", "rouge_l", "--per-item", "items.tsv"]
    cli("score", "--hyp", "-", "--ref", "ref.tsv", *options, stdin="a\tbir adam gitar çalıyor\nb\t")
    assert (tmp_path / "items.tsv").read_text() == "id\trouge_l\na\t100.0\nb\t0.0\n"


def test_without_java_the_note_goes_to_standard_error(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("score", "--hyp", "hyp.tsv", "--ref", "ref.tsv", "--json")
    assert result.exit_code == 0
    assert list(json.loads(result.stdout)["scores"]) == ["bleu", "rouge_l", "cider"]
    assert "METEOR is left out" in result.stderr
    assert cli("score", "--hyp", "hyp.tsv", "--ref", "ref.tsv", "--metrics=meteor").exit_code == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ref", "absent.txt"], "Cannot read absent.txt"),
        (["--ref", "ref.tsv"], "hyp.txt has none"),
        (["--ref", "first.txt", "--metrics", "blue"], "Did you mean bleu?"),
        (["--ref", "first.txt", "--tokenize", "int"], "Did you mean intl?"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(cli, options, message):
    result = cli("score", "--hyp", "hyp.txt", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("command", [["score", "--hyp"], ["compare"]])
@pytest.mark.parametrize("name", ["ref.tsv", "./hyp.tsv", "here/ref.tsv"])
def test_item_scores_never_replace_an_input(cli, tmp_path, command, name):
    (tmp_path / "here").symlink_to(tmp_path)
    before = (tmp_path / name).read_bytes()
    result = cli(*command, "hyp.tsv", "--ref", "ref.tsv", "--metrics=bleu", "--per-item", name)
    assert (result.exit_code, (tmp_path / name).read_bytes()) == (2, before)
    assert "would replace an input" in result.stderr


def test_scoring_imports_no_tensorflow_and_no_corpus_tools():
    unused = [
        f"msvdtr_tf.corpus.{tool}" for tool in ("checking", "drafting", "sheet", "statistics")
    ]
    code = (
        "import sys; from msvdtr_cli.main import main;"
        "main(['score', '--hyp', 'hyp.txt', '--ref', 'first.txt'], standalone_mode=False);"
        f"sys.exit(' '.join(sys.modules.keys() & {['tensorflow', *unused]}) or None)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@needs_java
@pytest.mark.slow
def test_the_published_msvd_scores(cli, real_data):
    outputs = real_data / "scoring/msvd_scn_test.tsv"
    references = real_data / "msvd/full_english/sents_test_lc_nopunc.txt"
    result = cli("score", "--hyp", outputs, "--ref", references, "--lang", "en", "--json")
    expected = {"bleu": 51.096, "meteor": 33.541, "rouge_l": 70.554, "cider": 77.673}
    assert json.loads(result.stdout)["scores"] == pytest.approx(expected, abs=0.0005)


def test_the_published_multi30k_bleu(cli, real_data):
    outputs, references = (real_data / f"scoring/multi30k_{n}.de" for n in ("output", "reference"))
    options = ["--lang", "de", "--tokenize", "none", "--metrics", "bleu", "--json"]
    result = cli("score", "--hyp", outputs, "--ref", references, *options)
    assert round(json.loads(result.stdout)["scores"]["bleu"], 2) == 32.81

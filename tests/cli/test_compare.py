import json

import pytest


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, line in {
        "ref.txt": "bir adam {row} kez gitar çalıyor",
        "base.txt": "bir adam {clip} kez gitar çalıyor",
        "worse.txt": "bir kedi",
        "clips.txt": "v{clip}",
    }.items():
        lines = [line.format(row=row, clip=row // 2) for row in range(80)]
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")


def test_the_table_marks_only_real_differences(cli):
    result = cli("compare", "--ref", "ref.txt", "base.txt", "worse.txt", "base.txt")
    rows = result.stdout.splitlines()[1:4]
    assert [row.split()[1] for row in rows] == ["base.txt", "worse.txt", "base.txt"]
    assert [row.endswith("*") for row in rows] == [False, True, False]


def test_json_and_item_scores_with_resampling_by_clip(cli, tmp_path):
    options = ["--clips", "clips.txt", "--resamples", 99, "--per-item", "items.json", "--json"]
    printed = json.loads(cli("compare", "--ref=ref.txt", "base.txt", "worse.txt", *options).stdout)
    assert (printed["baseline"], printed["items"], printed["units"]) == ("base.txt", 80, 40)
    assert printed["systems"]["worse.txt"]["bleu"]["p_value"] == 0.01
    assert printed["signatures"]["chrf"].startswith("bs:99|seed:12345|unit:clip|")
    records = json.loads((tmp_path / "items.json").read_text())
    assert [record["system"] for record in records] == ["base.txt"] * 80 + ["worse.txt"] * 80


@pytest.mark.parametrize(
    ("clips", "message"),
    [("v1\nv2\n", "2 lines for 80 items"), ("v1\n\n" * 40, "clips.txt:2 is blank")],
)
def test_a_faulty_file_of_clips_is_refused(cli, tmp_path, clips, message):
    (tmp_path / "clips.txt").write_text(clips)
    result = cli("compare", "--ref", "ref.txt", "--clips", "clips.txt", "base.txt", "worse.txt")
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("base.txt worse.txt", "Missing option '--ref'"),
        ("--ref ref.txt base.txt .", ". is a folder"),
        ("--ref ref.txt base.txt --split val", "--split applies only when comparing runs"),
        (". --lang en", "--lang applies only when comparing files"),
    ],
)
def test_files_and_runs_are_not_mixed(cli, words, message):
    result = cli("compare", *words.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.slow
def test_the_wmt18_systems_compare_as_in_sacrebleu(cli, real_data):
    names = ("reference", "uedin", "nict", "rwth")
    paths = [real_data / f"scoring/wmt18_{name}.tr" for name in names]
    printed = json.loads(cli("compare", "--ref", *paths, "--metrics", "bleu", "--json").stdout)
    found = [system["bleu"] for system in printed["systems"].values()]
    assert [round(estimate["score"], 2) for estimate in found] == [19.51, 19.18, 17.20]
    assert [round(estimate["p_value"], 3) for estimate in found[1:]] == [0.058, 0.001]

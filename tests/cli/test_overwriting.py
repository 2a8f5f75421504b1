"""No output of `evaluate` or `report` may replace one of its inputs."""

import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored/format-1/architectures"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "cgru", "run")
    Path("data").mkdir()
    for name in ("data/test.tsv", "data/references.txt"):
        shutil.copy(STORED / "pairs.tsv", name)


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("evaluate run --data data --per-item data/test.tsv", "data/test.tsv"),
        ("evaluate run --data data --per-item run/manifest.json", "run/manifest.json"),
        ("evaluate run --data data/references.txt --save data", "data/references.txt"),
        ("report run --data data --out data/test.tsv", "data/test.tsv"),
    ],
)
def test_an_input_is_never_replaced(cli, command, victim):
    before = Path(victim).read_bytes()
    result = cli(*command.split())
    assert (result.exit_code, Path(victim).read_bytes()) == (2, before)
    assert "would replace an input" in result.stderr


@pytest.mark.slow
def test_earlier_outputs_beside_the_inputs_may_be_replaced(cli):
    Path("run/items.tsv").write_text("old")
    result = cli("evaluate", "run", "--data=data", "--save=data", "--per-item=run/items.tsv")
    assert result.exit_code == 0, result.stderr
    assert Path("run/items.tsv").read_text().startswith("id\tbleu")

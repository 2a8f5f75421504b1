import ast
import re
from pathlib import Path

import pytest

import msvdtr_tf
from msvdtr_cli.messages import FlagFormatter
from msvdtr_cli.score import score

LIBRARY = Path(msvdtr_tf.__file__).parent


def test_one_mistake_names_a_parameter_in_python_and_a_flag_in_a_command(cli, tmp_path):
    with pytest.raises(msvdtr_tf.UserError, match="`held_out` must be"):
        msvdtr_tf.ReadOptions(held_out=0.7)
    (tmp_path / "pairs.tsv").write_text("en\ttr\nGood morning.\tGünaydın.\n", "utf-8")
    result = cli("data", "stats", tmp_path / "pairs.tsv", "--target", "en", "--source", "en")
    assert "--source and --target are both en" in result.stderr


def test_only_the_commands_own_flags_are_put_in():
    message = "Give `language`, or `format='plain'`, but not `n_best` or `caption`."
    expected = "Give --lang, or --format plain, but not `n_best` or `caption`."
    assert FlagFormatter(score).with_flags(message) == expected


def test_no_error_of_the_library_names_a_flag_outside_a_whole_command():
    found = []
    for path in LIBRARY.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Raise):
                text = ast.unparse(node)
                if re.search(r"(?<![-\w])--[a-z]", text) and "msvdtr-tf " not in text:
                    found.append(f"{path.relative_to(LIBRARY)}:{node.lineno}")
    assert found == []

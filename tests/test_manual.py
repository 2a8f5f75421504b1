"""What the manual tells a user to type, or to follow, must exist."""

import re
import shlex
from dataclasses import asdict
from itertools import pairwise
from operator import attrgetter
from pathlib import Path

import click
import pytest

from msvdtr_cli.main import main
from msvdtr_tf.config import Config, Section
from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.presets import list_presets
from msvdtr_tf.serving.limits import RequestLimits, ServerLimits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SETTINGS = {
    f"{name}.{key}"
    for name, field in Config.model_fields.items()
    if isinstance(field.annotation, type) and issubclass(field.annotation, Section)
    for key in field.annotation.model_fields
}


def commands_in(page):
    for language, block in FENCED.findall(page.read_text("utf-8")):
        if language == "sh":
            for line in re.findall(r"\bmsvdtr-tf ([^|&>\n]*)", block.replace("\\\n", " ")):
                yield shlex.split(line, comments=True)


def parse(words):
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        name, *words = words
        command = command.get_command(context, name)
        assert command, f"no command {name}"
    command.make_parser(click.Context(command)).parse_args(list(words))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_command_has_the_flags_presets_and_settings_that_it_names():
    commands = [words for page in PAGES for words in commands_in(page)]
    assert len(commands) > 50
    of_the_example = (ROOT / "examples" / "plugin").glob("*/presets/*.toml")
    presets = {*list_presets(), *(file.stem for file in of_the_example)}
    for words in commands:
        parse(words)
        for flag, value in pairwise(words):
            if flag == "--preset" and not value.startswith("$"):
                assert value in presets, words
            if flag == "--set" and not value.startswith("model."):
                assert value.partition("=")[0] in SETTINGS, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_page_and_a_heading(page):
    prose = FENCED.sub("", page.read_text("utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_lists_each_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_each_limit_is_stated_with_its_default():
    rows = (ROOT / "docs" / "limits.md").read_text("utf-8").splitlines()
    config = Config(task="caption", model={"architecture": "any"})
    names = [name for name in SETTINGS if ".max_" in name and not name.endswith("max_subwords")]
    limits = {name: attrgetter(name)(config) for name in names}
    for name, value in asdict(ReadOptions()).items():
        if name.startswith("max_"):
            limits["--" + name.replace("_", "-")] = value
    limits |= {f"export --max-{name}": value for name, value in asdict(RequestLimits()).items()}
    for name, value in asdict(ServerLimits()).items():
        limits["serve --max-" + name.replace("_", "-")] = value
    assert len(limits) >= 12
    for name, value in limits.items():
        assert any(f"`{name}`" in row and re.search(rf"\| {value:,}(,? )", row) for row in rows), (
            name
        )


def test_each_setting_and_preset_is_explained():
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    names = [*(setting.partition(".")[2] for setting in SETTINGS), *list_presets()]
    assert [name for name in names if f"`{name}`" not in page] == []

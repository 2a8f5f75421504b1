"""Reads the files that give each clip a second name, such as MSVD's youtube_mapping.txt."""

import logging
from pathlib import Path

from msvdtr_tf.corpus.filenames import is_litter, without_media_ending
from msvdtr_tf.corpus.lines import read_lines
from msvdtr_tf.corpus.reading.delimited import read_records
from msvdtr_tf.corpus.reading.files import split_named, words_of
from msvdtr_tf.corpus.reading.table import filled
from msvdtr_tf.errors import UserError

logger = logging.getLogger(__name__)


def is_id_map(filename: str) -> bool:
    """Tell whether a file's name marks it as a mapping of ids."""
    path = Path(filename)
    words = words_of(path.stem)
    named = {"map", "mapping", "mappings"} & {*words} and not any(map(split_named, words))
    return bool(named) and path.suffix.lower() in (".txt", ".tsv", ".csv") and not is_litter(path)


def find_id_map(folder: Path) -> dict[str, str]:
    """Read the mapping file in `folder`, if there is one."""
    files = sorted(file for file in folder.glob("*") if is_id_map(file.name))
    return parse_id_map(read_lines(files[0]), str(files[0])) if files else {}


def parse_id_map(lines: list[str], name: str) -> dict[str, str]:
    """Read lines of two names each, and map each name to the other."""
    aliases: dict[str, str] = {}
    for number, cells in read_records(lines, name):
        names = filled([cell.strip(' "') for cell in cells]) if cells[1:] else cells[0].split()
        if len(names) != 2:
            raise UserError(
                f"{name}:{number} does not hold two names, as each line of an id mapping must. "
                "Correct it, or name the right file with `id_map`."
            )
        first, second = map(without_media_ending, names)
        if (
            aliases.setdefault(first, second) != second
            or aliases.setdefault(second, first) != first
        ):
            raise UserError(
                f"{name}:{number} pairs {first} with {second}, and an earlier line gives one of "
                "them another partner. Keep one of the lines."
            )
    logger.info("%s: a mapping of ids.", name)
    return aliases

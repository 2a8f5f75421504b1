"""`msvdtr-tf search`."""

import json
from pathlib import Path

import click

from .run_options import POSITIVE
from .startup import start_tensorflow


@click.command()
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), metavar="DIR"
)
@click.argument("query", nargs=-1, required=True, metavar="QUERY")
@click.option(
    "--top", type=POSITIVE, default=10, show_default=True, metavar="N", help="Show up to N shots."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print a JSON object for each shot, with its score."
)
def search(folder: Path, query: tuple[str, ...], top: int, as_json: bool) -> None:
    """Find shots in a captioned archive by a phrase.

    DIR is an --output-dir of `caption`. QUERY says in Turkish or English what the shot shows, such
    as "bisiklete binen adam". It is compared with each shot's picture and captions. The best shots
    are printed first, as file<TAB>start<TAB>end<TAB>caption.
    """
    start_tensorflow()
    from msvdtr_tf.archive import Catalog
    from msvdtr_tf.inference.writers import decimal, tsv_row

    hits = Catalog(folder).search(" ".join(query), top)
    for hit in hits:
        segment = hit.shot.segment
        caption = segment.captions[next(iter([*hit.shot.corrected, *segment.captions]))]
        row = tsv_row([str(hit.path), decimal(segment.start), decimal(segment.end), caption])
        line = json.dumps(hit.to_dict(), ensure_ascii=False) if as_json else row
        click.echo(line.encode(errors="backslashreplace"))
    if not hits:
        click.echo("No shot matches.", err=True)

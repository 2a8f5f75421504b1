"""`msvdtr-tf score`."""

from pathlib import Path

import click

from . import score_options as shared


@click.command()
@click.option(
    "--hyp",
    "outputs",
    type=shared.INPUT_FILE,
    required=True,
    help="The file with the system's outputs (hypotheses). Use - for standard input.",
)
@shared.file_options
@click.argument("more_references", nargs=-1, type=shared.INPUT_FILE, metavar="[MORE REFERENCES]...")
@shared.metrics_option
@shared.tokenize_option
@shared.stock_meteor_option
@shared.per_item_option
@shared.json_option
def score(
    outputs: str,
    references: tuple[str, ...],
    more_references: tuple[str, ...],
    format: str | None,
    language: str | None,
    normalization: str | None,
    subset: bool,
    encoding: str | None,
    max_line_length: int,
    metrics: tuple[str, ...] | None,
    tokenize: str | None,
    stock_meteor: bool,
    per_item: Path | None,
    as_json: bool,
) -> None:
    """Score captions or translations against references.

    Keyed files (id<TAB>text, or COCO's JSON) are paired by id and scored as coco-caption does.
    Plain files, with one sentence per line, are paired by line and scored as sacrebleu does.

    \b
      msvdtr-tf score --hyp captions.tsv --ref test.tsv
      msvdtr-tf score --hyp output.de --ref a.de b.de --lang de --metrics bleu,ter
    """
    from msvdtr_tf import scoring
    from msvdtr_tf.storage.atomic import refuse_overwrite

    shared.require_references(references)
    refuse_overwrite([per_item], [outputs, *references, *more_references])
    inputs = scoring.read_inputs(
        [outputs],
        references + more_references,
        format=format,
        language=language,
        subset=subset,
        encoding=encoding,
        max_line_length=max_line_length,
    )
    (hypotheses,) = inputs.systems.values()
    scores = scoring.score(
        hypotheses,
        inputs.references,
        language=inputs.language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=normalization,
        stock_meteor=stock_meteor,
    )
    shared.print_scores(scores, as_json, per_item)

"""`msvdtr-tf presets`."""

from typing import Any

import click

from .run_options import POSITIVE, set_option
from .score_options import print_table
from .startup import start_tensorflow


def _parse_sizes(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    sizes = [click.IntRange(min=5)(part, option, context) for part in text.split(",")]
    if len(sizes) > 2:
        raise click.BadParameter("give SOURCE,TARGET, or one size for both.")
    return sizes[0], sizes[-1]


@click.command()
@click.argument("name", required=False)
@click.option(
    "--vocabularies",
    metavar="SOURCE,TARGET",
    default="9321,7900",
    callback=_parse_sizes,
    help="The vocabulary sizes to count parameters with.  [default: 9321,7900, as in the "
    "MSVD-Turkish paper]",
)
@click.option(
    "--feature-width",
    type=POSITIVE,
    default=4096,
    show_default=True,
    help="The size of a frame's feature vector, for counting parameters.",
)
@set_option
def presets(
    name: str | None, vocabularies: tuple[int, int], feature_width: int, settings: dict[str, Any]
) -> None:
    """List the presets, or show one of them.

    A preset is a named model with its training settings, for `fit --preset`. With a NAME, the
    command prints all of that preset's settings and its number of parameters.
    """
    from msvdtr_tf.presets import DEFAULT_PRESETS, list_presets, resolve_config, user_settings

    if name is None:
        rows = [
            (name, resolve_config(name, {}).task + "*" * (name in DEFAULT_PRESETS.values()), text)
            for name, text in list_presets().items()
        ]
        print_table([("Preset", "Task (*: its default)", "What it is"), *rows], alignment="<<<")
        return

    config = resolve_config(name, user_settings(None, settings))
    start_tensorflow()
    from msvdtr_tf.models.registry import architecture_of, build_model, complete_model_settings
    from msvdtr_tf.storage.run import config_as_toml
    from msvdtr_tf.token_ids import SPECIAL_PIECES

    config = complete_model_settings(config)
    source, target = vocabularies
    if config.model.arguments.get("shared_embeddings"):
        source = target
    architecture = architecture_of(config)
    if published := architecture.published_vocabulary(config):
        target = len(SPECIAL_PIECES) + len(published.pieces)
    feature_width = architecture.published_feature_width(config) or feature_width
    model = build_model(config, target, source, feature_width)
    sizes = [f"source vocabulary {source}"] * config.reads_text + [f"target vocabulary {target}"]
    sizes += [f"feature width {feature_width}"] * config.reads_video
    click.echo(config_as_toml(config))
    click.echo(f"# {model.count_trainable():,} parameters with {', '.join(sizes)}")

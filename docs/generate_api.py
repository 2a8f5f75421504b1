"""Writes docs/api.md from the public docstrings. Run it as `python docs/generate_api.py`.

griffe reads the source without importing it, so this needs no TensorFlow.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import griffe
import griffe2md
import mdformat

PAGE = Path(__file__).with_name("api.md")
# Every name in a package's `__all__` is public. So are these, from otherwise private modules.
OTHER_NAMES = {
    "config": ["Section", "TextSettings", "VideoSettings"],
    "corpus.downloading": ["download_msvd_turkish"],
    "corpus.sample": ["make_sample"],
    "inference.captioner": ["CaptionedFile", "Segment"],
    "inference.decode": ["run_translator", "subtitle", "translate_captions"],
    "inference.evaluate": ["Outputs"],
    "inference.subtitles": ["format_subtitles"],
    "models.testing": ["check_contract"],
    "serving.app": ["create_app"],
    "serving.limits": ["RequestLimits", "ServerLimits"],
    "serving.server": ["serve"],
    "serving.service": ["Service"],
    "storage.features": ["ArrayFeatures", "FeatureOrigin", "Features", "open_features"],
    "video.extraction": ["extract"],
}
# These are in a package's `__all__` for the other packages' sake, and are not public.
INTERNAL = {
    "Captioner.caption_parts",
    "Captioner.split",
    "Predictor",
    "Rules",
    "build_model",
    "check_metrics",
    "choose_languages",
    "command_translator",
    "decode_lines",
    "degrade",
    "feature_origin",
    "keep_clips",
    "match_ids",
    "plot_distributions",
    "read_lines",
    "read_stems",
    "rules_for",
    "stream_text",
}
INTRODUCTION = """\
# Python API

The public functions and classes, by the module to import them from. The
[tutorial](tutorial.md#terms) defines the terms that they use.

This page is generated from the docstrings. After changing one, run `python docs/generate_api.py`,
which needs the `test` extra.
"""
_STYLE: griffe2md.ConfigDict = {
    "heading_level": 3,
    "inherited_members": False,
    "line_length": 10_000,  # or signatures would be formatted by Black, wherever it is installed
    "members_order": "source",
    "show_bases": False,
    "show_if_no_docstring": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "summary": False,
}


def load_package() -> griffe.Module:
    """Parse the library's source."""
    return griffe.load(
        "msvdtr_tf",
        search_paths=[PAGE.parents[1]],
        allow_inspection=False,
        docstring_parser="google",
        docstring_options={
            "returns_multiple_items": False,
            "returns_named_value": False,
            "warnings": False,
        },
    )


def public_objects(package: griffe.Module) -> Iterator[tuple[griffe.Module, griffe.Object]]:
    """Yield each public function and class once, with the first module that offers it."""
    packages = [module for module in package.modules.values() if not module.is_alias]
    names = {module.name: module.exports for module in packages if module.is_init_module}
    modules = [(package, package.exports)]
    modules += [(package[name], listed) for name, listed in sorted((names | OTHER_NAMES).items())]
    seen = set()
    for module, listed in modules:
        for name in sorted(set(listed or ()) - INTERNAL):
            found = module[name].final_target if module[name].is_alias else module[name]
            if found.is_module:  # it hides the function of the same name that the package exports
                found = found[name]
            if (found.is_function or found.is_class) and found.path not in seen:
                seen.add(found.path)
                yield module, found


def render(package: griffe.Module) -> str:
    """Return the text of the page."""
    sections: dict[str, list[str]] = {}
    templates = griffe2md.prepare_env()  # once, since compiling them is slow
    for module, found in public_objects(package):
        for name in [name for name in found.members if f"{found.name}.{name}" in INTERNAL]:
            del found.members[name]
        template = templates.get_template(f"{found.kind.value}.md.jinja")
        text = mdformat.text(template.render(griffe2md.prepare_context(found, _STYLE)))
        sections.setdefault(module.path, []).append(_tidy(text))
    contents = "".join(f"- [`{path}`](#{path.replace('.', '')})\n" for path in sections)
    parts = [f"## `{path}`\n\n" + "\n".join(texts) for path, texts in sections.items()]
    return "\n".join([INTRODUCTION, contents, *parts])


def _tidy(text: str) -> str:
    """Wrap long signatures, and unlink type names, most of which have no entry on the page."""

    def wrap(signature: re.Match[str]) -> str:
        return textwrap.fill(signature[0], 100, subsequent_indent="    ", break_on_hyphens=False)

    text = re.sub(r"(?<=```python\n).*", wrap, text)
    return re.sub(r"\[([^\[\]]+)\]\(#[^)]*\)", r"\1", text)


if __name__ == "__main__":
    PAGE.write_text(render(load_package()), "utf-8")

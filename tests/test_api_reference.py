"""docs/api.md must be current and complete, and so must the docstrings that it is made from."""

import griffe
import pytest

from docs import generate_api

# Keras documents these methods. A layer describes the arguments of `call` in its own docstring.
KERAS_METHODS = {
    "build",
    "call",
    "compute_mask",
    "compute_output_shape",
    "compute_output_spec",
    "from_config",
    "get_config",
}


@pytest.fixture(scope="module")
def package():
    return generate_api.load_package()


def described(found, *kinds):
    sections = found.docstring.parsed if found.docstring else []
    return [item for section in sections if section.kind.value in kinds for item in section.value]


def gaps_in(found):
    """Yield what the docstring of a function or a class, and those of its methods, leave out."""
    if not found.docstring:
        yield f"{found.path} has no docstring"
        return
    named = {item.name.lstrip("*") for item in described(found, "parameters", "attributes")}
    is_inherited = found.is_class and "__init__" not in found.members  # the base class says it
    arguments = {each.name for each in found.parameters if not is_inherited} - {"self", "cls"}
    for name in sorted(arguments - named - {"kwargs"}):
        yield f"{found.path} does not describe {name}"
    if found.is_function:
        for name in sorted(named - arguments):
            yield f"{found.path} describes {name}, which it does not take"
        gives = str(found.returns) != "None"
        if gives and arguments and not described(found, "returns", "yields"):
            yield f"{found.path} does not describe its result"
        return
    inherited = {name for base in found.mro() for name in base.members} | KERAS_METHODS
    for name, member in found.members.items():
        if member.is_function and not name.startswith("_") and name not in inherited:
            yield from gaps_in(member)


@pytest.mark.slow
def test_the_page_is_current(package):
    is_current = generate_api.PAGE.read_text("utf-8") == generate_api.render(package)
    assert is_current, "Run: python docs/generate_api.py"


def test_public_functions_and_classes_describe_their_arguments_and_results(package):
    objects = [found for _, found in generate_api.public_objects(package)]
    assert len(objects) > 50
    assert [gap for found in objects for gap in gaps_in(found)] == []


def test_an_incomplete_docstring_is_noticed():
    source = (
        'def add(a, b) -> int:\n    """Add.\n\n    Args:\n        a: A.\n        c: C.\n    """'
    )
    with griffe.temporary_visited_module(source, docstring_parser="google") as module:
        assert list(gaps_in(module["add"])) == [
            "module.add does not describe b",
            "module.add describes c, which it does not take",
            "module.add does not describe its result",
        ]

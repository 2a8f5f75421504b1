"""Maps cli/ to the package name msvdtr_cli; everything else is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["msvdtr_tf", "msvdtr_tf.*"]), "msvdtr_cli"],
    package_dir={"msvdtr_cli": "cli"},
    package_data={
        "": ["*.toml", "*.html", "*.css", "*.js", "*.pyi", "py.typed"],
        "msvdtr_tf": ["weights/**/*", "language/*.txt"],
    },
)

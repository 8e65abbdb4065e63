"""Finds the models of a folder."""

import re
from pathlib import Path
from typing import TypeAlias

from .._errors import InvalidArgument, NoSuchFile

# The file of each version of each model. The latest version comes last.
Repository: TypeAlias = dict[str, dict[str, Path]]


def scan(folder: Path) -> Repository:
    """Each `NAME/VERSION/model.onnx`, and each `NAME.onnx` as version 1."""
    if not folder.is_dir():
        raise NoSuchFile(f"{folder} is not a folder")
    folder = folder.resolve()
    models: Repository = {}
    for path in sorted(folder.glob("[!.]*/[!.]*/model.onnx"), key=_version_order):
        models.setdefault(path.parent.parent.name, {})[path.parent.name] = path
    for path in sorted(folder.glob("[!.]*.onnx")):
        if path.stem in models:
            raise InvalidArgument(f'{folder} has two models called "{path.stem}"')
        models[path.stem] = {"1": path}
    if not models:
        raise NoSuchFile(f"{folder} has no NAME.onnx and no NAME/VERSION/model.onnx")
    return models


def _version_order(path: Path) -> tuple[list[int], str]:
    version = path.parent.name
    return [int(number) for number in re.findall(r"\d+", version)], version

"""These tests run against the wheel, in an environment of their own: see `.ci/wheel`."""

import pytest
from serving import MODELS, save


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("some models")
    for name, graph in MODELS.items():
        save(graph, folder / name)
    return folder

import pytest
from small_models import affine, open_model


@pytest.fixture(scope="session")
def session():
    return open_model(affine())


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "affine.onnx"
    path.write_bytes(affine().SerializeToString())
    return path

"""Which adapter a session gets, and what it tells of it."""

import pytest
from small_models import X, affine, open_model, python

import opweave
from opweave import _native
from opweave._providers import selection

WEBGPU = "WebGpuExecutionProvider"


def on(options):
    return open_model(affine(), providers=[(WEBGPU, options)])


@pytest.fixture
def opened(monkeypatch):
    """On a machine with two GPUs and a software driver: the adapters that are asked for."""
    adapters = [("A", "vulkan", "discrete"), ("B", "vulkan", "discrete"), ("C", "", "software")]
    asked, device = [], selection.open_device({})
    monkeypatch.setattr(_native, "adapters", lambda: adapters)
    monkeypatch.setattr(selection, "_gpus", selection._gpus.__wrapped__)
    monkeypatch.setattr(selection, "_open", lambda adapter, _: asked.append(adapter) or device)
    return asked


def test_a_session_tells_its_adapter_kind_and_tier():
    listed = opweave.get_ep_devices()[0].device.metadata
    info = on({"adapter": "0", "tier": "baseline"}).get_device_info()
    assert (info.adapter, info.kind) == (listed["Description"], listed["kind"])
    assert (info.backend, info.tier) == (listed["backend"], "baseline")


def test_hardware_can_be_required(session, model_path):
    program = """
import sys, opweave
try:
    print(opweave.InferenceSession(sys.argv[1]).get_device_info().kind)
except opweave.Fail as error:
    print(error)
"""
    printed = python("-c", program, model_path, OPWEAVE_REQUIRE_HARDWARE="1").stdout
    info = session.get_device_info()
    assert on({"require_hardware": False}).get_device_info() == info
    if info.kind == "software":
        with pytest.raises(opweave.Fail, match="hardware is required") as refusal:
            on({"require_hardware": True})
        assert printed == f"{refusal.value}\n"
    else:
        assert on({"require_hardware": True}).get_device_info() == info
        assert printed == f"{info.kind}\n"
    with pytest.raises(opweave.InvalidArgument, match="True or False"):
        on({"require_hardware": "please"})


def test_device_id_picks_a_gpu(opened):
    on({"device_id": 0})
    on({"device_id": 1})
    on({"deviceId": "1"})
    with pytest.warns(UserWarning, match="CUDA"):
        open_model(affine(), providers=[("CUDAExecutionProvider", {"device_id": 1})])
    opweave.OrtValue.ortvalue_from_numpy(X, "cuda", 1)
    assert opened == [None, "1", "1", "1", "1"]


def test_device_id_never_reaches_a_software_driver_behind_the_gpus(opened):
    for device_id in (2, -1, "B"):
        with pytest.raises(opweave.InvalidArgument, match=r"there is 0: A; 1: B$"):
            on({"device_id": device_id})
    with pytest.raises(opweave.InvalidArgument, match="got both"):
        on({"device_id": 1, "adapter": "A"})


def test_mypy_accepts_providers_that_mix_names_and_pairs():
    program = """
import opweave
providers = [("WebGpuExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
opweave.InferenceSession("model.onnx", providers=providers).set_providers(providers)
"""
    python("-m", "mypy", "--config-file=", "--follow-imports=silent", "-c", program)

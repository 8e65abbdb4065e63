"""Which adapter a session gets, and what it tells of it."""

import pytest
from small_models import X, affine, open_model, python

import opweave

WEBGPU = "WebGpuExecutionProvider"


def on(options):
    return open_model(affine(), providers=[(WEBGPU, options)])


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
    with pytest.raises(opweave.InvalidArgument, match="true or false"):
        on({"require_hardware": "please"})


def test_device_id_picks_a_gpu(session):
    def on_cuda(options):
        with pytest.warns(UserWarning, match="CUDA"):
            return open_model(affine(), providers=[("CUDAExecutionProvider", options)])

    assert on({"device_id": 0}).get_device_info() == session.get_device_info()
    for number, device in enumerate(opweave.get_ep_devices()[:-1]):
        listed, best = device.device.metadata, opweave.get_ep_devices()[0].device.metadata
        if number > 0 and listed["kind"] != "software" and listed["backend"] == best["backend"]:
            assert on({"device_id": number}).get_device_info().adapter == listed["Description"]
    for attempt in (
        lambda: on({"device_id": 99}),
        lambda: on_cuda({"device_id": 99}),
        lambda: opweave.OrtValue.ortvalue_from_numpy(X, "cuda", 99),
    ):
        with pytest.raises(opweave.Fail, match="device_id is 99, but this machine has"):
            attempt()


def test_mypy_accepts_providers_that_mix_names_and_pairs():
    program = """
import opweave
providers = [("WebGpuExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
opweave.InferenceSession("model.onnx", providers=providers).set_providers(providers)
"""
    python("-m", "mypy", "--config-file=", "--follow-imports=silent", "-c", program)

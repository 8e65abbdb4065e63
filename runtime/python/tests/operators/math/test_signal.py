"""Fourier transforms against NumPy, and the windows and filters that go with them."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from differential import Constant, check, check_model, draw, on_onnx_reference


def as_complex(x):
    return x.astype(np.float64) @ np.array([1, 1j])[: x.shape[-1]]


def as_parts(z, dtype):
    parts = [z.real, z.imag] if np.iscomplexobj(z) else [z]
    return np.stack(parts, axis=-1).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axis", "length", "function", "dtype"),
    [
        pytest.param((3, 400, 1), 1, None, np.fft.rfft, np.float16, id="direct"),
        pytest.param((1, 16_384, 2), -2, None, np.fft.fft, np.float32, id="staged"),
        pytest.param((2, 521, 2), 1, None, np.fft.ifft, np.float32, id="prime"),
        pytest.param((9, 2, 3, 2), 0, 12, np.fft.ifft, np.float64, id="padded"),
        pytest.param((2, 30, 4, 1), -3, 21, np.fft.fft, np.float64, id="cut"),
        pytest.param((5, 33, 2), 1, None, np.fft.irfft, np.float32, id="real-even"),
        pytest.param((5, 9, 2), 1, 23, np.fft.irfft, np.float64, id="real-odd-padded"),
    ],
)
def test_dft(shape, axis, length, function, dtype):
    x = draw(np.random.default_rng(0), shape, dtype)
    z = as_complex(x).real if function is np.fft.rfft else as_complex(x)
    expected = [as_parts(function(z, length, axis % len(shape)), dtype)]
    name = function.__name__
    node = {"inverse": int(name.startswith("i")), "onesided": int("r" in name)}
    check("DFT", [x, length and Constant(length), Constant(axis)], expected=expected, **node)


@pytest.mark.parametrize(("parts", "length", "step"), [(1, 400, 160), (2, 6, 700)])
def test_stft(parts, length, step):
    rng = np.random.default_rng(1)
    signal, window = draw(rng, (2, 3000, parts)), draw(rng, length)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(signal), length, 1)[:, ::step]
    spectra = np.fft.fft(frames * window)[..., : length // 2 + 1 if parts == 1 else length]
    expected = [as_parts(spectra, np.float32)]
    check("STFT", [signal, Constant(step), window], expected=expected, onesided=int(parts == 1))


@pytest.mark.parametrize("length", [15, 16, 20, 521, 1030])
def test_the_phases_of_an_stft_by_pytorchs_atan2(length):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
    g (float[1, n] x, int64 length) => (float[] phase) <float zero = {0}, float pi = {3.14159265}> {
        spectra = STFT(x, length, , length)
        real, imaginary = Split<axis = 3, num_outputs = 2>(spectra)
        slope = Div(imaginary, real)
        angle = Atan(slope)
        upper = Add(angle, pi)
        lower = Sub(angle, pi)
        is_above = Greater(imaginary, zero)
        is_left = Less(real, zero)
        turned = Where(is_above, upper, lower)
        phase = Where(is_left, turned, angle)
    }""")
    frames = draw(np.random.default_rng(2), (1, 6, length))
    phases = np.angle(np.fft.rfft(frames.astype(np.float64))).astype(np.float32)
    assert (phases[..., 0] > 3).any()
    feed = {"x": frames.reshape(1, -1), "length": np.array(length)}
    check_model(model, feed, [phases[..., None]])


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op, periodic):
    node = {"periodic": periodic, "output_datatype": TensorProto.DOUBLE}
    check(op, [np.array(401)], expected=on_onnx_reference, **node)


def test_mel_weight_matrix():
    inputs = [np.array(80), np.array(400), np.array(16_000), np.float32(20), np.float32(7600)]
    check("MelWeightMatrix", inputs)

"""Make the demo's model, `digits.onnx`, and the drawings that it reads, `digits.txt`.

    pip install numpy onnx
    python train.py

There is no data set: every image is drawn here, from pen strokes that are bent, slanted and
turned at random. The model takes `image`, float32[batch, 1, 16, 16], with 0 for paper and 1 for
ink, and gives `probabilities`, float32[batch, 10].
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[np.float32]
Labels = NDArray[np.int64]
Stroke = list[tuple[float, float]]

SIDE = 16
IMAGES = 24_000
EPOCHS = 5
BATCH = 64
LEARNING_RATE = 3e-3


def arc(x: float, y: float, rx: float, ry: float, start: float, end: float) -> Stroke:
    """Part of an ellipse. The degrees run clockwise from three o'clock, since y points down."""
    angles = np.radians(np.linspace(start, end, 11))
    return [(x + rx * np.cos(angle), y + ry * np.sin(angle)) for angle in angles]


# For each digit, the ways to write it; for each way, its strokes, from y = -1 (top) to 1.
STYLES: list[list[list[Stroke]]] = [
    [[arc(0, 0, 0.6, 1, -90, 270)], [arc(0, 0, 0.75, 1, -70, 275)]],
    [
        [[(0, -1), (0, 1)]],
        [[(-0.4, -0.5), (0.1, -1), (0.1, 1)]],
        [[(-0.4, -0.6), (0, -1), (0, 1)], [(-0.45, 1), (0.45, 1)]],
    ],
    [
        [[*arc(0, -0.5, 0.55, 0.5, 190, 390), (-0.6, 1), (0.65, 1)]],
        [[*arc(0, -0.4, 0.5, 0.6, 210, 400), (-0.3, 0.9), (-0.6, 0.8), (-0.3, 0.6), (0.7, 1)]],
    ],
    [
        [arc(0, -0.53, 0.5, 0.47, 200, 460) + arc(0, 0.47, 0.6, 0.53, -100, 160)],
        [[(-0.5, -1), (0.5, -1), *arc(0, 0.4, 0.6, 0.6, -100, 160)]],
    ],
    [
        [[(0.3, 1), (0.3, -1), (-0.7, 0.4), (0.7, 0.4)]],
        [[(-0.45, -1), (-0.6, 0.15), (0.7, 0.15)], [(0.4, -0.9), (0.35, 1)]],
    ],
    [
        [[(0.55, -1), (-0.4, -1), *arc(-0.05, 0.37, 0.62, 0.63, -130, 150)]],
        [[(0.7, -1), (-0.45, -0.9), *arc(-0.15, 0.45, 0.65, 0.55, -120, 135)]],
    ],
    [
        [arc(0.3, 0.3, 0.85, 1.3, 280, 180) + arc(0, 0.45, 0.55, 0.55, 180, -180)],
        [[(0.25, -1), *arc(0, 0.45, 0.55, 0.55, 200, -150)]],
    ],
    [
        [[(-0.6, -1), (0.6, -1), (-0.2, 1)]],
        [[(-0.6, -1), (0.6, -1), (-0.1, 1)], [(-0.25, 0.05), (0.65, 0.05)]],
        [[(-0.6, -0.6), (-0.55, -1), (0.55, -1), (0.1, 1)]],
    ],
    [
        [arc(0, -0.54, 0.48, 0.46, 90, 450), arc(0, 0.46, 0.58, 0.54, -90, 270)],
        [arc(0, -0.6, 0.5, 0.4, 140, 400) + arc(0, 0.6, 0.5, 0.4, 220, -40) + [(-0.38, -0.34)]],
    ],
    [
        [arc(0, -0.48, 0.55, 0.52, 0, 360) + arc(-0.15, 0, 0.7, 1, 0, 120)],
        [[*arc(0, -0.5, 0.52, 0.5, 0, 360), (0.3, 1)]],
    ],
]


def draw(digit: int, random: np.random.Generator) -> Array:
    """One image of the digit, in a hand that no other image has."""
    styles = STYLES[digit]
    strokes = [np.array(stroke, float) for stroke in styles[random.integers(len(styles))]]
    segments = np.concatenate([np.stack([points[:-1], points[1:]]) for points in strokes], axis=1)

    waves = segments @ random.normal(0, 1.8, (2, 2)) + random.uniform(0, 2 * np.pi, 2)
    segments += 0.1 * np.sin(waves)
    turn, slant = random.normal(0, 0.1), random.normal(0, 0.15)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    size = random.uniform([0.28, 0.3], [0.46, 0.4]) * SIDE
    centre = SIDE / 2 + random.normal(0, 0.6, 2)
    start, end = segments @ np.array([[1, 0], [slant, 1]]) @ rotation * size + centre

    pixels = np.stack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)), axis=-1) + 0.5
    offset, direction = pixels[:, :, None] - start, end - start
    along = (offset * direction).sum(-1) / ((direction**2).sum(-1) + 1e-9)
    distance = np.linalg.norm(offset - along.clip(0, 1)[..., None] * direction, axis=-1).min(-1)
    pen, sharpness = random.uniform(0.55, 1.2), random.choice([1, 2, 100])
    image: Array = (0.5 + (pen - distance) * sharpness).clip(0, 1).astype(np.float32)
    return image


def examples(count: int, random: np.random.Generator) -> tuple[Array, Labels]:
    """Images with their channel last, of the digits 0 to 9 in turn."""
    labels = np.arange(count) % 10
    return np.stack([draw(int(digit), random) for digit in labels])[..., None], labels


class Parameter:
    """Weights that learn by Adam's rule."""

    def __init__(self, value: NDArray[np.float64]) -> None:
        self.value: Array = value.astype(np.float32)
        self.mean = np.zeros_like(self.value)
        self.square = np.zeros_like(self.value)
        self.steps = 0

    def learn(self, gradient: Array, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient**2 - self.square)
        spread = np.sqrt(self.square / (1 - 0.999**self.steps)) + 1e-8
        self.value -= rate * self.mean / (1 - 0.9**self.steps) / spread


class Dense:
    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        self.weight = Parameter(random.normal(0, np.sqrt(2 / inputs), (inputs, outputs)))
        self.bias = Parameter(np.zeros(outputs))

    def forward(self, x: Array) -> Array:
        self.x = x
        return x @ self.weight.value + self.bias.value

    def backward(self, gradient: Array, rate: float) -> Array:
        upstream = gradient @ self.weight.value.T
        self.weight.learn(self.x.T @ gradient, rate)
        self.bias.learn(gradient.sum(0), rate)
        return upstream


class Conv(Dense):
    """A padded 3x3 convolution: a dense layer over each pixel's neighbourhood."""

    def __init__(self, inputs: int, outputs: int, random: np.random.Generator) -> None:
        super().__init__(inputs * 9, outputs, random)

    def forward(self, x: Array) -> Array:
        padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2))
        return super().forward(patches.reshape(-1, x.shape[3] * 9)).reshape(*x.shape[:3], -1)

    def backward(self, gradient: Array, rate: float) -> Array:
        batch, side, _, outputs = gradient.shape
        patches = super().backward(gradient.reshape(-1, outputs), rate)
        patches = patches.reshape(batch, side, side, -1, 3, 3)
        padded = np.zeros((batch, side + 2, side + 2, patches.shape[3]), np.float32)
        for row, column in np.ndindex(3, 3):
            padded[:, row : row + side, column : column + side] += patches[..., row, column]
        return padded[:, 1:-1, 1:-1]


class Relu:
    def forward(self, x: Array) -> Array:
        self.active = x > 0
        return x * self.active

    def backward(self, gradient: Array, rate: float) -> Array:
        return gradient * self.active


class MaxPool:
    def forward(self, x: Array) -> Array:
        batch, side, _, channels = x.shape
        blocks = x.reshape(batch, side // 2, 2, side // 2, 2, channels)
        largest: Array = blocks.max(axis=(2, 4))
        self.shape = x.shape
        self.winners = blocks == largest[:, :, None, :, None]
        return largest

    def backward(self, gradient: Array, rate: float) -> Array:
        spread: Array = self.winners * gradient[:, :, None, :, None]
        return spread.reshape(self.shape)


class Flatten:
    """Puts the channels first, where the exported model has them."""

    def forward(self, x: Array) -> Array:
        x = x.transpose(0, 3, 1, 2)
        self.shape = x.shape
        return x.reshape(len(x), -1)

    def backward(self, gradient: Array, rate: float) -> Array:
        return gradient.reshape(self.shape).transpose(0, 2, 3, 1)


Layer = Dense | Relu | MaxPool | Flatten


def predict(layers: list[Layer], x: Array) -> Array:
    for layer in layers:
        x = layer.forward(x)
    odds = np.exp(x - x.max(1, keepdims=True))
    probabilities: Array = odds / odds.sum(1, keepdims=True)
    return probabilities


def train(layers: list[Layer], random: np.random.Generator) -> None:
    images, labels = examples(IMAGES, random)
    unseen_images, unseen_labels = examples(2_000, random)
    # Targets a little short of certainty keep the model modest about a doubtful drawing.
    targets = np.eye(10, dtype=np.float32)[labels] * 0.99 + 0.001
    for epoch in range(EPOCHS):
        for batch in random.permutation(IMAGES).reshape(-1, BATCH):
            gradient: Array = (predict(layers, images[batch]) - targets[batch]) / np.float32(BATCH)
            for layer in reversed(layers):
                gradient = layer.backward(gradient, LEARNING_RATE / 2**epoch)
        right = predict(layers, unseen_images).argmax(1) == unseen_labels
        print(f"epoch {epoch + 1}: {right.mean():.2%} of unseen drawings read right")


def export(layers: list[Layer]) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []
    value = "image"
    for index, layer in enumerate(layers):
        name = f"{type(layer).__name__.lower()}_{index}"
        inputs = [value]
        if isinstance(layer, Dense):
            weight = layer.weight.value
            if isinstance(layer, Conv):
                weight = weight.T.reshape(weight.shape[1], -1, 3, 3)
            weights.append(numpy_helper.from_array(weight, f"{name}.weight"))
            weights.append(numpy_helper.from_array(layer.bias.value, f"{name}.bias"))
            inputs += [f"{name}.weight", f"{name}.bias"]
        match layer:
            case Conv():
                node = helper.make_node("Conv", inputs, [name], name, pads=[1, 1, 1, 1])
            case Dense():
                node = helper.make_node("Gemm", inputs, [name], name)
            case MaxPool():
                node = helper.make_node(
                    "MaxPool", inputs, [name], name, kernel_shape=[2, 2], strides=[2, 2]
                )
            case _:
                node = helper.make_node(type(layer).__name__, inputs, [name], name)
        nodes.append(node)
        value = name
    nodes.append(helper.make_node("Softmax", [value], ["probabilities"], "softmax"))

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, SIDE, SIDE])
    answer = helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10])
    model = helper.make_model(
        helper.make_graph(nodes, "digits", [image], [answer], weights),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17)],
        producer_name="opweave demo",
        doc_string="Reads a digit drawn on 16x16 pixels, with 0 for paper and 1 for ink.",
    )
    onnx.checker.check_model(model, full_check=True)
    return model


def as_text(image: Array) -> str:
    return "".join("".join("#" if ink > 0.5 else "." for ink in row) + "\n" for row in image)


def main() -> None:
    random = np.random.default_rng(0)
    layers: list[Layer] = [
        *(Conv(1, 16, random), Relu(), MaxPool()),
        *(Conv(16, 32, random), Relu(), MaxPool()),
        *(Flatten(), Dense(32 * (SIDE // 4) ** 2, 64, random), Relu(), Dense(64, 10, random)),
    ]
    train(layers, random)

    folder = Path(__file__).parent
    onnx.save(export(layers), folder / "digits.onnx")
    drawings = [as_text(draw(digit, random)) for digit in range(10)]
    (folder / "digits.txt").write_text("\n".join(drawings))


if __name__ == "__main__":
    main()

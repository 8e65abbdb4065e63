"""The small models that the tests in C run."""

import onnx
import onnx.parser
from onnx import TensorProto

HEADER = """<ir_version: 10, opset_import: ["": 20, "ai.onnx.ml": 3], producer_name: "tests",
    model_version: 7, metadata_props: ["rate": "16000"]>"""

GRAPHS = {
    "affine": """(float[rows, 3] x, float[3] bias = {1, 2, 3})
        => (float[rows, 3] sum, float[rows, 3] product) {
        sum = Add(x, bias)  product = Mul(x, bias) }""",
    "external": "(float[rows, 3] x) => (float[rows, 3] sum) { sum = Add(x, bias) }",
    "strings": "(string[n] words) => (string[n] doubled) { doubled = StringConcat(words, words) }",
    "sequence": """(seq(float[1, 3]) items) => (seq(float[1, 3]) longer) <int64 zero = {0}> {
        first = SequenceAt(items, zero)  negated = Neg(first)
        longer = SequenceInsert(items, negated) }""",
    "reshape": "(float[n] x, int64[2] shape) => (float[a, b] y) { y = Reshape(x, shape) }",
    "optional": "(optional(float[3]) x) => (optional(float[3]) y) { y = Identity(x) }",
    "zip_map": """(float[rows, 3] x) => (seq(map(string, float)) maps) {
        maps = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "ant", "bee"]>(x) }""",
    "from_map": """(map(string, float) features) => (float[1, 3] row) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["cat", "dog", "ant"]>(features) }""",
}


def write(folder):
    for name, graph in GRAPHS.items():
        model = onnx.parser.parse_model(f"{HEADER} {name} {graph}")
        if name == "external":
            # Its file is never written: the tests give the data in other ways.
            bias = model.graph.initializer.add(name="bias", dims=[3], data_type=TensorProto.FLOAT)
            bias.data_location = TensorProto.EXTERNAL
            bias.external_data.add(key="location", value="bias.data")
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())

"""Small models that several tests run."""

import onnx.parser


def proto(graph: str, header: str = "") -> onnx.ModelProto:
    opsets = '["" : 17, "ai.onnx.ml" : 3]'
    return onnx.parser.parse_model(f"<ir_version: 8, opset_import: {opsets}{header}> g {graph}")


def parse(graph: str, header: str = "") -> bytes:
    return proto(graph, header).SerializeToString()


# It runs for as long as `n` says.
NEGATIONS = parse(
    """(int64 n, float x) => (float y) {
         y = Loop(n, "", x) <body = b(int64 i, bool go, float v) => (bool on, float w) {
           on = Identity(go) w = Neg(v) }> }"""
)

# quern refuses it.
BINARIZER = parse(
    "(float[n, 3] x) => (float[n, 3] y) { y = ai.onnx.ml.Binarizer<threshold = 2.0>(x) }"
)

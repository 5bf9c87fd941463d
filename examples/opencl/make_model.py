"""Writes posterize.onnx: a model with a custom operator between two standard ones."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper


def main() -> None:
    nodes = [
        helper.make_node("Sigmoid", ["x"], ["brightness"]),
        helper.make_node("Posterize", ["brightness"], ["bands"], domain="example", levels=4),
        helper.make_node("Neg", ["bands"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    model = helper.make_model(
        helper.make_graph(nodes, "posterize", [x], [y]),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("example", 1)],
        ir_version=8,
    )
    onnx.save(model, Path(__file__).with_name("posterize.onnx"))


if __name__ == "__main__":
    main()

"""The one piece of ONNX Runtime's tools that Optimum needs merely to run a model."""

import importlib
from typing import Any

import numpy as np

from quern._handles import TYPE_CODES, dtype_of, onnx_type

_ELEMENTS = {onnx_type(element): element for element in TYPE_CODES}


def _element(ort_type: str) -> str:
    if ort_type not in _ELEMENTS:
        raise ValueError(f"{ort_type} is not a type that quern has")
    return _ELEMENTS[ort_type]


class TypeHelper:
    """Translates the type of a NodeArg, such as "tensor(float)"."""

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return TYPE_CODES[_element(ort_type)]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type[np.generic]:
        return dtype_of(TYPE_CODES[_element(ort_type)]).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), _element(ort_type))

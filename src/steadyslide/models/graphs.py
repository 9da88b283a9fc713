"""Building small ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 10
RGB = "rgb"


class GraphBuilder:
    """Each value gets a name of its own, after `prefix`, so that graphs can be joined."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._graph = onnx.GraphProto(name=prefix)

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is no name is a constant; floats become 32-bit."""
        output = f"{self._prefix}_{len(self._graph.node)}"
        names = [one if isinstance(one, str) else f"{output}_{n}" for n, one in enumerate(inputs)]
        for one, name in zip(inputs, names, strict=True):
            if not isinstance(one, str):
                values = np.asarray(one)
                values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
                self._graph.initializer.append(numpy_helper.from_array(values, name))
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def model(self, inputs: dict[str, int], output: str) -> onnx.ModelProto:
        """`inputs` gives each one's type; all have four axes."""
        for name, kind in inputs.items():
            self._graph.input.append(helper.make_tensor_value_info(name, kind, [None] * 4))
        self._graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(self._graph, opset_imports=opsets, ir_version=IR_VERSION)

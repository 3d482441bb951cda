"""NumPy as a backend: `ulphound fuzz --backend "python numpy_backend.py"`."""

import sys

import numpy as np
from ulphound_worker import DType, Node, NodeByNode, OpTable, Takes, Value, serve
from ulphound_worker.framework import Options

NUMBERS = (DType.f64, DType.f32, DType.f16, DType.i32, DType.i8, DType.u8)

ops = OpTable()
ops.add("add", "np.add({0}, {1})", Takes(NUMBERS, mixed=True))
ops.add("matmul", "np.matmul({0}, {1})", Takes((DType.f64, DType.f32), mixed=True))
ops.add("softplus", "np.logaddexp({0}, np.zeros_like({0}))", Takes((DType.f64, DType.f32)))


@ops.rule("transpose", Takes(NUMBERS))
def transpose(node: Node, x: Value, perm: tuple[int, ...] = ()) -> str:
    return f"np.transpose({x}, {perm or None})"


class Numpy(NodeByNode):
    name = "numpy"
    version = np.__version__
    ops = ops

    def preamble(self, options: Options) -> list[str]:
        return ["np.seterr(all='ignore')"]

    def leaf(self, node: Node, array: str, options: Options) -> str:
        return array

    def cast(self, value: Value) -> str:
        return f"{value}.astype({value.dtype.long_name!r})"

    def read(self, value: Value) -> str:
        return f"np.asarray({value})"

    def dtype_of(self, tensor: np.generic) -> DType | None:
        return next((dtype for dtype in DType if dtype.long_name == tensor.dtype.name), None)


if __name__ == "__main__":
    sys.exit(serve(lambda: Numpy))

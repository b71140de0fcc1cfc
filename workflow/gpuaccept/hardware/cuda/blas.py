"""One matrix product through cuBLAS, or cuBLASLt for fp8, on raw device pointers."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from cupy.cuda import cublas

from gpuaccept.hardware.cuda.context import Context
from gpuaccept.hardware.interface import Unsupported
from gpuaccept.model.units import MIB


class Element(NamedTuple):
    code: int  # enum Type of kernels/products.cu
    size: int
    cuda_type: int  # cudaDataType
    digits: int = 0  # of the mantissa


class Precision(NamedTuple):
    operand: Element
    result: Element
    compute_type: int  # cublasComputeType_t
    since: int  # the first architecture that has it in hardware
    tolerance: float  # of an element's error, relative to its own size plus a typical element's
    transposed: bool = False  # A is stored by rows
    reach: tuple[int, int] = (40, 40)  # of wide data's exponents: by row or column, and by depth


_FP64, _FP32, _FP16 = Element(0, 8, 1, 53), Element(1, 4, 0, 24), Element(2, 2, 2, 11)
_BF16, _FP8 = Element(3, 2, 14, 8), Element(4, 1, 28, 4)
_COMPUTE_32F, _COMPUTE_64F, _COMPUTE_TF32 = 68, 70, 77
PRECISIONS = {
    "fp64": Precision(_FP64, _FP64, _COMPUTE_64F, 0, 1e-12, reach=(400, 400)),
    "fp32": Precision(_FP32, _FP32, _COMPUTE_32F, 0, 1e-4),
    "tf32": Precision(_FP32, _FP32, _COMPUTE_TF32, 80, 1e-2),
    "fp16": Precision(_FP16, _FP16, _COMPUTE_32F, 70, 4e-3, reach=(3, 9)),
    "bf16": Precision(_BF16, _BF16, _COMPUTE_32F, 80, 2e-2),
    "fp8": Precision(_FP8, _BF16, _COMPUTE_32F, 89, 5e-2, transposed=True, reach=(3, 3)),
}
# Turing chips that report capability 7.5 like the rest, but have no tensor cores.
_WITHOUT_TENSOR_CORES = re.compile(rb"GTX 16|MX[45]50|30HX|\bT(400|5[05]0|600|1[02]00|2000)\b")
_DEFAULT_ALGORITHM = -1
_NOT_SUPPORTED = 15
_WORKSPACE = 32 * MIB


class Product(NamedTuple):
    """C = A B in column-major order: A is `size` x `depth`, and B is `depth` x `size`."""

    precision: Precision
    size: int
    depth: int
    a: int
    b: int
    c: int


def has_type(context: Context, precision: str) -> bool:
    since = PRECISIONS[precision].since
    bare = context.architecture == 75 and _WITHOUT_TENSOR_CORES.search(context.properties["name"])
    return context.architecture >= since and not (bare and since)


def require_type(context: Context, precision: str) -> None:
    if not has_type(context, precision):
        raise Unsupported(f"the card has no {precision} tensor cores")


def version() -> int:
    return int(cublas.getVersion(0))


def prepare(context: Context, product: Product, cleanup: ExitStack) -> Callable[[], None]:
    """A function that queues the product on the context's stream."""
    context.select()
    precision, size, depth, a, b, c = product
    factors = np.array([1, 0], np.float64 if precision.operand == _FP64 else np.float32)
    if precision.operand == _FP8:
        multiply = _prepare_lt(context, product, cleanup)
        return lambda: multiply(factors.ctypes.data, factors[1:].ctypes.data)
    handle = cublas.create()
    cleanup.callback(cublas.destroy, handle)
    context.stream.use()  # CuPy's gemmEx moves the handle to the current stream at every call
    operand, result = precision.operand.cuda_type, precision.result.cuda_type
    shape = (int(precision.transposed), 0, size, size, depth)
    inputs = (a, operand, depth if precision.transposed else size, b, operand, depth)
    rest = (c, result, size, precision.compute_type, _DEFAULT_ALGORITHM)
    return lambda: cublas.gemmEx(
        handle, *shape, factors.ctypes.data, *inputs, factors[1:].ctypes.data, *rest
    )


def _prepare_lt(
    context: Context, product: Product, cleanup: ExitStack
) -> Callable[[int, int], None]:
    from nvmath.bindings import cublasLt as lt

    precision, size, depth, a, b, c = product
    handle = lt.create()
    cleanup.callback(lt.destroy, handle)
    workspace = cleanup.enter_context(context.scratch(_WORKSPACE))
    matmul = lt.matmul_desc_create(precision.compute_type, _FP32.cuda_type)
    cleanup.callback(lt.matmul_desc_destroy, matmul)
    transpose = np.array([1], np.int32)
    lt.matmul_desc_set_attribute(matmul, lt.MatmulDescAttribute.TRANSA, transpose.ctypes.data, 4)
    operand = lt.matrix_layout_create(precision.operand.cuda_type, depth, size, depth)
    cleanup.callback(lt.matrix_layout_destroy, operand)
    result = lt.matrix_layout_create(precision.result.cuda_type, size, size, size)
    cleanup.callback(lt.matrix_layout_destroy, result)

    def multiply(alpha: int, beta: int) -> None:
        inputs, outputs = (a, operand, b, operand), (c, result, c, result)
        rest = (0, workspace, _WORKSPACE, context.stream.ptr)  # no algorithm: cuBLASLt chooses
        try:
            lt.matmul(handle, matmul, alpha, *inputs, beta, *outputs, *rest)
        except lt.cuBLASLtError as error:
            if error.status == _NOT_SUPPORTED:
                raise Unsupported("this cuBLASLt has no fp8 product for the card") from None
            raise

    return multiply

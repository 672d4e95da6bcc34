"""Compile a NumPy formula of neighbouring cells into one vectorised loop.

Each law has its own fluxes, so its loops are compiled while the user waits. Numba would take
seconds over that. Running the formula once on values that write LLVM's code takes hundredths.
"""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import mul
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from llvmlite import binding, ir

type Flat = Float[np.ndarray, "row cell"]
"""Cells in one line, so that a neighbour along an axis is a stride away."""
type Lanes = Any
"""A value in a few cells at once. NumPy's arithmetic, and its `where`, work on it."""
type Move = Int[np.ndarray, " axis"]
type Stencil = Callable[..., list[Lanes]]
"""A stack's rows in each cell, or with a `Move` in one of its neighbours."""

INDEX = ir.IntType(64)
ARITHMETIC = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
LOGIC = {"bitwise_and": "and_", "bitwise_or": "or_"}
INTRINSICS = {"absolute": "fabs", "power": "pow"}

# Once it has freed so large a block, glibc reuses smaller ones. Until then it maps fresh pages for
# most of a kernel's results, which takes as long as computing them.
np.empty(30 * 2**20, np.uint8)


class Kernel:
    def __init__(self, formula: Callable[..., Sequence[Lanes]]) -> None:
        """`formula` takes some numbers and a `Stencil` of each stack, and gives a stack's rows."""
        self._loop = cache(lambda *kind: _Loop(formula, *kind))

    def __call__(self, strides: tuple[int, ...], numbers: Sequence[float], *stacks: Flat) -> Flat:
        """Cells at either end of the line, which lack a neighbour that it needs, get zero."""
        dtype, cells = stacks[0].dtype, stacks[0].shape[1]
        if any(each.dtype != dtype or each.shape[1] != cells for each in stacks):
            raise ValueError("the stacks differ in type or in length")
        # A formula reaches across at most six strides, and the rest must fill a register.
        width = _register_bytes() // dtype.itemsize
        width = width if cells >= 6 * strides[0] + width else 1
        loop = self._loop(dtype, width, len(strides), len(numbers), *map(len, stacks))
        first, last, places = loop.layout(strides, cells)
        result = np.empty((loop.rows, cells), dtype)
        result[:, :first] = result[:, last:] = 0
        arrays = [places, np.array(numbers, dtype), result, *map(np.ascontiguousarray, stacks)]
        loop.run(first, last, cells, *(each.ctypes.data for each in arrays))
        return result


class _Loop:
    """The machine code of a formula, for stacks with so many rows."""

    def __init__(
        self, formula: Callable[..., Sequence[Lanes]], dtype: np.dtype, width: int, rank: int,
        numbers: int, *rows: int,
    ) -> None:  # fmt: skip
        self._scalar = ir.FloatType() if dtype == np.float32 else ir.DoubleType()
        self._vector, self._rank = ir.VectorType(self._scalar, width), rank
        self._suffix = f"v{width}f{8 * dtype.itemsize}"
        self._reads: list[tuple[int, ...]] = []
        """The row and the move of each value that is loaded."""
        self.layout = cache(self._layout)
        self._constant = cache(lambda number: self._spread(self._scalar(number)))

        pointers = [INDEX.as_pointer()] + [self._scalar.as_pointer()] * (2 + len(rows))
        signature = ir.FunctionType(ir.VoidType(), [INDEX] * 3 + pointers)
        function = ir.Function(ir.Module(), signature, "loop")
        first, last, cells, self._places, given, result, *stacks = function.args
        entry, body, end = (function.append_basic_block() for _ in range(3))
        self._code = code = ir.IRBuilder(entry)
        final = code.sub(last, INDEX(width))
        code.branch(body)

        code.position_at_end(body)
        reached = code.phi(INDEX)
        # The last pass overlaps the one before, which saves a loop for the remainder.
        self._cell = code.select(code.icmp_signed("<", reached, final), reached, final)
        outputs = formula(
            [self._spread(code.load(code.gep(given, [INDEX(i)]))) for i in range(numbers)],
            *(self._stencil(stack, count) for stack, count in zip(stacks, rows, strict=True)),
        )
        for row, value in enumerate(outputs):
            code.store(self._plain(value), self._at(result, code.mul(cells, INDEX(row))), align=1)
        reached.add_incoming(first, entry)
        reached.add_incoming(code.add(reached, INDEX(width)), body)
        code.cbranch(code.icmp_signed("<", reached, final), body, end)
        ir.IRBuilder(end).ret_void()

        self.rows, self._engine = len(outputs), _compiled(function.module)
        kinds = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * len(pointers)
        self.run = ctypes.CFUNCTYPE(None, *kinds)(self._engine.get_function_address("loop"))

    def apply(self, name: str, *operands: Lanes) -> Lanes:
        """One of NumPy's functions."""
        code, (a, b) = self._code, (operands[0], operands[-1])
        if name == "power" and not isinstance(b, _Traced) and b and not 2 * b % 1:
            factors = [a] * int(abs(b)) + ([np.sqrt(a)] if b % 1 else [])
            return reduce(mul, factors) if b > 0 else 1 / reduce(mul, factors)
        if name in ("maximum", "minimum"):  # Only the second's NaN is passed on.
            return np.where(a > b if name == "maximum" else a < b, a, b)
        if name == "tanh":
            return 1 - 2 / (np.exp(2 * a) + 1)
        values = [self._plain(each) for each in operands]
        if name in ARITHMETIC:
            value = getattr(code, ARITHMETIC[name])(*values, flags=["contract"])
        elif name in COMPARISONS:
            value = code.fcmp_ordered(COMPARISONS[name], *values)
        elif name in LOGIC:
            value = getattr(code, LOGIC[name])(*values)
        elif name in ("where", "negative"):
            value = code.select(*values) if name == "where" else code.fneg(*values)
        else:
            signature = ir.FunctionType(self._vector, [self._vector] * len(values))
            name = f"llvm.{INTRINSICS.get(name, name)}.{self._suffix}"
            value = code.call(code.module.declare_intrinsic(name, fnty=signature), values)
        return _Traced(self, value)

    def _layout(self, strides: tuple[int, ...], cells: int) -> tuple[int, int, np.ndarray]:
        """The range of cells that have all their neighbours, and how far off each read is."""
        reads = np.array(self._reads, np.int64).reshape(-1, 1 + self._rank)
        moves = reads[:, 1:] @ strides
        first, last = -int(moves.min(initial=0)), cells - int(moves.max(initial=0))
        if last - first < self._vector.count:
            raise ValueError("the line is too short for the formula")
        return first, last, cells * reads[:, 0] + moves

    def _stencil(self, stack: ir.Value, rows: int) -> Stencil:
        @cache
        def read(row: int, *move: int) -> Lanes:
            place = self._code.load(self._code.gep(self._places, [INDEX(len(self._reads))]))
            self._reads.append((row, *move))
            return _Traced(self, self._code.load(self._at(stack, place), align=1))

        return lambda move=0: [read(row, *np.broadcast_to(move, self._rank)) for row in range(rows)]

    def _at(self, stack: ir.Value, place: ir.Value) -> ir.Value:
        start = self._code.gep(self._code.gep(stack, [place]), [self._cell])
        return self._code.bitcast(start, self._vector.as_pointer())

    def _spread(self, number: ir.Value) -> Lanes:
        """The same in every lane."""
        first = self._code.insert_element(self._vector(None), number, INDEX(0))
        order = ir.VectorType(ir.IntType(32), self._vector.count)(None)
        return _Traced(self, self._code.shuffle_vector(first, first, order))

    def _plain(self, operand: Lanes) -> ir.Value:
        return (operand if isinstance(operand, _Traced) else self._constant(float(operand))).value


class _Traced(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, loop: _Loop, value: ir.Value) -> None:
        self._loop, self.value = loop, value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Lanes) -> Lanes:
        return self._loop.apply(ufunc.__name__, *operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, named: Any) -> Lanes:
        return self._loop.apply(function.__name__, *operands)


@cache
def _register_bytes() -> int:
    return 64 if binding.get_host_cpu_features().get("avx512f") else 32


def _compiled(module: ir.Module) -> binding.ExecutionEngine:
    """An engine only links the code. To compile it too, each would set up megabytes of tables."""
    code = _shared_machine().emit_object(binding.parse_assembly(str(module)))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=1, jit=True
    )


_shared_machine = cache(_machine)

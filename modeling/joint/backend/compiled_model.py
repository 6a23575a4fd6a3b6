"""The model as C callbacks for nutpie, compiled once per variant and cached on disk.

nutpie's own compilation fixes the data's size and is repeated on every run. These callbacks read
all shapes from a table, and the graph is built only when Numba's cache has no entry, so a fit
does not import PyMC.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import math
import pickle
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock
from numba import TypingError, types
from numba.core.cgutils import voidptr_t
from numba.extending import intrinsic
from numpy.typing import NDArray

from gazescore_core.errors import GazescoreError
from modeling.array_types import Matrix
from modeling.joint.backend.records import flatten_record, map_leaves
from modeling.joint.design import JointModelData
from modeling.joint.effects.fixed_effects import whiten_fixed_effects
from modeling.joint.model_inputs import (
    ModelInputs,
    ModelResults,
    ModelVariant,
    build_model_inputs,
)

HEADER_ROW_COUNT = 2
_DOUBLES = types.CPointer(types.float64)
_DENSITY_SIGNATURE = types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr)
_EXPAND_SIGNATURE = types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr)
_NOT_FINITE_CODE = 3  # nutpie treats a positive return code as a divergence.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The parts of the package that the compiler does not import. All others are in the cache key.
_UNCOMPILED_NAMES = frozenset(
    {"evaluation", "simulation", "screening", "scoring", "fitting.py", "nutpie_sampler.py"}
    | {"posterior.py", "prediction.py", "population.py", "storage.py", "preparation.py"}
    | {"identification.py", "pervasive_dif.py", "purification.py"}
)

logger = logging.getLogger(__name__)
_density_callbacks: dict[ModelVariant, Any] = {}
_compilation_lock = threading.Lock()


class CompiledModel:
    """A variant's callbacks, bound to one dataset. Each chain or other caller needs its own.

    `table` is the callbacks' user data. It has a row per matrix: address, rows, columns. A free
    variable's address is relative to the position's. Two header rows come first: the address to
    write the results to or zero, the draws made, and the draws to skip; then the address, row
    length and thinning of the draw buffer.
    """

    def __init__(self, inputs: ModelInputs) -> None:
        self.inputs = inputs  # Keeps the matrices in `table` alive.
        self.size = inputs.coordinate_count
        self.free_slices = _compute_slices(inputs.free_shapes)
        self.result_size = sum(map(math.prod, flatten_record(inputs.result_shapes).values()))
        self.density_callback = _load_density_callback(inputs)
        self.expand_callback = _load_expand_callback()
        free_shapes, constants = (
            flatten_record(inputs.free_shapes),
            flatten_record(inputs.constants),
        )
        self.table = np.array(
            [
                *[(0, 0, 0)] * HEADER_ROW_COUNT,
                *((8 * self.free_slices[name].start, *s) for name, s in free_shapes.items()),
                *((matrix.ctypes.data, *matrix.shape) for matrix in constants.values()),
            ],
            dtype=np.int64,
        )
        self._position, self._gradient, self._value = map(np.empty, (self.size, self.size, 1))
        doubles = ctypes.POINTER(ctypes.c_double)
        arrays = self._position, self._gradient, self._value
        self._arguments = (*(a.ctypes.data_as(doubles) for a in arrays), self.table.ctypes.data)

    def evaluate(self, position: Matrix) -> tuple[float, Matrix]:
        """Return the log density and its gradient."""
        self._position[:] = position
        self.density_callback.ctypes(self.size, *self._arguments)
        return float(self._value[0]), self._gradient.copy()

    def set_draw_buffer(self, buffer: NDArray[np.float32], skip_count: int, thin: int) -> None:
        """Write the sampler's positions to the rows of `buffer`, which must outlive the sampler."""
        self.table[0, 1:] = 0, skip_count
        self.table[1] = buffer.ctypes.data, buffer.shape[1], thin

    @property
    def iteration_count(self) -> int:
        """The sampler's iterations since `set_draw_buffer`."""
        return int(self.table[0, 1])

    def convert_to_results(self, rows: NDArray[Any]) -> None:
        """Replace the position at the start of each row with the model's results there."""
        results = np.empty(self.result_size)
        self.table[0, 0] = results.ctypes.data
        try:
            for row in rows:
                self._position[:] = row[: self.size]
                self.density_callback.ctypes(self.size, *self._arguments)
                row[: self.result_size] = results
        finally:
            self.table[0, 0] = 0

    def split_results(self, rows: NDArray[Any]) -> ModelResults[Matrix]:
        """Return views of the results in `rows`, which may have any leading axes."""
        shapes = self.inputs.result_shapes
        slices = _compute_slices(shapes)
        return map_leaves(
            lambda name, shape: rows[..., slices[name]].reshape(*rows.shape[:-1], *shape), shapes
        )


def _compute_slices(shapes: object) -> dict[str, slice]:
    """Return the slice of each matrix of a record of `shapes` in their concatenation."""
    by_name = flatten_record(shapes)
    bounds = np.cumsum([0, *map(math.prod, by_name.values())]).tolist()
    return dict(zip(by_name, map(slice, bounds, bounds[1:]), strict=True))


def compile_model(model_data: JointModelData) -> None:
    """Compile the variant that `model_data` needs, unless it is cached."""
    _load_density_callback(build_model_inputs(model_data))


def precondition_model(inputs: ModelInputs) -> None:
    """Compile the model if necessary, and whiten its fixed effects. Modifies `inputs` in place."""
    model, extension = CompiledModel(inputs), inputs.constants.extension
    if extension is None or not extension.fixed.basis.size:
        return
    position, fixed_slice = np.zeros(model.size), model.free_slices["extension_fixed"]

    def evaluate_density(fixed: Matrix) -> tuple[float, Matrix]:
        position[fixed_slice] = fixed
        value, gradient = model.evaluate(position)
        return value, gradient[fixed_slice]

    whiten_fixed_effects(extension.fixed, evaluate_density)


@intrinsic
def cast_to_pointer(_typing_context: Any, _address: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], voidptr_t)

    return types.voidptr(types.int64), generate_code


def evaluate_graph(position: Matrix, gradient: Matrix, table: Any) -> float:
    """Stand in for the model's graph. Only `compiler` registers an implementation with Numba."""
    raise NotImplementedError


def list_compiled_sources() -> list[Path]:
    """Return the source files on which a compiled model depends."""
    paths = [
        path
        for path in _PACKAGE_DIRECTORY.rglob("*.py")
        if _UNCOMPILED_NAMES.isdisjoint(path.relative_to(_PACKAGE_DIRECTORY).parts)
    ]
    return sorted(paths)


def compute_cache_key(variant: ModelVariant) -> str:
    """Return a hash of the variant, the sources and the libraries that generate its code."""
    digest = hashlib.sha256(repr((variant, version("pymc"), version("pytensor"))).encode())
    for path in list_compiled_sources():
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def create_density_callback(cache_key: str) -> Any:
    """Return the callback from Numba's cache. Outside `compiler`, a miss raises TypingError."""

    def compute_density(size: Any, position: Any, gradient: Any, value: Any, table: Any) -> int:
        gradients = numba.carray(gradient, size)
        value[0] = evaluate_graph(numba.carray(position, size), gradients, table)
        is_finite = np.isfinite(value[0])
        for k in range(len(gradients)):
            is_finite &= abs(gradients[k]) < np.inf
        return 0 if is_finite else _NOT_FINITE_CODE

    # Numba names a cache entry after the function, and invalidates it only if this file changes.
    compute_density.__qualname__ = f"density_{cache_key}"
    return numba.cfunc(_DENSITY_SIGNATURE, cache=True)(compute_density)


def _load_density_callback(inputs: ModelInputs) -> Any:
    variant = inputs.variant
    with _compilation_lock:
        if variant not in _density_callbacks:
            _density_callbacks[variant] = _load_or_compile(inputs, compute_cache_key(variant))
        return _density_callbacks[variant]


def _load_or_compile(inputs: ModelInputs, cache_key: str) -> Any:
    """Return the callback. If another process is compiling it, wait for that process's result."""
    with contextlib.suppress(TypingError):
        return create_density_callback(cache_key)
    cache_directory = Path(numba.njit(cache=True)(evaluate_graph).stats.cache_path)
    logger.info("Compiling the model. This happens once, and takes one or two minutes.")
    with FileLock(cache_directory / f"density_{cache_key}.lock"):
        with contextlib.suppress(TypingError):
            return create_density_callback(cache_key)
        _run_compiler(inputs, cache_key)
    return create_density_callback(cache_key)


def _run_compiler(inputs: ModelInputs, cache_key: str) -> None:
    """Fill the cache from another process.

    Freshly compiled code rounds differently from the same code loaded from the cache, and a seed
    must give one result.
    """
    process = subprocess.run(
        [sys.executable, "-m", "modeling.joint.backend.compiler"],
        input=pickle.dumps((inputs, cache_key)),
        cwd=_PACKAGE_DIRECTORY.parents[1],
        capture_output=True,
    )
    if process.returncode:
        cause = process.stderr.decode(errors="replace").strip().splitlines()[-1:]
        raise GazescoreError(
            f"the model could not be compiled ({''.join(cause) or 'it was stopped'}); "
            "check the free disk space and memory, or install gazescore again"
        ) from None


@functools.cache
def _load_expand_callback() -> Any:
    """Return the callback that fills the draw buffer. nutpie's trace takes 4 times the memory."""

    def store_draw(size: Any, _trace_size: Any, position: Any, trace: Any, table: Any) -> int:
        header = numba.carray(table, (HEADER_ROW_COUNT, 3), np.int64)
        row, remainder = divmod(header[0, 1] - header[0, 2], header[1, 2])
        if row >= 0 and not remainder:
            address = header[1, 0] + 4 * row * header[1, 1]
            draw = numba.carray(cast_to_pointer(address), size, np.float32)
            for k in range(len(draw)):
                draw[k] = position[k]
        header[0, 1] += 1
        trace[0] = 0.0
        return 0

    return numba.cfunc(_EXPAND_SIGNATURE, cache=True)(store_draw)

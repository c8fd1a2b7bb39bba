"""A wrong argument is named, and nothing is launched."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kdsl

X = np.arange(100, dtype=np.float32)

WRONG_SAXPY = {
    "`x` needs elements of type f32, but got f64": lambda put, y: (2, put(X.astype("f8")), y),
    r"`y` needs the shape \[99\], but got \[100\]": lambda put, y: (2, put(X[:99]), y),
    r"`x` needs the shape \[n\], but got \[10, 10\]": lambda put, y: (2, put(X).reshape(10, 10), y),
    r"`x` needs the shape \[5\]": lambda put, y: (5, 2, put(X), y),
    "`x` is not contiguous": lambda put, y: (2, put(np.tile(X, 2))[::2], y),
    "`y` overlaps `x`": lambda put, y: (2, y[:60], y[40:]),
    "`x` needs an array": lambda put, y: (2, list(X), y),
    "`a` needs a number": lambda put, y: ("2", put(X), y),
    "`a` needs a number in the range of f32": lambda put, y: (1e39, put(X), y),
    "`n` needs an integer from 0": lambda put, y: (-1, 2, put(X), y),
    "`y` has no value": lambda put, y: (2, put(X)),
    r"takes \(n, a, x, y\) or \(a, x, y\)": lambda put, y: (100, 2, put(X), y, y),
}


@pytest.mark.parametrize("message", WRONG_SAXPY)
def test_a_wrong_argument_is_named(kernels, library, message):
    y = library.put(X)
    with pytest.raises(kdsl.ArgumentError, match=message):
        kernels.saxpy(*WRONG_SAXPY[message](library.put, y))
    assert_array_equal(library.get(y), X)


def test_a_transposed_matrix_is_refused(kernels, library):
    with pytest.raises(kdsl.ArgumentError, match="`rows` is not contiguous"):
        kernels.sort_rows(library.put(X).reshape(10, 10).T)


def test_a_generic_buffer_of_the_wrong_rank_is_named(kernels, library):
    with pytest.raises(kdsl.ArgumentError, match="`rows`"):
        kernels.sort_rows(library.put(X))


def test_a_read_only_array_is_read_but_never_written(kernels):
    frozen, y = np.frombuffer(X.tobytes(), np.float32), X.copy()
    kernels.saxpy(1, frozen, y)
    assert_array_equal(y, 2 * X)
    with pytest.raises(kdsl.ArgumentError, match="`y` is written, but got a read-only array"):
        kernels.saxpy(1, y, frozen)


def test_a_scalar_of_numpy_is_read_but_never_written():
    add = kdsl.compile(
        "#[block(1)] #[grid(1)] kernel add(a: &f64, b: &f64, sum: &mut f64) { *sum = *a + *b; }"
    ).add
    total = np.zeros(())
    add(np.float64(1), np.float64(2), total)
    assert total == 3
    with pytest.raises(kdsl.ArgumentError, match="`sum` is written"):
        add(total, total, np.float64(0))


@pytest.mark.parametrize(
    "matrix", [np.ones((3, 2), "f4"), [1] * 6, [[1, 2], [3, 4, 5, 6]], [[1, 2, [3]]] * 2, 1]
)
def test_an_array_by_value_must_have_its_shape(matrix):
    copy = kdsl.compile(
        "#[block(1)] #[grid(1)] kernel copy(m: [[f32; 3]; 2], out: &mut [[f32; 3]; 2]) { *out = m; }"
    ).copy
    out = np.zeros((2, 3), "f4")
    copy([(1, 2, 3), [4, 5, 6]], out)
    with pytest.raises(kdsl.ArgumentError, match="`m` needs"):
        copy(matrix, out)
    assert out.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("dtype", [">f4", object, "U1", "M8[s]"])
def test_a_dtype_that_no_kernel_takes_is_named(kernels, dtype):
    with pytest.raises(kdsl.ArgumentError, match="`x` has the dtype"):
        kernels.saxpy(1, np.zeros(100, dtype), X.copy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, r"(?s)has no `#\[grid\]`.*the launch's `grid=..`"),
        ({"grid": (1, 1, 1, 1)}, "`grid` needs one to three"),
        ({"grid": -1}, "`grid` needs one to three"),
        ({"grid": 1, "stream": SimpleNamespace(ptr=0)}, "`stream` needs a stream"),
        ({"grid": 1, "count": 1}, "no parameter named `count`"),
    ],
)
def test_wrong_keywords_are_named(kernels, options, message):
    with pytest.raises(kdsl.ArgumentError, match=message):
        kernels.count_blocks(np.zeros(3, np.uint32), **options)


def test_a_tensor_whose_memory_does_not_hold_its_values_is_refused(kernels, torch):
    with pytest.raises(kdsl.ArgumentError, match="`x` is on `meta`"):
        kernels.saxpy(1, torch.empty(100, device="meta"), torch.zeros(100))
    with pytest.raises(kdsl.ArgumentError, match="`x`"):
        kernels.saxpy(1, torch.ones(100).to_sparse(), torch.zeros(100))
    with pytest.raises(kdsl.ArgumentError, match="`z`"):
        kernels.conjugate(torch.ones(2, dtype=torch.complex64).conj())
    with pytest.raises(kdsl.ArgumentError, match="`x`"):
        kernels.saxpy(1, torch.tensor([1j]).conj().imag, torch.zeros(1))

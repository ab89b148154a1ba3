"""An allocator that lays each array right against memory that cannot be touched.

It serves NumPy, and the arrays that kernels make. Freed memory is never used again, so a pointer
that outlives its array faults too. It cannot be taken out again: use it in a process of its own.
"""

import ctypes
import mmap

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.core.runtime import _nrt_python
from numpy._core import _multiarray_umath

PAGE = mmap.PAGESIZE
GUARD = 16 * PAGE  # on each side: many rows of a small frame
PRIVATE, FIXED = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, 0x10
NO_ACCESS, ACCESS = 0, mmap.PROT_READ | mmap.PROT_WRITE
SET_HANDLER = 304  # the place of PyDataMem_SetHandler in NumPy's C API
MANAGE_MEMORY = 2  # and that of manage_memory in numba's nrt_external.h
NAME, CAPSULE = b"guard pages", b"mem_handler"


def _function(address, arguments):
    """A C function whose arguments and result are integers or addresses."""
    return ctypes.CFUNCTYPE(*[ctypes.c_ssize_t] * (1 + arguments))(address)


def _callback(arguments):
    return numba.cfunc(types.intp(*[types.intp] * arguments))


_libc = ctypes.CDLL(None)
_mmap, _mprotect = _function(("mmap", _libc), 6), _function(("mprotect", _libc), 3)
_memset, _memcpy = _function(("memset", _libc), 3), _function(("memcpy", _libc), 3)
_numba_api = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p))(_nrt_python.c_helpers["get_api"])()
_manage_memory = _function(_numba_api[MANAGE_MEMORY], 2)
_settings = np.zeros(2, np.intp)  # whether arrays end at their guard, and what fills new ones
_SETTINGS = _settings.ctypes.data


@numba.extending.intrinsic
def _words(_, address):
    words = types.CPointer(types.intp)

    def cast(context, builder, signature, values):
        return builder.inttoptr(values[0], context.get_value_type(words))

    return words(address), cast


@numba.njit
def _allocate(size):
    """Map a page that notes the size, a guard, the array's pages, and another guard."""
    at_end, filling = _words(_SETTINGS)[0], _words(_SETTINGS)[1]
    length = (size + PAGE - 1) // PAGE * PAGE
    note = _mmap(0, PAGE + length + 2 * GUARD, NO_ACCESS, PRIVATE, -1, 0)
    start = note + PAGE + GUARD
    _mprotect(note, PAGE, ACCESS)
    _mprotect(start, length, ACCESS)
    _words(note)[0] = size
    return _memset(start + at_end * (length - size), filling, size)


@numba.njit
def _note(address):
    return address // PAGE * PAGE - GUARD - PAGE


@numba.njit
def _release(address):
    if address:
        note = _note(address)
        _mmap(note, PAGE + GUARD + _words(note)[0], NO_ACCESS, PRIVATE | FIXED, -1, 0)
    return 0


@_callback(2)
def _malloc(_, size):
    return _allocate(size)


@_callback(3)
def _calloc(_, count, size):
    return _memset(_allocate(count * size), 0, count * size)


@_callback(3)
def _realloc(_, old, size):
    new = _memcpy(_allocate(size), old, min(size, _words(_note(old))[0]) if old else 0)
    _release(old)
    return new


@_callback(3)
def _free(_, address, size):
    return _release(address)


@_callback(1)
def _free_in_kernel(address):
    return _release(address)


_FREE_IN_KERNEL = _free_in_kernel.address


@_callback(2)
def _allocate_in_kernel(size, alignment):
    return _manage_memory(_allocate(size), _FREE_IN_KERNEL)


class _Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * 4),
    )


_handler = _Handler(NAME, 1, None, tuple(f.address for f in (_malloc, _calloc, _realloc, _free)))


def install():
    """Guard this thread's new arrays, and those of the kernels that are loaded from now on."""
    python, address, anything = ctypes.pythonapi, ctypes.c_void_p, ctypes.py_object
    wrap = ctypes.PYFUNCTYPE(anything, address, address, address)(("PyCapsule_New", python))
    unwrap = ctypes.PYFUNCTYPE(ctypes.POINTER(address), anything, address)
    api = unwrap(("PyCapsule_GetPointer", python))(_multiarray_umath._ARRAY_API, None)
    set_handler = ctypes.PYFUNCTYPE(anything, anything)(api[SET_HANDLER])
    set_handler(wrap(ctypes.addressof(_handler), CAPSULE, None))
    for kept in _handler, _settings, _free, _free_in_kernel:  # for the arrays that are freed last
        python.Py_IncRef(anything(kept))
    llvm.add_symbol("NRT_MemInfo_alloc_aligned", _allocate_in_kernel.address)


def guard(side):
    """Put the guard "after" or "before" new arrays, which start with other rubbish in each case."""
    _settings[:] = {"after": (1, 0xFF), "before": (0, 0x5A)}[side]


def is_guarded(array):
    return _multiarray_umath.get_handler_name(array) == NAME.decode()

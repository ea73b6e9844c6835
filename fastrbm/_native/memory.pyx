"""Memory for native objects, held in NumPy arrays for as long as they live."""

cimport numpy as cnp

import numpy as np

cnp.import_array()


cdef char* address(object array) except NULL:
    return cnp.PyArray_BYTES(<cnp.ndarray?>array)


cpdef aligned_floats(Py_ssize_t n, bint zeroed=True):
    """A float32 vector that starts on a cache line."""
    cdef cnp.npy_intp size = n + 16
    if zeroed:
        array = cnp.PyArray_ZEROS(1, &size, cnp.NPY_FLOAT32, 0)
    else:
        array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_FLOAT32, 0)
    cdef Py_ssize_t skip = (-<size_t>address(array) & 63) // 4
    return array[skip:skip + n]


cdef class Owner:
    def __cinit__(self):
        self.arrays = []

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        """Zeroed, aligned and padded for the kernels."""
        self.arrays.append(aligned_floats(n_bytes // 4 + 17))
        return address(self.arrays[len(self.arrays) - 1])

    cdef void* reserve(self, Py_ssize_t n_bytes) except NULL:
        """The same, but not zeroed."""
        self.arrays.append(aligned_floats(n_bytes // 4 + 17, False))
        return address(self.arrays[len(self.arrays) - 1])

    cdef float* floats(self, Py_ssize_t n) except NULL:
        return <float*>self.allocate(4 * n)

    cdef void* borrow(self, object array, str dtype, Py_ssize_t size, bint writable=False) except NULL:
        """The data of a contiguous array with at least `size` cells."""
        cdef cnp.ndarray checked = <cnp.ndarray?>array
        if not (writable or cnp.PyArray_ISALIGNED(checked)):
            array = checked = checked.copy()  # unpickled straight from a message, say
        if (
            checked.dtype != np.dtype(dtype)
            or not cnp.PyArray_ISCARRAY_RO(checked)
            or cnp.PyArray_SIZE(checked) < size
            or (writable and not cnp.PyArray_ISWRITEABLE(checked))
        ):
            raise ValueError(f"Expected a contiguous {dtype} array of at least {size} cells.")
        self.arrays.append(array)
        return address(array)

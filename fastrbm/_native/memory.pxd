cdef class Owner:
    cdef list arrays

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL
    cdef void* reserve(self, Py_ssize_t n_bytes) except NULL
    cdef float* floats(self, Py_ssize_t n) except NULL
    cdef void* borrow(self, object array, str dtype, Py_ssize_t size, bint writable=*) except NULL


cdef char* address(object array) except NULL

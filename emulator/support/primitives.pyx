# cython: boundscheck=False, wraparound=False, cdivision=True
"""The functions of `primitives.py`, with a short cut for what the engine gives them."""

from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.object cimport Py_LT, PyObject, PyObject_RichCompareBool
from cpython.tuple cimport PyTuple_CheckExact, PyTuple_GET_ITEM, PyTuple_GET_SIZE
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.math cimport NAN, fabs, signbit
from libc.string cimport memcpy, strncmp

cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object)

cdef enum:
    LONGEST = 1024
    WIDEST_NUMBER = 32
    MILLION = 1_000_000

cdef double LARGEST = 1e15


def fill(str template not None, tuple values not None):
    """`template % values`, ten times as fast for `%s`, `%d`, `%g` and `%.6f`."""
    try:
        text = _filled(template, values)
    except (UnicodeError, OverflowError):
        text = None
    return template % values if text is None else text


cdef str _filled(str template, tuple values):
    """None for anything out of the ordinary."""
    cdef char[LONGEST + WIDEST_NUMBER] line
    cdef char* end = line
    cdef const char* text
    cdef Py_ssize_t size, used = 0
    cdef const char* at = PyUnicode_AsUTF8AndSize(template, &size)
    cdef const char* last = at + size
    cdef double number
    while at < last:
        if end - <char*>line > LONGEST:
            return None
        if at[0] != c"%":
            end[0] = at[0]
            at, end = at + 1, end + 1
            continue
        if used == len(values):
            return None
        value = values[used]
        used += 1
        if at[1] == c"s" and type(value) is str:
            text = PyUnicode_AsUTF8AndSize(value, &size)
            if end - <char*>line + size > LONGEST:
                return None
            memcpy(end, text, size)
            at, end = at + 2, end + size
            continue
        if type(value) is not float and type(value) is not int:
            return None
        number = value
        if signbit(number) or not number < LARGEST:
            return None
        if at[1] == c"d" or (at[1] == c"g" and number < MILLION and number == <long long>number):
            at, end = at + 2, _digits(end, <long long>number, 1)
        elif strncmp(at, "%.6f", 4) == 0 and (end := _six_places(end, number)) != NULL:
            at += 4
        else:
            return None
    return PyUnicode_DecodeUTF8(line, end - <char*>line, NULL) if used == len(values) else None


cdef char* _six_places(char* end, double number) noexcept:
    """NULL if the number is so near a tie that the product's own rounding could decide it."""
    cdef long long whole = <long long>number
    cdef double scaled = (number - whole) * MILLION
    cdef long long millionths = <long long>(scaled + 0.5)
    if fabs(scaled - millionths) > 0.499999:
        return NULL
    end = _digits(end, whole + millionths // MILLION, 1)
    end[0] = c"."
    return _digits(end + 1, millionths % MILLION, 6)


cdef char* _digits(char* end, long long number, int fewest) noexcept:
    cdef char[WIDEST_NUMBER] backwards
    cdef int count = 0, index
    while number or count < fewest:
        backwards[count] = c"0" + number % 10
        number, count = number // 10, count + 1
    for index in range(count):
        end[index] = backwards[count - 1 - index]
    return end + count


def heappop(list heap not None):
    """`heapq.heappop`, three times as fast for tuples that begin with a float.

    Comparing the entries must not change the heap.
    """
    last = heap.pop()
    cdef Py_ssize_t size = len(heap), hole = 0, child = 1
    if not size:
        return last
    first, heap[0] = heap[0], last
    cdef PyObject** entries = PySequence_Fast_ITEMS(heap)
    # As heapq does: down to a leaf, then up to its place.
    while child < size:
        if child + 1 < size and not _before(entries[child], entries[child + 1]):
            child += 1
        entries[hole], entries[child] = entries[child], entries[hole]
        hole, child = child, 2 * child + 1
    while hole and _before(entries[hole], entries[(hole - 1) // 2]):
        child, hole = hole, (hole - 1) // 2
        entries[hole], entries[child] = entries[child], entries[hole]
    return first


cdef inline bint _before(PyObject* one, PyObject* other) except -1:
    cdef double early = _leading_float(one), late = _leading_float(other)
    if early < late or early > late:
        return early < late
    return PyObject_RichCompareBool(<object>one, <object>other, Py_LT)


cdef inline double _leading_float(PyObject* entry) noexcept:
    """NaN if there is none."""
    if PyTuple_CheckExact(<object>entry) and PyTuple_GET_SIZE(<object>entry):
        if PyFloat_CheckExact(<object>PyTuple_GET_ITEM(<object>entry, 0)):
            return PyFloat_AS_DOUBLE(<object>PyTuple_GET_ITEM(<object>entry, 0))
    return NAN

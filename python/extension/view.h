/* Arrays as the library needs them: an address, a count and a type. Nothing is ever copied. */
#ifndef ROUNDEL_PYTHON_VIEW_H
#define ROUNDEL_PYTHON_VIEW_H

#include "core.h"
#include "dlpack.h"

/* ---- elements.c ----------------------------------------------------------------------------- */

typedef struct element {
    const char *name; /* NumPy's */
    rdl_type type;
    uint8_t parts; /* of `type`: two for a complex number */
    uint8_t bytes;
    uint8_t dl_code;
    const char *format; /* in the buffer protocol, or NULL */
} element;

bool elements_init(PyObject *module);

/* These give NULL, and no exception, for what Roundel has no type for. */
const element *element_named(const char *name);
const element *element_of_dlpack(int code, int bits);
const element *element_of_format(const char *format, Py_ssize_t bytes);

/* ---- block.c -------------------------------------------------------------------------------- */

enum {
    BLOCK_MAX_DIMENSIONS = 32
};

/* Contiguous memory that `owner` keeps alive. It offers the buffer protocol and DLPack. */
typedef struct block_object {
    PyObject ob_base;
    PyObject *owner;
    PyObject *use; /* the latest call that a stream may still run on it, or NULL or None */
    void *address;
    const element *element;
    Py_ssize_t count;
    int dl_device;
    int ordinal;
    int in_stream_order; /* a device's memory, be that the cpu device */
    int ndim;
    Py_ssize_t shape[BLOCK_MAX_DIMENSIONS];
    Py_ssize_t strides[BLOCK_MAX_DIMENSIONS]; /* in bytes */
} block_object;

extern PyTypeObject *block_type;

bool block_init(PyObject *module);

/* Waits for `use`, as the host must before it touches the memory. */
bool block_settle(block_object *b);

/* ---- view.c --------------------------------------------------------------------------------- */

/* A view is closed while `keeper` is NULL. */
typedef struct view {
    char *address;
    size_t count;
    const element *element;
    PyObject *keeper;
    Py_buffer buffer; /* `obj` is NULL unless the buffer protocol gave the memory */
} view;

typedef struct view_wish {
    const char *name; /* of the argument */
    bool writable;
    int device_kind; /* that will reach the memory, or -1 for the host */
} view_wish;

bool view_init(PyObject *module);
bool view_open(view *v, PyObject *array, const view_wish *wish);
void view_close(view *v);

/* Appends to `list` what keeps the memory in place after the view is closed. */
bool view_hold(const view *v, PyObject *list);

static inline size_t view_bytes(const view *v)
{
    return v->count * v->element->bytes;
}

#endif

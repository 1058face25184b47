/* Sorts a fast call's arguments by name, and reads the plain ones. */
#ifndef ROUNDEL_PYTHON_ARGUMENTS_H
#define ROUNDEL_PYTHON_ARGUMENTS_H

#include "view.h"

typedef enum parameter {
    NO_PARAMETER,
    SEND,
    RECV,
    OP,
    ROOT,
    PEER,
    STREAM,
    COUNTS,
    SEND_COUNTS,
    RECV_COUNTS,
    SEND_OFFSETS,
    RECV_OFFSETS,
    PARAMETER_COUNT
} parameter;

extern const char *const parameter_names[PARAMETER_COUNT];

/* The first `required` parameters must be given, and the first `positional` need no name. */
typedef struct signature {
    const char *function;
    int required;
    int positional;
    uint8_t parameters[8]; /* ends with NO_PARAMETER */
} signature;

typedef struct fast_call {
    PyObject *const *values;
    Py_ssize_t positional;
    PyObject *names;
} fast_call;

bool arguments_init(void);

/* `given` has an entry for each parameter, and starts as NULLs. None is left as NULL. */
bool arguments_sort(const signature *s, fast_call call, PyObject **given);

/* These leave the result as it is if `value` is NULL. */
bool arguments_read_int(PyObject *value, int *number);
bool arguments_read_op(PyObject *value, const element *e, rdl_op *op);

/* Reads one number for each rank, times `parts`. */
bool arguments_read_table(PyObject *value, parameter p, int size, size_t parts, size_t *table);

#endif

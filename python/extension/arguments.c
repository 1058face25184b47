#include "arguments.h"

/* Sums of a table's entries then never overflow. */
#define LARGEST_COUNT ((Py_ssize_t)1 << 48)

const char *const parameter_names[PARAMETER_COUNT] = {
    [SEND] = "send",
    [RECV] = "recv",
    [OP] = "op",
    [ROOT] = "root",
    [PEER] = "peer",
    [STREAM] = "stream",
    [COUNTS] = "counts",
    [SEND_COUNTS] = "send_counts",
    [RECV_COUNTS] = "recv_counts",
    [SEND_OFFSETS] = "send_offsets",
    [RECV_OFFSETS] = "recv_offsets",
};

static PyObject *interned_names[PARAMETER_COUNT];
static PyObject *ops_by_name;

bool arguments_init(void)
{
    for (int p = NO_PARAMETER + 1; p < PARAMETER_COUNT; p++)
        if (!(interned_names[p] = PyUnicode_InternFromString(parameter_names[p])))
            return false;
    return (ops_by_name = PyDict_New()) != NULL;
}

static parameter parameter_named(const signature *s, PyObject *name)
{
    for (const uint8_t *p = s->parameters; *p; p++)
        if (interned_names[*p] == name)
            return *p;
    for (const uint8_t *p = s->parameters; *p; p++)
        if (PyUnicode_Compare(interned_names[*p], name) == 0)
            return *p;
    return NO_PARAMETER;
}

bool arguments_sort(const signature *s, fast_call call, PyObject **given)
{
    if (call.positional > s->positional)
        return REFUSE(TypeError, "%s() takes at most %d positional arguments: name the others",
                      s->function, s->positional);
    for (Py_ssize_t i = 0; i < call.positional; i++)
        given[s->parameters[i]] = call.values[i];
    for (Py_ssize_t i = 0, named = call.names ? PyTuple_Size(call.names) : 0; i < named; i++) {
        PyObject *name = PyTuple_GetItem(call.names, i);
        parameter p = parameter_named(s, name);
        if (!p || given[p])
            return REFUSE(TypeError, "%s() got %s argument %R", s->function,
                          p ? "a second value for the" : "the unknown", name);
        given[p] = call.values[call.positional + i];
    }
    for (int i = 0; s->parameters[i]; i++) {
        parameter p = s->parameters[i];
        given[p] = given[p] == Py_None ? NULL : given[p];
        if (!given[p] && i < s->required)
            return REFUSE(TypeError, "%s() needs `%s`", s->function, parameter_names[p]);
    }
    return true;
}

bool arguments_read_int(PyObject *value, int *number)
{
    if (!value)
        return true;
    long wide = PyLong_AsLong(value);
    if (wide == -1 && PyErr_Occurred())
        return false;
    *number = (int)wide;
    return *number == wide || REFUSE(OverflowError, "%ld is out of range", wide);
}

/* Names are remembered, up to a number that covers their spellings. */
static bool find_op(PyObject *value, int *number)
{
    bool is_name = PyUnicode_CheckExact(value);
    PyObject *known = is_name ? PyDict_GetItem(ops_by_name, value) : NULL;
    if (known)
        return arguments_read_int(known, number);
    PyObject *found = call_package("roundel._operators", "number_of", "(O)", value);
    bool ok = found && arguments_read_int(found, number);
    if (ok && is_name && PyDict_Size(ops_by_name) < 64)
        ok = PyDict_SetItem(ops_by_name, value, found) == 0;
    Py_XDECREF(found);
    return ok;
}

/* The library has neither truth values nor complex numbers, but most operators carry over. */
bool arguments_read_op(PyObject *value, const element *e, rdl_op *op)
{
    int number = (int)*op;
    if (value && !find_op(value, &number))
        return false;
    *op = (rdl_op)number;
    bool scales = *op == RDL_AVERAGE || *op > RDL_XOR;
    if (e->dl_code == DL_COMPLEX ? *op != RDL_SUM && !scales : e->dl_code == DL_BOOL && scales)
        return REFUSE(TypeError, "the operator %R does not apply to %s", value, e->name);
    if (e->dl_code == DL_BOOL && *op == RDL_SUM)
        *op = RDL_MAX;
    return true;
}

bool arguments_read_table(PyObject *value, parameter p, int size, size_t parts, size_t *table)
{
    PyObject *entries = PySequence_Tuple(value);
    bool ok = entries != NULL;
    if (ok && PyTuple_Size(entries) != size)
        ok = REFUSE(ValueError, "`%s` has %zd entries, but there are %d ranks", parameter_names[p],
                    PyTuple_Size(entries), size);
    for (int rank = 0; ok && rank < size; rank++) {
        Py_ssize_t entry = PyNumber_AsSsize_t(PyTuple_GetItem(entries, rank), PyExc_OverflowError);
        ok = !PyErr_Occurred();
        if (ok && (entry < 0 || entry > LARGEST_COUNT))
            ok = REFUSE(ValueError, "%s[%d] is %zd", parameter_names[p], rank, entry);
        table[rank] = (size_t)entry * parts;
    }
    Py_XDECREF(entries);
    return ok;
}

#include "view.h"

static const element elements[] = {
    {"float32", RDL_FLOAT32, 1, 4, DL_FLOAT, "f"},
    {"float64", RDL_FLOAT64, 1, 8, DL_FLOAT, "d"},
    {"float16", RDL_FLOAT16, 1, 2, DL_FLOAT, "e"},
    {"bfloat16", RDL_BFLOAT16, 1, 2, DL_BFLOAT, NULL},
    {"int8", RDL_INT8, 1, 1, DL_INT, "b"},
    {"uint8", RDL_UINT8, 1, 1, DL_UINT, "B"},
    {"int16", RDL_INT16, 1, 2, DL_INT, "h"},
    {"uint16", RDL_UINT16, 1, 2, DL_UINT, "H"},
    {"int32", RDL_INT32, 1, 4, DL_INT, "i"},
    {"uint32", RDL_UINT32, 1, 4, DL_UINT, "I"},
    {"int64", RDL_INT64, 1, 8, DL_INT, "l"},
    {"uint64", RDL_UINT64, 1, 8, DL_UINT, "L"},
    {"float8_e4m3fn", RDL_FLOAT8_E4M3, 1, 1, DL_FLOAT8_E4M3FN, NULL},
    {"float8_e5m2", RDL_FLOAT8_E5M2, 1, 1, DL_FLOAT8_E5M2, NULL},
    {"bool", RDL_UINT8, 1, 1, DL_BOOL, "?"},
    {"complex64", RDL_FLOAT32, 2, 8, DL_COMPLEX, "Zf"},
    {"complex128", RDL_FLOAT64, 2, 16, DL_COMPLEX, "Zd"},
};

static const element *const end = elements + sizeof elements / sizeof *elements;

const element *element_named(const char *name)
{
    for (const element *e = elements; e < end; e++) {
        if (strcmp(e->name, name) == 0)
            return e;
    }
    return NULL;
}

const element *element_of_dlpack(int code, int bits)
{
    for (const element *e = elements; e < end; e++) {
        if (e->dl_code == code && e->bytes * 8 == bits)
            return e;
    }
    return NULL;
}

/* The width of a letter depends on its prefix, so only its family is taken from it. */
static int family_of(const char *letters)
{
    if (letters[0] == 'Z')
        return strcmp(letters, "Zf") == 0 || strcmp(letters, "Zd") == 0 ? DL_COMPLEX : -1;
    char letter = letters[0];
    if (!letter || letters[1])
        return -1;
    if (letter == 'f' || letter == 'd' || letter == 'e')
        return DL_FLOAT;
    if (strchr("bhilqn", letter))
        return DL_INT;
    if (strchr("BHILQNc", letter))
        return DL_UINT;
    return letter == '?' ? DL_BOOL : -1;
}

const element *element_of_format(const char *format, Py_ssize_t bytes)
{
    const char own_order = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
    format = format ? format : "B";
    format += *format == '@' || *format == '=' || *format == own_order;
    return bytes <= 16 ? element_of_dlpack(family_of(format), (int)bytes * 8) : NULL;
}

bool elements_init(PyObject *module)
{
    PyObject *table = PyDict_New();
    bool ok = table != NULL;
    for (const element *e = elements; e < end; e++) {
        PyObject *facts = ok ? Py_BuildValue("(ii)", (int)e->type, e->bytes) : NULL;
        ok = facts && PyDict_SetItemString(table, e->name, facts) == 0;
        Py_XDECREF(facts);
    }
    ok = ok && PyModule_AddObjectRef(module, "ELEMENTS", table) == 0;
    Py_XDECREF(table);
    return ok;
}

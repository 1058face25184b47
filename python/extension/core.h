/* roundel._core: the calls whose speed matters, and all that touches an array's memory. The rest of
 * the package calls the library through ctypes. It keeps to the stable ABI of Python 3.11.
 * That rules out Py_RETURN_NONE and the formats with #, which later headers turn into code that
 * is wrong on 3.11.
 *
 * A function that returns bool or an object has set an exception when that is false or NULL. */
#ifndef ROUNDEL_PYTHON_CORE_H
#define ROUNDEL_PYTHON_CORE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <roundel/actor.h>
#include <stdlib.h>
#include <string.h>

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* Raises an exception, and is false. */
#define REFUSE(exception, ...) (PyErr_Format(PyExc_##exception, __VA_ARGS__), false)

/* ---- module.c ------------------------------------------------------------------------------- */

/* Calls a function of the package's Python side. `format` must describe a tuple. */
PyObject *call_package(const char *module, const char *function, const char *format, ...);

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);

/* The last step of a tp_dealloc. */
void free_instance(PyObject *self);

/* ---- outing.c ------------------------------------------------------------------------------- */

/* A stay in the library, without the GIL. Signal handlers run while it waits, and if one raises,
 * the communicators among `parties` are aborted. */
typedef struct outing {
    PyObject *parties; /* NULL, an object, or a list of objects */
    PyThreadState *thread;
    struct outing *outer;
    bool interrupted;
} outing;

void outing_begin(outing *o, PyObject *parties);

/* Raises the handler's exception, or else that of `status`. */
bool outing_end(outing *o, rdl_status status);

/* Python runs signal handlers on the main thread alone. */
bool outing_hears_signals(void);

/* Whether this is a signal handler that runs inside a wait. */
bool outing_is_open(void);

/* ---- comm.c, collectives.c ------------------------------------------------------------------ */

typedef struct comm_object {
    PyObject ob_base;
    rdl_comm *handle; /* NULL once it is closed */
    int rank;
    int size;
    int device_kind; /* -1 on the host */
} comm_object;

extern PyTypeObject *comm_type;
extern PyMethodDef collective_methods[];

bool comm_init(PyObject *module);
bool comm_is_open(const comm_object *comm);
PyObject *comm_synchronize(PyObject *self, PyObject *unused);
PyObject *comm_destroy(PyObject *self, PyObject *unused);

/* ---- group.c -------------------------------------------------------------------------------- */

/* The communicators and arrays of this thread's open group, or NULL. */
extern _Thread_local PyObject *group_holds;

bool group_init(PyObject *module);

/* Keeps every call of the open group from starting. */
void group_spoil(void);

/* Lets go of the arrays of requests that were dropped, and are done by now. */
void group_free_done_orphans(void);

/* ---- messages.c ----------------------------------------------------------------------------- */

bool messages_init(PyObject *module);

#endif

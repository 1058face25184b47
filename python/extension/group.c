/* Groups and requests. Each holds its arrays and communicators until the library is done. */
#include "core.h"

_Thread_local PyObject *group_holds;
static _Thread_local int depth;

/* One refused call spoils its group, and a call without a communicator is always refused. */
void group_spoil(void)
{
    (void)rdl_barrier(NULL, NULL);
}

static PyObject *group_start(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    PyObject *holds = group_holds ? Py_NewRef(group_holds) : PyList_New(0);
    if (!holds)
        return NULL;
    outing o;
    outing_begin(&o, NULL);
    if (!outing_end(&o, rdl_group_start())) {
        Py_DECREF(holds);
        return NULL;
    }
    group_holds = holds; /* with a reference for each level */
    depth++;
    return Py_NewRef(Py_None);
}

static PyObject *leave_level(void)
{
    PyObject *holds = group_holds;
    if (!holds)
        PyErr_SetString(PyExc_RuntimeError, "this thread has no open group");
    else if (--depth == 0)
        group_holds = NULL;
    return holds;
}

static PyObject *group_end(PyObject *module, PyObject *discard)
{
    (void)module;
    PyObject *holds = leave_level();
    if (!holds)
        return NULL;
    if (discard == Py_True)
        group_spoil();
    outing o;
    outing_begin(&o, holds);
    rdl_status status = rdl_group_end();
    bool ok = outing_end(&o, discard == Py_True ? RDL_OK : status);
    Py_DECREF(holds);
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *in_group(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(group_holds != NULL);
}

/* One thread at a time may use it. `handle` is NULL once it has been waited for. */
typedef struct work {
    rdl_request *handle;
    PyObject *holds;
    struct work *next_orphan;
} work;

/* Work that nobody will wait for. The library still uses its arrays. */
static work *orphans;

static bool is_done(work *w)
{
    bool done = !w->handle;
    PyThreadState *thread = PyEval_SaveThread();
    if (!done)
        (void)rdl_request_test(w->handle, &done);
    PyEval_RestoreThread(thread);
    return done;
}

static void free_when_done(work *w)
{
    if (!is_done(w)) {
        w->next_orphan = orphans;
        orphans = w;
        return;
    }
    PyThreadState *thread = PyEval_SaveThread();
    if (w->handle)
        (void)rdl_request_wait(w->handle);
    PyEval_RestoreThread(thread);
    Py_XDECREF(w->holds);
    free(w);
}

/* Other threads run meanwhile, so the list is taken whole. */
void group_free_done_orphans(void)
{
    work *next = orphans;
    orphans = NULL;
    for (work *w = next; w; w = next) {
        next = w->next_orphan;
        free_when_done(w);
    }
}

#define WORK_CAPSULE "roundel.work"

static void drop_work(PyObject *capsule)
{
    free_when_done(PyCapsule_GetPointer(capsule, WORK_CAPSULE));
}

static PyObject *group_submit(PyObject *module, PyObject *unused)
{
    (void)unused;
    if (depth != 1)
        return PyErr_Format(PyExc_RuntimeError, "only the outermost group can be submitted");
    work *w = calloc(1, sizeof *w);
    PyObject *capsule = w ? PyCapsule_New(w, WORK_CAPSULE, drop_work) : NULL;
    if (!capsule) {
        free(w);
        Py_XDECREF(group_end(module, Py_True));
        return PyErr_NoMemory();
    }
    w->holds = leave_level();
    outing o;
    outing_begin(&o, w->holds);
    if (outing_end(&o, rdl_group_submit(&w->handle)))
        group_free_done_orphans();
    else
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *work_is_done(PyObject *module, PyObject *capsule)
{
    (void)module;
    work *w = PyCapsule_GetPointer(capsule, WORK_CAPSULE);
    return w ? PyBool_FromLong(is_done(w)) : NULL;
}

static PyObject *work_wait(PyObject *module, PyObject *capsule)
{
    (void)module;
    work *w = PyCapsule_GetPointer(capsule, WORK_CAPSULE);
    if (!w || !w->handle)
        return w ? Py_NewRef(Py_None) : NULL;
    rdl_request *handle = w->handle;
    w->handle = NULL;
    outing o;
    outing_begin(&o, w->holds);
    bool ok = outing_end(&o, rdl_request_wait(handle));
    Py_CLEAR(w->holds);
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool group_init(PyObject *module)
{
    static PyMethodDef functions[] = {{"group_start", group_start, METH_NOARGS, NULL},
                                      {"group_end", group_end, METH_O, NULL},
                                      {"group_submit", group_submit, METH_NOARGS, NULL},
                                      {"in_group", in_group, METH_NOARGS, NULL},
                                      {"work_is_done", work_is_done, METH_O, NULL},
                                      {"work_wait", work_wait, METH_O, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}

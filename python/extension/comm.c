/* The base class of roundel.Communicator: it owns the handle. */
#include "core.h"

#include <structmember.h>

PyTypeObject *comm_type;

static PyObject *comm_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    unsigned long long number = 0;
    int rank = 0;
    int size = 0;
    int device_kind = 0;
    if (!PyArg_ParseTuple(arguments, "Kiii", &number, &rank, &size, &device_kind))
        return NULL;
    comm_object *comm = (comm_object *)PyType_GenericAlloc(type, 0);
    if (comm)
        *comm =
            (comm_object){comm->ob_base, (rdl_comm *)(uintptr_t)number, rank, size, device_kind};
    return (PyObject *)comm;
}

bool comm_is_open(const comm_object *comm)
{
    return comm->handle || REFUSE(ValueError, "the communicator is closed");
}

PyObject *comm_synchronize(PyObject *self, PyObject *unused)
{
    (void)unused;
    if (!comm_is_open((comm_object *)self))
        return NULL;
    rdl_comm *handle = ((comm_object *)self)->handle;
    outing o;
    outing_begin(&o, self);
    if (!outing_end(&o, rdl_comm_synchronize(handle)))
        return NULL;
    group_free_done_orphans();
    return Py_NewRef(Py_None);
}

/* A signal handler cannot destroy what the interrupted call may be using. That is left to the next
 * close, which at the latest comes with the object's end. */
PyObject *comm_destroy(PyObject *self, PyObject *unused)
{
    (void)unused;
    comm_object *comm = (comm_object *)self;
    rdl_comm *handle = comm->handle;
    if (!handle || outing_is_open())
        return Py_NewRef(Py_None);
    outing o;
    outing_begin(&o, self);
    rdl_status status = rdl_comm_destroy(handle);
    bool ok = outing_end(&o, status);
    if (status != RDL_INVALID_USAGE) /* another thread is in a call */
        comm->handle = NULL;
    if (ok)
        group_free_done_orphans();
    return ok ? Py_NewRef(Py_None) : NULL;
}

bool comm_init(PyObject *module)
{
    static PyMemberDef members[] = {
        {"_handle", T_ULONGLONG, offsetof(comm_object, handle), READONLY, NULL},
        {"rank", T_INT, offsetof(comm_object, rank), READONLY, "This rank's number, from 0."},
        {"size", T_INT, offsetof(comm_object, size), READONLY, "The number of ranks."},
        {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, comm_new}, {Py_tp_members, members}, {Py_tp_methods, collective_methods}, {0}};
    static PyType_Spec spec = {"roundel._core.Comm", sizeof(comm_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return (comm_type = add_type(module, &spec)) != NULL;
}

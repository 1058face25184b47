/* Gives memory to other libraries. */
#include "view.h"

#include <structmember.h>

PyTypeObject *block_type;

static bool read_shape(block_object *b, PyObject *shape)
{
    if (PyTuple_Size(shape) > BLOCK_MAX_DIMENSIONS)
        return REFUSE(ValueError, "an array has at most %d dimensions", BLOCK_MAX_DIMENSIONS);
    b->ndim = (int)PyTuple_Size(shape);
    Py_ssize_t bytes = b->element->bytes;
    for (int i = b->ndim - 1; i >= 0; i--) {
        b->shape[i] = PyLong_AsSsize_t(PyTuple_GetItem(shape, i));
        b->strides[i] = bytes;
        if (PyErr_Occurred())
            return false;
        if (b->shape[i] < 0 || __builtin_mul_overflow(bytes, b->shape[i], &bytes))
            return REFUSE(ValueError, "no array has the shape %R", shape);
    }
    b->count = bytes / b->element->bytes;
    return true;
}

static PyObject *block_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    block_object *b = (block_object *)PyType_GenericAlloc(type, 0);
    PyObject *owner = NULL;
    PyObject *shape = NULL;
    unsigned long long address = 0;
    const char *dtype = NULL;
    bool ok =
        b && PyArg_ParseTuple(arguments, "OKsO!(ii)p", &owner, &address, &dtype, &PyTuple_Type,
                              &shape, &b->dl_device, &b->ordinal, &b->in_stream_order);
    if (ok && !(b->element = element_named(dtype)))
        ok = REFUSE(TypeError, "Roundel has no type for the dtype %s", dtype);
    if (!ok || !read_shape(b, shape)) {
        Py_XDECREF((PyObject *)b);
        return NULL;
    }
    b->owner = Py_NewRef(owner);
    b->address = (void *)(uintptr_t)address;
    return (PyObject *)b;
}

static void block_free(PyObject *self)
{
    Py_XDECREF(((block_object *)self)->owner);
    Py_XDECREF(((block_object *)self)->use);
    free_instance(self);
}

bool block_settle(block_object *b)
{
    if (!b->use || b->use == Py_None)
        return true;
    PyObject *answer = PyObject_CallMethod((PyObject *)b, "_settle", NULL);
    Py_XDECREF(answer);
    return answer != NULL;
}

static bool can_lend(const block_object *b, int flags)
{
    if (b->in_stream_order)
        return REFUSE(BufferError, "the array is on a device: copy it with to_host()");
    if ((flags & PyBUF_FORMAT) && !b->element->format)
        return REFUSE(BufferError, "the buffer protocol has no %s: use DLPack", b->element->name);
    if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && b->ndim > 1)
        return REFUSE(BufferError, "the array is in C order, not Fortran's");
    return true;
}

static int lend_buffer(PyObject *self, Py_buffer *buffer, int flags)
{
    block_object *b = (block_object *)self;
    buffer->obj = NULL;
    if (!can_lend(b, flags) || !block_settle(b))
        return -1;
    *buffer = (Py_buffer){
        .buf = b->address,
        .obj = Py_NewRef(self),
        .len = b->count * b->element->bytes,
        .itemsize = b->element->bytes,
        .ndim = flags & PyBUF_ND ? b->ndim : 1,
        .format = flags & PyBUF_FORMAT ? (char *)b->element->format : NULL,
        .shape = flags & PyBUF_ND ? b->shape : NULL,
        .strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? b->strides : NULL,
    };
    return 0;
}

/* One allocation, which starts with what the consumer sees. */
typedef struct loan {
    union {
        dl_managed plain;
        dl_versioned versioned;
    };
    PyObject *block;
    int64_t shape[BLOCK_MAX_DIMENSIONS];
    int64_t strides[BLOCK_MAX_DIMENSIONS];
} loan;

/* A consumer may call this on any thread, and after Python has ended. */
static void end_loan(loan *l)
{
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF(l->block);
        PyGILState_Release(state);
    }
    free(l);
}

static void end_plain_loan(dl_managed *self)
{
    end_loan(self->context);
}

static void end_versioned_loan(dl_versioned *self)
{
    end_loan(self->context);
}

/* A consumer renames the capsule when it takes over the loan. */
static void end_untaken_loan(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DL_CAPSULE) || PyCapsule_IsValid(capsule, DL_VERSIONED_CAPSULE))
        end_loan(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

static PyObject *lend_capsule(PyObject *self, PyObject *versioned)
{
    const block_object *b = (block_object *)self;
    loan *l = malloc(sizeof *l);
    if (!l)
        return PyErr_NoMemory();
    l->block = Py_NewRef(self);
    for (int i = 0; i < b->ndim; i++) {
        l->shape[i] = b->shape[i];
        l->strides[i] = b->strides[i] / b->element->bytes;
    }
    dl_tensor tensor = {.data = b->address,
                        .device_type = b->dl_device,
                        .device_id = b->ordinal,
                        .ndim = b->ndim,
                        .code = b->element->dl_code,
                        .bits = (uint8_t)(b->element->bytes * 8),
                        .lanes = 1,
                        .shape = l->shape,
                        .strides = l->strides};
    if (versioned == Py_True)
        l->versioned = (dl_versioned){DL_MAJOR, DL_MINOR, l, end_versioned_loan, 0, tensor};
    else
        l->plain = (dl_managed){tensor, l, end_plain_loan};
    PyObject *capsule = PyCapsule_New(l, versioned == Py_True ? DL_VERSIONED_CAPSULE : DL_CAPSULE,
                                      end_untaken_loan);
    if (!capsule)
        end_loan(l);
    return capsule;
}

bool block_init(PyObject *module)
{
    static PyMethodDef methods[] = {{"_capsule", lend_capsule, METH_O, NULL}, {0}};
    static PyMemberDef members[] = {{"_use", T_OBJECT, offsetof(block_object, use), 0, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_new, block_new},         {Py_tp_dealloc, block_free},
                                  {Py_tp_methods, methods},       {Py_tp_members, members},
                                  {Py_bf_getbuffer, lend_buffer}, {0}};
    static PyType_Spec spec = {"roundel._core.Block", sizeof(block_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return (block_type = add_type(module, &spec)) != NULL;
}

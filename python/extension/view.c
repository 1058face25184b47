/* Takes memory from other libraries. The quick ways are here: our own blocks, the buffer protocol,
 * and DLPack's table of C functions. For any other array, roundel._foreign makes a block or a
 * DLPack capsule. */
#include "view.h"

typedef enum attempt {
    FAILED,
    OPENED,
    NOT_THIS_WAY
} attempt;

static PyObject *exchange_name;
static PyObject *is_neg_name;

/* What was found out about an array, whichever way. */
typedef struct traits {
    bool contiguous;
    bool read_only;
    int dl_device;
    bool in_stream_order;
} traits;

static bool is_acceptable(traits t, const view_wish *wish)
{
    bool on_host =
        t.dl_device == DL_CPU || t.dl_device == DL_CUDA_HOST || t.dl_device == DL_ROCM_HOST;
    bool on_cuda = t.dl_device == DL_CUDA || t.dl_device == DL_CUDA_MANAGED;
    bool on_own_gpu = wish->device_kind == RDL_DEVICE_HIP
                          ? t.dl_device == DL_ROCM
                          : on_cuda && wish->device_kind == RDL_DEVICE_CUDA;
    if (!t.contiguous)
        return REFUSE(ValueError, "`%s` is not contiguous in C order, and Roundel makes no copy",
                      wish->name);
    if (t.read_only && wish->writable)
        return REFUSE(ValueError, "`%s` is read-only, but this call writes to it", wish->name);
    if (wish->device_kind < 0 && (!on_host || t.in_stream_order))
        return REFUSE(ValueError, "`%s` is on a device, but this call needs host memory",
                      wish->name);
    if (!on_host && !on_own_gpu)
        return REFUSE(ValueError, "`%s` is on another kind of device than this call", wish->name);
    return true;
}

static attempt open_block(view *v, block_object *b, const view_wish *wish)
{
    v->address = b->address;
    v->count = (size_t)b->count;
    v->element = b->element;
    return is_acceptable((traits){true, false, b->dl_device, b->in_stream_order}, wish) &&
           (wish->device_kind >= 0 || block_settle(b));
}

static attempt open_buffer(view *v, PyObject *array, const view_wish *wish)
{
    Py_buffer *b = &v->buffer;
    if (PyObject_GetBuffer(array, b, PyBUF_RECORDS_RO) < 0) {
        /* Such as an array of bfloat16, or one that is on a GPU. */
        b->obj = NULL;
        if (!PyErr_ExceptionMatches(PyExc_Exception))
            return FAILED;
        PyErr_Clear();
        return NOT_THIS_WAY;
    }
    if (!(v->element = element_of_format(b->format, b->itemsize))) {
        PyBuffer_Release(b);
        return NOT_THIS_WAY;
    }
    v->address = b->buf;
    v->count = (size_t)b->len >> __builtin_ctz(v->element->bytes);
    return is_acceptable((traits){PyBuffer_IsContiguous(b, 'C'), b->readonly, DL_CPU, false}, wish);
}

static attempt open_tensor(view *v, const dl_tensor *t, bool read_only, const view_wish *wish)
{
    v->element = t->lanes == 1 ? element_of_dlpack(t->code, t->bits) : NULL;
    if (!v->element)
        return REFUSE(TypeError, "Roundel has no type for `%s`, of DLPack code %d and %d bits",
                      wish->name, t->code, t->bits * t->lanes);
    bool contiguous = true;
    int64_t count = 1;
    for (int i = t->ndim - 1; i >= 0; i--) {
        contiguous &= !t->strides || t->shape[i] == 1 || t->strides[i] == count;
        count *= t->shape[i];
    }
    if (!t->data && count > 0)
        return REFUSE(ValueError, "`%s` has no memory of its own", wish->name);
    v->address = t->data ? (char *)t->data + t->byte_offset : NULL;
    v->count = (size_t)count;
    return is_acceptable((traits){contiguous || count == 0, read_only, t->device_type, false},
                         wish);
}

/* The capsule is left untaken, so that it calls the deleter itself when the view lets it go. */
static attempt open_capsule(view *v, PyObject *capsule, const view_wish *wish)
{
    if (PyCapsule_IsValid(capsule, DL_CAPSULE))
        return open_tensor(v, PyCapsule_GetPointer(capsule, DL_CAPSULE), false, wish);
    const dl_versioned *m = PyCapsule_GetPointer(capsule, DL_VERSIONED_CAPSULE);
    if (!m)
        return FAILED;
    if (m->major != DL_MAJOR)
        return REFUSE(TypeError, "`%s` speaks version %u of DLPack", wish->name, m->major);
    return open_tensor(v, &m->tensor, m->flags & (DL_READ_ONLY | DL_IS_COPIED), wish);
}

/* The table says nothing of read-only arrays, so it serves torch.Tensor alone, which has none. Its
 * subclasses may have no memory. roundel._foreign names the type when it first meets one. */
static PyTypeObject *tensor_type;
static const dl_exchange *tensor_exchange;

static PyObject *learn_tensor_type(PyObject *module, PyObject *type)
{
    (void)module;
    PyObject *capsule = PyObject_GetAttr(type, exchange_name);
    const dl_exchange *table = capsule ? PyCapsule_GetPointer(capsule, DL_EXCHANGE_CAPSULE) : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear(); /* older versions have no table */
    while (table && table->major != DL_MAJOR)
        table = table->older;
    if (table && table->describe && !tensor_type) {
        tensor_type = (PyTypeObject *)Py_NewRef(type);
        tensor_exchange = table;
    }
    return Py_NewRef(Py_None);
}

/* A tensor can stand for the conjugate or the negative of its memory. Only a complex one can be the
 * first, and a contiguous one is the second only as the imaginary part of one such number. */
static bool may_differ_from_memory(PyObject *tensor, const dl_tensor *t)
{
    if (t->code == DL_COMPLEX)
        return true;
    for (int i = 0; i < t->ndim; i++)
        if (t->shape[i] != 1)
            return false;
    PyObject *answer = PyObject_CallMethodObjArgs(tensor, is_neg_name, NULL);
    bool negated = answer != Py_False;
    Py_XDECREF(answer);
    return negated;
}

static attempt open_torch_tensor(view *v, PyObject *tensor, const view_wish *wish)
{
    dl_tensor t;
    if (tensor_exchange->describe(tensor, &t) == 0 && t.data && element_of_dlpack(t.code, t.bits) &&
        !may_differ_from_memory(tensor, &t))
        return open_tensor(v, &t, false, wish);
    PyErr_Clear();
    return NOT_THIS_WAY;
}

static attempt open_quickly(view *v, PyObject *array, const view_wish *wish)
{
    if (Py_TYPE(array) == tensor_type)
        return open_torch_tensor(v, array, wish);
    if (PyObject_TypeCheck(array, block_type))
        return open_block(v, (block_object *)array, wish);
    if (PyObject_CheckBuffer(array))
        return open_buffer(v, array, wish);
    return PyCapsule_CheckExact(array) ? open_capsule(v, array, wish) : NOT_THIS_WAY;
}

bool view_open(view *v, PyObject *array, const view_wish *wish)
{
    v->buffer.obj = NULL;
    v->keeper = Py_NewRef(array);
    attempt result = open_quickly(v, array, wish);
    if (result == NOT_THIS_WAY) {
        Py_DECREF(array);
        v->keeper = call_package("roundel._foreign", "adapt", "(OsO)", array, wish->name,
                                 wish->writable ? Py_True : Py_False);
        result = v->keeper ? open_quickly(v, v->keeper, wish) : FAILED;
    }
    if (result == NOT_THIS_WAY)
        PyErr_Format(PyExc_TypeError, "the __dlpack__ of `%s` gave no capsule", wish->name);
    if (result != OPENED)
        view_close(v);
    return result == OPENED;
}

void view_close(view *v)
{
    if (v->keeper && v->buffer.obj)
        PyBuffer_Release(&v->buffer);
    Py_CLEAR(v->keeper);
}

/* A bytearray, say, can move its memory unless a buffer of it is open. */
bool view_hold(const view *v, PyObject *list)
{
    if (!v->keeper)
        return true;
    PyObject *held = v->buffer.obj ? PyMemoryView_FromObject(v->keeper) : Py_NewRef(v->keeper);
    bool ok = held && PyList_Append(list, held) == 0;
    Py_XDECREF(held);
    return ok;
}

static PyObject *locate(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *array = NULL;
    view_wish wish;
    int writable = 0;
    if (!PyArg_ParseTuple(arguments, "Ospi", &array, &wish.name, &writable, &wish.device_kind))
        return NULL;
    wish.writable = writable;
    view v;
    PyObject *holds = PyList_New(0);
    PyObject *result = NULL;
    if (holds && view_open(&v, array, &wish)) {
        if (view_hold(&v, holds))
            result = Py_BuildValue("(KnsO)", (unsigned long long)(uintptr_t)v.address,
                                   (Py_ssize_t)view_bytes(&v), v.element->name, holds);
        view_close(&v);
    }
    Py_XDECREF(holds);
    return result;
}

bool view_init(PyObject *module)
{
    static PyMethodDef functions[] = {{"locate", locate, METH_VARARGS, NULL},
                                      {"learn_tensor_type", learn_tensor_type, METH_O, NULL},
                                      {0}};
    return (exchange_name = PyUnicode_InternFromString("__dlpack_c_exchange_api__")) &&
           (is_neg_name = PyUnicode_InternFromString("is_neg")) &&
           PyModule_AddFunctions(module, functions) == 0;
}

/* Messages to and from actors. Nothing need be aborted to end these waits: they are cut into
 * slices, and none follows the one in which a signal handler has raised. */
#include "view.h"

#define SLICE INT64_C(100000000)

typedef enum verb {
    SEND,
    PUBLISH,
    CALL,
    RECEIVE,
    RECEIVE_REPLY
} verb;

typedef struct errand {
    verb verb;
    void *target;
    rdl_message *messages;
    size_t count;
    size_t done;
    uint64_t id;
    rdl_message *reply;
} errand;

static rdl_status try_errand(errand *e, int64_t timeout)
{
    size_t more = 0;
    rdl_status status = RDL_OK;
    switch (e->verb) {
    case SEND:
        status = rdl_actor_send_batch(e->target, e->messages + e->done, e->count - e->done, timeout,
                                      &more);
        e->done += more;
        return status;
    case PUBLISH:
        return rdl_topic_publish(e->target, e->messages, timeout);
    case CALL:
        status = rdl_actor_call(e->target, e->messages, e->reply, timeout);
        e->id = e->messages->id;
        e->verb = e->id ? RECEIVE_REPLY : CALL;
        return status;
    case RECEIVE:
        return rdl_actor_receive_batch(e->target, e->reply, e->count, timeout, &e->done);
    case RECEIVE_REPLY:
        break;
    }
    return rdl_actor_receive_reply(e->target, e->id, e->reply, timeout);
}

/* Only the main thread hears signals. The others are spared the gap between two slices, in which
 * another thread's receive could take a call's reply. */
static bool run_errand(errand *e, int64_t timeout)
{
    for (;;) {
        int64_t slice = timeout > SLICE && outing_hears_signals() ? SLICE : timeout;
        timeout -= slice;
        outing o;
        outing_begin(&o, NULL);
        rdl_status status = try_errand(e, slice);
        bool goes_on = status == RDL_TIMEOUT && timeout > 0;
        if (!outing_end(&o, goes_on ? RDL_OK : status))
            return false;
        if (!goes_on)
            return true;
    }
}

/* A reference comes as its address and size. Anything else is an array, whose bytes travel. */
static bool pack(PyObject *data, rdl_message *message, view *v)
{
    if (message->flags & RDL_MESSAGE_REFERENCE) {
        unsigned long long address = 0;
        Py_ssize_t bytes = 0;
        bool ok = PyArg_ParseTuple(data, "Kn", &address, &bytes);
        message->data = (void *)(uintptr_t)address;
        message->bytes = (size_t)bytes;
        return ok;
    }
    if (!view_open(v, data, &(view_wish){"data", false, -1}))
        return false;
    message->data = v->address;
    message->bytes = view_bytes(v);
    return true;
}

static PyObject *unpack(const rdl_message *m)
{
    unsigned long long id = m->id;
    unsigned long long stamp = m->stamp;
    Py_ssize_t bytes = (Py_ssize_t)m->bytes;
    if (m->flags & RDL_MESSAGE_REFERENCE)
        return Py_BuildValue("(yKIK(Kn))", "", id, m->tag, stamp,
                             (unsigned long long)(uintptr_t)m->data, bytes);
    return Py_BuildValue("(NKIKO)", PyBytes_FromStringAndSize(m->data, bytes), id, m->tag, stamp,
                         Py_None);
}

static bool note_ids(const errand *e, PyObject *ids)
{
    PyObject *type = NULL;
    PyObject *value = NULL;
    PyObject *trace = NULL;
    PyErr_Fetch(&type, &value, &trace);
    bool ok = true;
    for (size_t i = 0; i < e->done && ok; i++) {
        PyObject *id = PyLong_FromUnsignedLongLong(e->messages[i].id);
        ok = id && PyList_Append(ids, id) == 0;
        Py_XDECREF(id);
    }
    if (type)
        PyErr_Restore(type, value, trace);
    return ok;
}

/* Appends the id of each message that was sent to `ids`, also if it then raises. */
static PyObject *actor_send(PyObject *module, PyObject *arguments)
{
    (void)module;
    unsigned long long target = 0;
    int is_topic = 0;
    PyObject *batch = NULL;
    PyObject *ids = NULL;
    rdl_message label = {0};
    long long timeout = 0;
    if (!PyArg_ParseTuple(arguments, "KpO!IILO!", &target, &is_topic, &PyTuple_Type, &batch,
                          &label.tag, &label.flags, &timeout, &PyList_Type, &ids))
        return NULL;
    size_t count = (size_t)PyTuple_Size(batch);
    errand e = {is_topic ? PUBLISH : SEND, (void *)(uintptr_t)target,
                PyMem_Calloc(count + 1, sizeof label), .count = count};
    view *views = PyMem_Calloc(count + 1, sizeof *views);
    bool ok = (e.messages && views) || REFUSE(MemoryError, "no memory for the messages");
    for (size_t i = 0; i < count && ok; i++) {
        e.messages[i] = label;
        ok = pack(PyTuple_GetItem(batch, (Py_ssize_t)i), &e.messages[i], &views[i]);
    }
    ok = ok && run_errand(&e, timeout);
    e.done += ok && is_topic;
    ok &= note_ids(&e, ids);
    for (size_t i = 0; i < count && views; i++)
        view_close(&views[i]);
    PyMem_Free(views);
    PyMem_Free(e.messages);
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Sends `data` and takes its reply, or with None for `data`, takes the reply to message `id`. */
static PyObject *actor_call(PyObject *module, PyObject *arguments)
{
    (void)module;
    unsigned long long actor = 0;
    unsigned long long id = 0;
    PyObject *data = NULL;
    rdl_message request = {0};
    long long timeout = 0;
    if (!PyArg_ParseTuple(arguments, "KOKIIL", &actor, &data, &id, &request.tag, &request.flags,
                          &timeout))
        return NULL;
    char room[RDL_ACTOR_MAX_MESSAGE_BYTES];
    rdl_message reply = {room, .capacity = sizeof room};
    errand e = {id ? RECEIVE_REPLY : CALL, (void *)(uintptr_t)actor, &request, .id = id,
                .reply = &reply};
    view v = {0};
    bool ok = (id || pack(data, &request, &v)) && run_errand(&e, timeout);
    view_close(&v);
    return ok ? unpack(&reply) : NULL;
}

static PyObject *actor_receive(PyObject *module, PyObject *arguments)
{
    (void)module;
    unsigned long long actor = 0;
    unsigned count = 0;
    unsigned capacity = 0;
    long long timeout = 0;
    if (!PyArg_ParseTuple(arguments, "KIIL", &actor, &count, &capacity, &timeout))
        return NULL;
    rdl_message *replies = PyMem_Malloc(count * (sizeof *replies + capacity));
    if (!replies)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        replies[i] = (rdl_message){(char *)(replies + count) + i * capacity, .capacity = capacity};
    errand e = {RECEIVE, (void *)(uintptr_t)actor, .count = count, .reply = replies};
    PyObject *list = run_errand(&e, timeout) ? PyList_New((Py_ssize_t)e.done) : NULL;
    for (size_t i = 0; list && i < e.done; i++) {
        PyObject *reply = unpack(&replies[i]);
        if (!reply || PyList_SetItem(list, (Py_ssize_t)i, reply) < 0)
            Py_CLEAR(list);
    }
    PyMem_Free(replies);
    return list;
}

bool messages_init(PyObject *module)
{
    static PyMethodDef functions[] = {{"actor_send", actor_send, METH_VARARGS, NULL},
                                      {"actor_call", actor_call, METH_VARARGS, NULL},
                                      {"actor_receive", actor_receive, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}

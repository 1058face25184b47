/* The methods that move data. The library takes bare addresses, so every length is checked here. */
#include "arguments.h"

typedef enum users {
    NOBODY,
    ROOT_ALONE,
    EVERY_RANK
} users;

typedef struct side {
    users users;
    bool blocks; /* it holds one for each rank */
} side;

typedef struct method {
    signature signature;
    side send;
    side recv;
} method;

#define ONE                                                                                        \
    {                                                                                              \
        EVERY_RANK, false                                                                          \
    }
#define ALL                                                                                        \
    {                                                                                              \
        EVERY_RANK, true                                                                           \
    }

static const method methods[] = {
    [RDL_ALL_REDUCE] = {{"all_reduce", 1, 2, {SEND, RECV, OP, STREAM}}, ONE, ONE},
    [RDL_REDUCE] = {{"reduce", 1, 2, {SEND, RECV, OP, ROOT, STREAM}}, ONE, {ROOT_ALONE, false}},
    [RDL_BROADCAST] = {{"broadcast", 0, 2, {SEND, RECV, ROOT, STREAM}}, {ROOT_ALONE, false}, ONE},
    [RDL_ALL_GATHER] = {{"all_gather", 1, 2, {SEND, RECV, STREAM}}, ONE, ALL},
    [RDL_ALL_GATHER_V] = {{"all_gather_v", 3, 3, {SEND, RECV, COUNTS, STREAM}}, ONE, ALL},
    [RDL_REDUCE_SCATTER] = {{"reduce_scatter", 1, 2, {SEND, RECV, OP, STREAM}}, ALL, ONE},
    [RDL_GATHER] = {{"gather", 1, 2, {SEND, RECV, ROOT, STREAM}}, ONE, {ROOT_ALONE, true}},
    [RDL_SCATTER] = {{"scatter", 0, 2, {SEND, RECV, ROOT, STREAM}}, {ROOT_ALONE, true}, ONE},
    [RDL_ALL_TO_ALL] = {{"all_to_all", 1, 2, {SEND, RECV, STREAM}}, ALL, ALL},
    [RDL_ALL_TO_ALL_V] = {{"all_to_all_v",
                           4,
                           4,
                           {SEND, RECV, SEND_COUNTS, RECV_COUNTS, SEND_OFFSETS, RECV_OFFSETS,
                            STREAM}},
                          ALL,
                          ALL},
    [RDL_BARRIER] = {{"barrier", 0, 0, {STREAM}}, {NOBODY, false}, {NOBODY, false}},
    [RDL_SEND] = {{"send", 2, 2, {SEND, PEER, STREAM}}, ONE, {NOBODY, false}},
    [RDL_RECV] = {{"recv", 2, 2, {RECV, PEER, STREAM}}, {NOBODY, false}, ONE},
};

typedef struct call {
    rdl_collective kind;
    comm_object *comm;
    PyObject *given[PARAMETER_COUNT];
    const char *recv_name; /* the argument that is written to */
    const element *element;
    char *send;
    char *recv;
    size_t count; /* in the library's elements, like the tables */
    size_t *tables;
    rdl_op op;
    int root;
    rdl_stream stream;
} call;

/* Leaves in `given` just the arrays that this rank uses. One array alone serves as both. */
static bool choose_arrays(call *c)
{
    const method *m = &methods[c->kind];
    users needed = c->root == c->comm->rank ? ROOT_ALONE : EVERY_RANK;
    PyObject *send = c->given[SEND];
    PyObject *recv = c->given[RECV];
    c->recv_name = recv ? "recv" : "send";
    c->given[SEND] = m->send.users >= needed ? send : NULL;
    c->given[RECV] = m->recv.users < needed ? NULL : recv ? recv : send;
    if ((m->send.users >= needed && !send) || (m->recv.users >= needed && !c->given[RECV]))
        return REFUSE(TypeError, "%s() needs `send` on rank %d", m->signature.function,
                      c->comm->rank);
    return true;
}

static bool open_views(call *c, PyObject *send, PyObject *recv, view *in, view *out)
{
    int device = c->comm->device_kind;
    if (recv && !view_open(out, recv, &(view_wish){c->recv_name, true, device}))
        return false;
    if (send && send != recv && !view_open(in, send, &(view_wish){"send", false, device}))
        return false;
    if (in->keeper && out->keeper && in->element != out->element)
        return REFUSE(TypeError, "`send` is of %s, but `recv` of %s", in->element->name,
                      out->element->name);
    return true;
}

/* The communicator picks the stream, and has the arrays' own streams lead into it. */
static bool open_views_on_device(call *c, view *in, view *out)
{
    PyObject **given = c->given;
    PyObject *answer = PyObject_CallMethod(
        (PyObject *)c->comm, "_order", "OOOs", given[STREAM] ? given[STREAM] : Py_None,
        given[SEND] ? given[SEND] : Py_None, given[RECV] ? given[RECV] : Py_None, c->recv_name);
    unsigned long long stream = 0;
    PyObject *send = NULL;
    PyObject *recv = NULL;
    bool ok = answer && PyArg_ParseTuple(answer, "KOO", &stream, &send, &recv) &&
              open_views(c, given[SEND] ? send : NULL, given[RECV] ? recv : NULL, in, out);
    c->stream = (rdl_stream)(uintptr_t)stream;
    Py_XDECREF(answer);
    return ok;
}

static bool has_length(const view *v, const char *name, size_t needed)
{
    return v->count == needed || REFUSE(ValueError, "`%s` has %zu elements, but the call needs %zu",
                                        name, v->count, needed);
}

/* `in` and `out` are NULL where this rank has no such array, and the same if it gave only one. */
static bool fit_blocks(call *c, const view *in, const view *out)
{
    const method *m = &methods[c->kind];
    size_t size = (size_t)c->comm->size;
    bool by_send = in && (in != out || m->send.blocks);
    size_t count = by_send ? in->count : out->count;
    if (by_send ? m->send.blocks : m->recv.blocks) {
        if (count % size != 0)
            return REFUSE(ValueError, "`%s` has %zu elements, which %zu ranks cannot share evenly",
                          by_send ? "send" : c->recv_name, count, size);
        count /= size;
    }
    c->count = count * c->element->parts;
    if (in != out)
        return !in || !out || has_length(out, "recv", m->recv.blocks ? count * size : count);
    size_t own_block = (size_t)c->comm->rank * count * c->element->bytes;
    c->send += m->recv.blocks && !m->send.blocks ? own_block : 0;
    c->recv += m->send.blocks && !m->recv.blocks ? own_block : 0;
    return true;
}

static bool fit_gathered(call *c, const view *in, const view *out)
{
    int size = c->comm->size;
    int rank = c->comm->rank;
    size_t parts = c->element->parts;
    size_t *offsets = c->tables;
    if (!arguments_read_table(c->given[COUNTS], COUNTS, size, parts, offsets + 1))
        return false;
    for (int r = 0; r < size; r++)
        offsets[r + 1] += offsets[r];
    if (!has_length(out, "recv", offsets[size] / parts))
        return false;
    if (in != out)
        return has_length(in, "send", (offsets[rank + 1] - offsets[rank]) / parts);
    c->send += offsets[rank] / parts * c->element->bytes;
    return true;
}

/* Fills a table of counts, and one of offsets behind it. Without offsets, the blocks adjoin. */
static bool fit_dealt(const call *c, const view *v, bool sends, size_t *counts)
{
    int size = c->comm->size;
    size_t parts = c->element->parts;
    size_t *offsets = counts + size;
    parameter counted = sends ? SEND_COUNTS : RECV_COUNTS;
    parameter placed = sends ? SEND_OFFSETS : RECV_OFFSETS;
    if (!arguments_read_table(c->given[counted], counted, size, parts, counts) ||
        (c->given[placed] && !arguments_read_table(c->given[placed], placed, size, parts, offsets)))
        return false;
    for (int r = 0; r < size; r++) {
        if (r > 0 && !c->given[placed])
            offsets[r] = offsets[r - 1] + counts[r - 1];
        if (counts[r] > 0 && offsets[r] + counts[r] > v->count * parts)
            return REFUSE(ValueError, "`%s` has %zu elements, but the block of rank %d ends at %zu",
                          sends ? "send" : "recv", v->count, r, (offsets[r] + counts[r]) / parts);
    }
    return true;
}

static bool fit_lengths(call *c, const view *in, const view *out)
{
    c->element = in ? in->element : out ? out->element : NULL;
    if (!c->element)
        return true;
    c->send = in ? in->address : NULL;
    c->recv = out ? out->address : NULL;
    bool reduces =
        c->kind == RDL_ALL_REDUCE || c->kind == RDL_REDUCE || c->kind == RDL_REDUCE_SCATTER;
    if (reduces && !arguments_read_op(c->given[OP], c->element, &c->op))
        return false;
    if (!in || !out || (c->kind != RDL_ALL_GATHER_V && c->kind != RDL_ALL_TO_ALL_V))
        return fit_blocks(c, in, out);
    size_t size = (size_t)c->comm->size;
    if (!(c->tables = PyMem_Calloc(4 * size, sizeof *c->tables)))
        return REFUSE(MemoryError, "no memory for the counts");
    if (c->kind == RDL_ALL_GATHER_V)
        return fit_gathered(c, in, out);
    return fit_dealt(c, in, true, c->tables) && fit_dealt(c, out, false, c->tables + 2 * size);
}

static rdl_status call_library(const call *c, rdl_comm *comm, size_t size)
{
    rdl_type type = c->element ? c->element->type : RDL_UINT8;
    const size_t *t = c->tables;
    switch (c->kind) {
    case RDL_ALL_REDUCE:
        return rdl_all_reduce(comm, c->send, c->recv, c->count, type, c->op, c->stream);
    case RDL_REDUCE:
        return rdl_reduce(comm, c->send, c->recv, c->count, type, c->op, c->root, c->stream);
    case RDL_BROADCAST:
        return rdl_broadcast(comm, c->send, c->recv, c->count, type, c->root, c->stream);
    case RDL_ALL_GATHER:
        return rdl_all_gather(comm, c->send, c->recv, c->count, type, c->stream);
    case RDL_ALL_GATHER_V:
        return rdl_all_gather_v(comm, c->send, c->recv, t, type, c->stream);
    case RDL_REDUCE_SCATTER:
        return rdl_reduce_scatter(comm, c->send, c->recv, c->count, type, c->op, c->stream);
    case RDL_GATHER:
        return rdl_gather(comm, c->send, c->recv, c->count, type, c->root, c->stream);
    case RDL_SCATTER:
        return rdl_scatter(comm, c->send, c->recv, c->count, type, c->root, c->stream);
    case RDL_ALL_TO_ALL:
        return rdl_all_to_all(comm, c->send, c->recv, c->count, type, c->stream);
    case RDL_ALL_TO_ALL_V:
        return rdl_all_to_all_v(comm, c->send, t, t + size, c->recv, t + 2 * size, t + 3 * size,
                                type, c->stream);
    case RDL_SEND:
        return rdl_send(comm, c->send, c->count, type, c->root, c->stream);
    case RDL_RECV:
        return rdl_recv(comm, c->recv, c->count, type, c->root, c->stream);
    case RDL_BARRIER:
        break;
    }
    return rdl_barrier(comm, c->stream);
}

static bool prepare(call *c, fast_call arguments, view *in, view *out)
{
    PyObject **given = c->given;
    if (!comm_is_open(c->comm) || !arguments_sort(&methods[c->kind].signature, arguments, given) ||
        !arguments_read_int(given[PEER] ? given[PEER] : given[ROOT], &c->root) || !choose_arrays(c))
        return false;
    if (c->comm->device_kind < 0 && given[STREAM])
        return REFUSE(ValueError, "a host communicator takes no stream");
    if (!(c->comm->device_kind < 0 ? open_views(c, given[SEND], given[RECV], in, out)
                                   : open_views_on_device(c, in, out)))
        return false;
    const view *input = in->keeper ? in : out;
    if (!fit_lengths(c, given[SEND] ? input : NULL, given[RECV] ? out : NULL))
        return false;
    PyObject *holds = group_holds;
    return !holds || (PyList_Append(holds, (PyObject *)c->comm) == 0 && view_hold(in, holds) &&
                      view_hold(out, holds));
}

/* Returns the array that is written to, or None. */
static PyObject *perform(PyObject *self, rdl_collective kind, fast_call arguments)
{
    call c = {kind, (comm_object *)self, .op = RDL_SUM};
    view in = {0};
    view out = {0};
    bool ok = prepare(&c, arguments, &in, &out);
    if (ok) {
        rdl_comm *handle = c.comm->handle;
        outing o;
        outing_begin(&o, self);
        ok = outing_end(&o, call_library(&c, handle, (size_t)c.comm->size));
    } else if (group_holds) {
        group_spoil();
    }
    view_close(&in);
    view_close(&out);
    if (c.tables)
        PyMem_Free(c.tables);
    return ok ? Py_NewRef(c.given[RECV] ? c.given[RECV] : Py_None) : NULL;
}

/* Python reads a method's signature from the start of its text. */
#define EACH_METHOD(X)                                                                             \
    X(all_reduce, RDL_ALL_REDUCE, "send, recv=None, *, op='sum', ",                                \
      "Gives every rank the reduction of all ranks' arrays.")                                      \
    X(reduce, RDL_REDUCE, "send, recv=None, *, op='sum', root=0, ",                                \
      "Gives the root the reduction of all ranks' arrays.")                                        \
    X(broadcast, RDL_BROADCAST, "send=None, recv=None, *, root=0, ",                               \
      "Gives every rank the root's array.")                                                        \
    X(all_gather, RDL_ALL_GATHER, "send, recv=None, *, ",                                          \
      "Block r of `recv` gets the array of rank r.")                                               \
    X(all_gather_v, RDL_ALL_GATHER_V, "send, recv, counts, *, ",                                   \
      "Joins the ranks' arrays in `recv`. Rank r gives counts[r] elements.")                       \
    X(reduce_scatter, RDL_REDUCE_SCATTER, "send, recv=None, *, op='sum', ",                        \
      "Rank r gets the reduction of block r of every rank's `send`.")                              \
    X(gather, RDL_GATHER, "send, recv=None, *, root=0, ",                                          \
      "Block r of the root's `recv` gets the array of rank r.")                                    \
    X(scatter, RDL_SCATTER, "send=None, recv=None, *, root=0, ",                                   \
      "Rank r gets block r of the root's `send`.")                                                 \
    X(all_to_all, RDL_ALL_TO_ALL, "send, recv=None, *, ",                                          \
      "Block r of `send` goes to rank r, and block r of `recv` comes from it.")                    \
    X(all_to_all_v, RDL_ALL_TO_ALL_V,                                                              \
      "send, recv, send_counts, recv_counts, *, send_offsets=None, recv_offsets=None, ",           \
      "The same with a count for each rank. Without offsets, the blocks adjoin.")                  \
    X(barrier, RDL_BARRIER, "*, ", "Waits until every rank has called it.")                        \
    X(send, RDL_SEND, "send, peer, *, ", "Sends a message. It may wait for the peer's recv().")    \
    X(recv, RDL_RECV, "recv, peer, *, ", "Receives the peer's next message.")

#define X(name, kind, parameters, text)                                                            \
    static PyObject *method_##name(PyObject *self, PyObject *const *values, Py_ssize_t count,      \
                                   PyObject *names)                                                \
    {                                                                                              \
        return perform(self, kind, (fast_call){values, count, names});                             \
    }
EACH_METHOD(X)
#undef X

#define X(name, kind, parameters, text)                                                            \
    {#name, METHOD(method_##name), METH_FASTCALL | METH_KEYWORDS,                                  \
     #name "($self, " parameters "stream=None)\n--\n\n" text},
PyMethodDef collective_methods[] = {
    EACH_METHOD(X){"_synchronize", comm_synchronize, METH_NOARGS, NULL},
    {"_destroy", comm_destroy, METH_NOARGS, NULL},
    {0}};
#undef X

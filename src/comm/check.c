#include "comm/check.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "comm/backend.h"
#include "device/device.h"
#include "reduce/reduce.h"

/* Above any machine's memory, and low enough that sums of a thousand such never overflow. */
#define MOST_BYTES ((size_t)1 << 52)

rdl_status check_type(rdl_type type)
{
    REQUIRE((unsigned)type < REDUCE_TYPE_COUNT, "%d is not a type", (int)type);
    return RDL_OK;
}

static rdl_status check_operator(const communicator *comm, call *c)
{
    if ((unsigned)c->op > RDL_XOR)
        return operators_expand(&comm->operators, c);
    REQUIRE(c->op < RDL_AND || !reduce_types[c->type].is_float,
            "the operator %s is bitwise, and takes integers, not %s", rdl_op_name(c->op),
            rdl_type_name(c->type));
    return RDL_OK;
}

static rdl_status check_offsets(call *c, int size)
{
    REQUIRE(c->recv_offsets, "`offsets` is NULL");
    REQUIRE(c->recv_offsets[0] == 0, "offsets[0] is %zu, but must be 0", c->recv_offsets[0]);
    for (int r = 0; r < size; r++)
        REQUIRE(c->recv_offsets[r] <= c->recv_offsets[r + 1], "offsets[%d] is below offsets[%d]",
                r + 1, r);
    c->count = c->recv_offsets[size];
    return RDL_OK;
}

static rdl_status check_tables(const call *c, int rank, int size)
{
    REQUIRE(c->send_counts && c->send_offsets && c->recv_counts && c->recv_offsets,
            "a table of counts or offsets is NULL");
    REQUIRE(c->send_counts[rank] == c->recv_counts[rank],
            "rank %d sends itself a count of %zu, but expects %zu", rank, c->send_counts[rank],
            c->recv_counts[rank]);
    for (int r = 0; c->send && c->send == c->recv && r < size; r++)
        REQUIRE(c->send_counts[r] == c->recv_counts[r] &&
                    (c->send_counts[r] == 0 || c->send_offsets[r] == c->recv_offsets[r]),
                "in place, the counts and offsets to send and to receive must be equal, but differ "
                "for rank %d",
                r);
    return RDL_OK;
}

static bool is_in_place(const call *c, int rank)
{
    const call_traits *traits = &call_kinds[c->kind];
    size_t block = call_block_start(c, rank) * reduce_types[c->type].size;
    if (c->kind == RDL_ALL_GATHER_V || (traits->recv.blocks && !traits->send.blocks))
        return c->send == c->recv + block;
    if (traits->send.blocks && !traits->recv.blocks)
        return c->recv == c->send + block;
    return c->send == c->recv;
}

/* Reading through the kernel turns a fault into an error. */
static bool is_readable(const char *pointer)
{
    char byte = 0;
    struct iovec to = {&byte, 1};
    struct iovec from = {(void *)pointer, 1};
    return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1 || errno != EFAULT;
}

static device_pointer describe_on_host(const char *buffer)
{
    arena_block block;
    if (!arena_find(buffer, &block))
        return (device_pointer){.kind = is_readable(buffer) ? DEVICE_MEMORY_PAGEABLE
                                                            : DEVICE_MEMORY_FOREIGN};
    return (device_pointer){.kind =
                                block.tag == ARENA_HOST ? DEVICE_MEMORY_OWN : DEVICE_MEMORY_FOREIGN,
                            .base = (uintptr_t)block.base,
                            .bytes = block.bytes};
}

static rdl_status check_pointer(rdl_device *device, const char *name, const char *buffer,
                                size_t bytes)
{
    if (bytes == 0)
        return RDL_OK;
    device_pointer p;
    if (device)
        device->ops->describe(device, buffer, &p);
    else
        p = describe_on_host(buffer);
    REQUIRE(p.kind != DEVICE_MEMORY_FOREIGN, "`%s` is on the wrong device: it is not %s", name,
            device ? "on the communicator's" : "in host memory");
    size_t room = p.base + p.bytes - (uintptr_t)buffer;
    REQUIRE(p.bytes == 0 || bytes <= room,
            "`%s` is shorter than the call: it has %zu bytes, and needs %zu", name, room, bytes);
    REQUIRE(p.kind != DEVICE_MEMORY_PAGEABLE || is_readable(buffer + bytes - 1),
            "`%s` is shorter than the call, which needs %zu bytes", name, bytes);
    return RDL_OK;
}

static bool overlaps(const char *a, size_t a_bytes, const char *b, size_t b_bytes)
{
    return a_bytes > 0 && b_bytes > 0 && (uintptr_t)a < (uintptr_t)b + b_bytes &&
           (uintptr_t)b < (uintptr_t)a + a_bytes;
}

/* The blocks of an all-to-all-v may lie between each other. */
static bool blocks_overlap(const call *c, int size, int shift)
{
    for (int to = 0; to < size; to++)
        for (int from = 0; from < size && c->send_counts[to] > 0; from++)
            if (c->recv_counts[from] > 0 &&
                overlaps(c->send + (c->send_offsets[to] << shift), c->send_counts[to] << shift,
                         c->recv + (c->recv_offsets[from] << shift), c->recv_counts[from] << shift))
                return true;
    return false;
}

static rdl_status check_buffers(const communicator *comm, const call *c)
{
    const roster *r = &comm->roster;
    call_extents extents = call_measure(c, r->rank, r->size);
    int shift = __builtin_ctz(reduce_types[c->type].size);
    REQUIRE((extents.send | extents.recv | c->count) < MOST_BYTES >> shift,
            "the count is too large: a buffer would overflow the limit of 2^52 bytes");
    size_t send_bytes = extents.send << shift;
    size_t recv_bytes = extents.recv << shift;
    REQUIRE(c->send || send_bytes == 0, "`send` is NULL");
    REQUIRE(c->recv || recv_bytes == 0, "`recv` is NULL");
    if (comm->settings.check_pointers) {
        TRY(check_pointer(comm->device, "send", c->send, send_bytes));
        TRY(check_pointer(comm->device, "recv", c->recv, recv_bytes));
    }
    if (overlaps(c->send, send_bytes, c->recv, recv_bytes) && !is_in_place(c, r->rank))
        REQUIRE(c->send_counts && !blocks_overlap(c, r->size, shift),
                "`send` and `recv` overlap, but are not in place");
    return RDL_OK;
}

static rdl_status check_arguments(const communicator *comm, call *c)
{
    const roster *r = &comm->roster;
    TRY(check_type(c->type));
    if (call_kinds[c->kind].reduces)
        TRY(check_operator(comm, c));
    REQUIRE(c->root >= 0 && c->root < r->size, "the %s is %d, but the ranks are 0 to %d",
            call_is_message(c) ? "peer" : "root", c->root, r->size - 1);
    if (call_is_message(c))
        TRY(backend_require_peers(comm, "send or receive"));
    REQUIRE(comm->device || !c->stream, "a host communicator takes no stream");
    if (c->kind == RDL_ALL_GATHER_V)
        TRY(check_offsets(c, r->size));
    if (c->kind == RDL_ALL_TO_ALL_V)
        TRY(check_tables(c, r->rank, r->size));
    TRY(check_buffers(comm, c));
    const backend *other = backend_of(&comm->settings);
    return other && other->check ? other->check(comm->executor, c) : RDL_OK;
}

rdl_status check_call(const communicator *comm, call *c)
{
    rdl_status status = check_arguments(comm, c);
    if (status != RDL_OK)
        error_note("%s: %s", call_kinds[c->kind].name, rdl_last_error());
    return status;
}

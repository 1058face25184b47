/* The frames that carry data between hosts, as the host executor reads them in each kind of call.
 *
 * An input is the call, and then what each peer sends. A signature is a checksum of the calls, so a
 * frame that starts with SIGNED gets the right one. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "join/journal.h"
#include "link/stream.h"
#include "lone_rank.h"
#include "recorded_wire.h"
#include "wrap.h"

#define SIGNED "SIGNED.."

static recorded_wire wires[LONE_RANK_SIZE];
static roster own_roster;

STAND_IN(rdl_status, network_wire, network *net, int peer, network_lane lane, wire **w)
{
    (void)net;
    (void)lane;
    *w = &wires[peer].base;
    return RDL_OK;
}

STAND_IN(rdl_status, network_fail_broken, network *net, int peer)
{
    (void)net;
    return roster_fail_lost(&own_roster, peer);
}

/* The buffers are no longer than the call needs, so that the sanitizer sees any excess. */
static call take_call(input *in)
{
    static size_t counts[LONE_RANK_SIZE];
    static size_t offsets[LONE_RANK_SIZE + 1];
    call c = {.kind = (rdl_collective)(take_byte(in) % CALL_KINDS)};
    c.type = (rdl_type)(take_byte(in) % REDUCE_TYPE_COUNT);
    c.count = take_byte(in);
    c.count *= c.kind == RDL_BARRIER ? 0 : c.count > 200 ? 8 : 1;
    for (int rank = 0; rank < LONE_RANK_SIZE; rank++)
        offsets[rank + 1] = offsets[rank] + (counts[rank] = c.count);
    if (c.kind == RDL_ALL_GATHER_V || c.kind == RDL_ALL_TO_ALL_V) {
        c.recv_offsets = offsets;
        c.count = c.kind == RDL_ALL_GATHER_V ? offsets[LONE_RANK_SIZE] : 0;
    }
    if (c.kind == RDL_ALL_TO_ALL_V) {
        c.send_counts = c.recv_counts = counts;
        c.send_offsets = offsets;
    }
    c.root = c.kind == RDL_REDUCE || c.kind == RDL_GATHER ? LONE_RANK : 0;
    call_extents used = call_measure(&c, LONE_RANK, LONE_RANK_SIZE);
    c.send = calloc(used.send ? used.send : 1, rdl_type_size(c.type));
    c.recv = calloc(used.recv ? used.recv : 1, rdl_type_size(c.type));
    CHECK(c.send && c.recv);
    return c;
}

/* Returns the copy that the wires read from. */
static char *load_wires(input in, uint64_t signature, size_t longest_read)
{
    char *copy = malloc(in.size + 1);
    CHECK(copy);
    memcpy(copy, in.bytes, in.size);
    for (char *at = copy; (at = memmem(at, in.size - (size_t)(at - copy), SIGNED, 8)); at += 8)
        memcpy(at, &signature, sizeof signature);
    in.bytes = copy;
    for (int rank = 0; rank < LONE_RANK_SIZE; rank++)
        if (rank != LONE_RANK)
            wires[rank] = recorded_wire_of(take_until(&in, NEXT_PART), longest_read);
    return copy;
}

void fuzz_one(input in)
{
    settings resolved = quiet_settings();
    roster *r = &own_roster;
    executor *x = NULL;
    resolved.slot = 1024;
    resolved.vector = 1; /* scalar */
    resolved.algorithm = take_byte(&in) % ALGORITHM_CHOICES;
    size_t longest_read = (size_t)1 << take_byte(&in) % 16;
    task t = {.call = take_call(&in)};
    lone_rank_open(&resolved, r);
    CHECK(host_executor_create(r, &resolved, LANE_COLLECTIVES, r->payload, r->segment->local, &x) ==
          RDL_OK);
    if (!call_is_message(&t.call))
        t.mark = journal_note(r, &t.call);
    char *copy = load_wires(in, t.mark.signature, longest_read);
    if (is_ok(x->ops->run(x, &t)))
        fuzz_succeeded();
    x->ops->destroy(x);
    roster_close(r);
    free(copy);
    free((void *)t.call.send);
    free(t.call.recv);
}

static void seed_call(rdl_collective kind)
{
    enum {
        COUNT = 5
    };
    const float payload[COUNT] = {1, 2, 3, 4, 5};
    stream_header header = {.signature = RDL_FLOAT32,
                            .scalar = kind == RDL_RECV || kind == RDL_ALL_TO_ALL_V ? COUNT : 0,
                            .bytes = kind == RDL_BARRIER ? 0 : sizeof payload};
    if (kind != RDL_RECV)
        memcpy(&header.signature, SIGNED, sizeof header.signature);
    seed_add((unsigned char[]){ALGORITHM_DIRECT, 4, (unsigned char)kind, RDL_FLOAT32, COUNT}, 5);
    for (int peer = 1; peer < LONE_RANK_SIZE; peer++) {
        seed_add(&header, sizeof header);
        seed_add(payload, header.bytes);
        seed_text(NEXT_PART);
    }
    seed_end(true);
}

void fuzz_seeds(void)
{
    for (rdl_collective kind = RDL_ALL_REDUCE; kind <= RDL_RECV; kind++)
        seed_call(kind);
}

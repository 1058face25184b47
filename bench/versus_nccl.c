/* roundel-vs-nccl: Roundel and a libnccl take turns in the same ranks, on the same streams. */
#include <stdlib.h>

#include "common/fail.h"
#include "crew.h"
#include "measure/sweep.h"
#include "nccl_library.h"

static const char *const help[] = {
    "usage: roundel-vs-nccl --library LIBNCCL [OPERATION...] [OPTION...]\n"
    "\n"
    "Times and checks Roundel beside a libnccl. Here --device is cuda by default, and a group\n"
    "has separate streams.\n"
    "\n"
    "  --library PATH     the libnccl.so.2 to compare with\n",
    plan_call_help, plan_place_help, crew_help, NULL};

/* NCCL's users build these from sends and receives. */
static bool is_made_of_messages(rdl_collective operation)
{
    return !operation_reduces(operation) && operation != RDL_BROADCAST &&
           operation != RDL_ALL_GATHER;
}

/* The stretch of this rank's input that goes to `peer`. */
static piece outgoing(const workload *w, int peer)
{
    piece whole = {.count = w->extents.send_count};
    switch (w->call.operation) {
    case RDL_ALL_GATHER_V:
        return whole;
    case RDL_GATHER:
        return peer == ROOT ? whole : (piece){0};
    case SENDRECV:
        return peer == workload_next_rank(w) ? whole : (piece){0};
    default:
        return whole.count ? (piece){.at = w->offsets[peer], .count = w->counts[peer]} : whole;
    }
}

static int exchange_messages(const workload *w, nccl_comm *comm)
{
    size_t size = w->values.element_bytes;
    int type = nccl_type(w->call.type);
    rdl_stream stream = w->owner->stream;
    nccl_must(nccl.GroupStart());
    for (int peer = 0; peer < w->call.ranks; peer++) {
        piece out = outgoing(w, peer);
        if (out.count)
            nccl_must(
                nccl.Send((char *)w->send + out.at * size, out.count, type, peer, comm, stream));
    }
    for (const piece *in = w->pieces; in < w->pieces + w->piece_count; in++)
        nccl_must(
            nccl.Recv((char *)w->recv + in->at * size, in->count, type, in->source, comm, stream));
    return nccl.GroupEnd();
}

static int start_call(const workload *w, nccl_comm *comm)
{
    rdl_stream stream = w->owner->stream;
    size_t count = w->call.count;
    int type = nccl_type(w->call.type);
    int op = nccl_op(w->call.op);
    switch (w->call.operation) {
    case RDL_ALL_REDUCE:
        return nccl.AllReduce(w->send, w->recv, count, type, op, comm, stream);
    case RDL_REDUCE:
        return nccl.Reduce(w->send, w->recv, count, type, op, ROOT, comm, stream);
    case RDL_BROADCAST:
        return nccl.Broadcast(w->send, w->recv, count, type, ROOT, comm, stream);
    case RDL_ALL_GATHER:
        return nccl.AllGather(w->send, w->recv, count, type, comm, stream);
    case RDL_REDUCE_SCATTER:
        return nccl.ReduceScatter(w->send, w->recv, count, type, op, comm, stream);
    default:
        return exchange_messages(w, comm);
    }
}

static void call_nccl(const workload *work, void *comms)
{
    nccl_must(start_call(work, ((nccl_comm **)comms)[work->owner->rank]));
}

static void start_group(void)
{
    nccl_must(nccl.GroupStart());
}

static void end_group(void)
{
    nccl_must(nccl.GroupEnd());
}

/* Returns an entry for each rank, of which those of this thread's players are filled. */
static nccl_comm **connect_nccl(bench *part)
{
    int ranks = part->wanted->ranks;
    nccl_comm **comms = allocate((size_t)ranks, sizeof *comms);
    nccl_id id;
    if (part->members.index == 0)
        nccl_must(nccl.GetUniqueId(&id));
    team_broadcast(&part->members, &id, sizeof id);
    start_group();
    for (player *self = part->players; self < part->players + part->player_count; self++) {
        /* NCCL takes the GPU that is current. */
        if (part->wanted->device == ON_CUDA)
            cuda_make_current(&self->gpu);
        nccl_must(nccl.CommInitRank(&comms[self->rank], ranks, id, self->rank));
    }
    end_group();
    return comms;
}

static void compare(bench *part, void *context)
{
    (void)context;
    nccl_comm **comms = connect_nccl(part);
    sweep(part, &(contender){.name = nccl.name,
                             .call = call_nccl,
                             .state = comms,
                             .group_start = start_group,
                             .group_end = end_group});
    for (int i = 0; i < part->player_count; i++)
        nccl_must(nccl.CommDestroy(comms[part->players[i].rank]));
    free(comms);
}

static void fit_plan_to_nccl(plan *wanted)
{
    if (wanted->device == ON_HOST)
        refuse("NCCL's calls need streams, so --device must be cuda or cpu-stream");
    for (const cell *c = wanted->cells; c < wanted->cells + wanted->cell_count; c++)
        if (nccl_type(c->type) == NCCL_LACKS)
            refuse("NCCL has no type %s", rdl_type_name(c->type));
    if (nccl_op(wanted->op) == NCCL_LACKS)
        refuse("NCCL has no operator %s", rdl_op_name(wanted->op));
    plan_exclude(wanted, RDL_BARRIER, "NCCL has none");
    for (rdl_collective operation = 0; wanted->in_place && operation <= SENDRECV; operation++)
        if (is_made_of_messages(operation))
            plan_exclude(wanted, operation, "NCCL's messages cannot be in place");
}

int main(int argc, char **argv)
{
    (void)argc;
    program_name = "roundel-vs-nccl";
    crew all = crew_defaults();
    all.wanted.device = ON_CUDA;
    all.work = compare;
    const char *path = NULL;
    for (args line = {.next = argv + 1}; *line.next;) {
        args_answer_help(&line, help);
        if (!args_text(&line, "library", &path) && !crew_read_option(&all, &line))
            args_refuse_next(&line);
    }
    if (!path)
        refuse("--library is needed: the path of libnccl.so.2");
    /* NCCL runs a kernel for each rank. On one stream, the first would wait for ever. */
    if (all.wanted.ranks_as == AS_GROUP && all.wanted.device != ON_HOST)
        all.wanted.streams = STREAMS_SEPARATE;
    plan_finish(&all.wanted);
    fit_plan_to_nccl(&all.wanted);
    /* Unless the user says otherwise: let ranks share a GPU, and start up over loopback. */
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 0);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    nccl_load(path);
    return crew_run(&all);
}

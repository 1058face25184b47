/* roundel-vs-mpi: Roundel and an MPI take turns in the same processes, on the same buffers. */
#include <limits.h>
#include <stdlib.h>

#include "common/fail.h"
#include "launch/placement.h"
#include "measure/sweep.h"
#include "mpi_library.h"

static const char *const help[] = {
    "usage: mpiexec -n N roundel-vs-mpi --library LIBMPI [OPERATION...] [OPTION...]\n"
    "\n"
    "Times and checks Roundel beside Open MPI, MPICH or Intel MPI, on one host.\n"
    "bench/compare.py starts this with each MPI's best settings.\n"
    "\n"
    "  --library PATH     the libmpi.so that belongs to this mpiexec\n",
    plan_call_help, NULL};

/* MPI counts in int. */
typedef struct blocks {
    int *counts;
    int *offsets;
} blocks;

static void narrow_blocks(const workload *work, void *state)
{
    blocks *each = state;
    for (int rank = 0; rank < work->call.ranks; rank++) {
        each->counts[rank] = (int)work->counts[rank];
        each->offsets[rank] = (int)work->offsets[rank];
    }
}

static int start_call(const workload *w, const blocks *each)
{
    int count = (int)w->call.count;
    mpi_handle type = mpi.types[w->call.type];
    mpi_handle op = w->call.type == RDL_BFLOAT16 ? mpi.bfloat16_sum : mpi.ops[w->call.op];
    void *send = w->call.in_place ? mpi.in_place : w->send;
    /* Where there is a root, only it may say that a call is in place. */
    bool root_in_place = w->call.in_place && w->owner->rank == ROOT;
    void *send_to_root = root_in_place ? mpi.in_place : w->send;
    void *recv_from_root = root_in_place ? mpi.in_place : w->recv;
    mpi_status status;
    switch (w->call.operation) {
    case RDL_ALL_REDUCE:
        return mpi.Allreduce(send, w->recv, count, type, op, mpi.world);
    case RDL_REDUCE:
        return mpi.Reduce(send_to_root, w->recv, count, type, op, ROOT, mpi.world);
    case RDL_BROADCAST:
        return mpi.Bcast(w->recv, count, type, ROOT, mpi.world);
    case RDL_ALL_GATHER:
        return mpi.Allgather(send, count, type, w->recv, count, type, mpi.world);
    case RDL_ALL_GATHER_V:
        return mpi.Allgatherv(send, each->counts[w->owner->rank], type, w->recv, each->counts,
                              each->offsets, type, mpi.world);
    case RDL_REDUCE_SCATTER:
        return mpi.Reduce_scatter_block(send, w->recv, count, type, op, mpi.world);
    case RDL_GATHER:
        return mpi.Gather(send_to_root, count, type, w->recv, count, type, ROOT, mpi.world);
    case RDL_SCATTER:
        return mpi.Scatter(w->send, count, type, recv_from_root, count, type, ROOT, mpi.world);
    case RDL_ALL_TO_ALL:
        return mpi.Alltoall(send, count, type, w->recv, count, type, mpi.world);
    case RDL_ALL_TO_ALL_V:
        return mpi.Alltoallv(send, each->counts, each->offsets, type, w->recv, each->counts,
                             each->offsets, type, mpi.world);
    case RDL_BARRIER:
        return mpi.Barrier(mpi.world);
    default:
        return mpi.Sendrecv(send, count, type, workload_next_rank(w), 0, w->recv, count, type,
                            workload_previous_rank(w), 0, mpi.world, &status);
    }
}

static void call_mpi(const workload *work, void *state)
{
    start_call(work, state);
}

static void progress_mpi(void)
{
    int found = 0;
    mpi_status status;
    mpi.Iprobe(ROOT, 0, mpi.world, &found, &status);
}

/* The barrier keeps rank 0 in MPI until its message has left. */
static void broadcast_by_mpi(void *bytes, size_t count, void *context)
{
    (void)context;
    mpi.Bcast(bytes, (int)count, mpi.types[RDL_UINT8], 0, mpi.world);
    mpi.Barrier(mpi.world);
}

static void fit_plan_to_mpi(plan *wanted)
{
    for (const cell *c = wanted->cells; c < wanted->cells + wanted->cell_count; c++) {
        if (operation_reduces(c->operation) && !mpi_can_reduce(c->type, wanted->op))
            plan_exclude(wanted, c->operation,
                         "MPI has no average, and below float32 only our sum of bfloat16");
        if (c->bytes / rdl_type_size(c->type) > INT_MAX)
            refuse("MPI takes at most %d elements a call", INT_MAX);
    }
    if (wanted->in_place)
        plan_exclude(wanted, RDL_REDUCE_SCATTER, "in place, MPI leaves its result elsewhere");
}

/* Returns the library's path. */
static const char *read_command_line(args line, plan *wanted)
{
    const char *path = NULL;
    while (*line.next) {
        args_answer_help(&line, help);
        if (!args_text(&line, "library", &path) && !plan_read_call_option(wanted, &line))
            args_refuse_next(&line);
    }
    plan_finish(wanted);
    fit_plan_to_mpi(wanted);
    if (!path)
        refuse("--library is needed: the path of libmpi.so");
    return path;
}

static void compare(const plan *wanted, int rank)
{
    /* As `roundel run` would. A rank that its launcher has bound stays within those CPUs. */
    cpu_set_t *shares = placement_plan(wanted->ranks);
    placement_bind(shares, rank);
    free(shares);

    player self = {.rank = rank};
    bench part = {wanted, team_join_launched(rank, wanted->ranks, broadcast_by_mpi, NULL), &self,
                  1};
    player_connect(&self, &part.members);
    blocks each = {allocate((size_t)wanted->ranks, sizeof(int)),
                   allocate((size_t)wanted->ranks, sizeof(int))};
    sweep(&part, &(contender){.name = mpi.name,
                              .call = call_mpi,
                              .state = &each,
                              .adapt = narrow_blocks,
                              .progress = progress_mpi,
                              .broadcasts_in_place = true});
    free(each.counts);
    free(each.offsets);
    player_retire(&self);
}

int main(int argc, char **argv)
{
    program_name = "roundel-vs-mpi";
    plan wanted = plan_defaults();
    mpi_load(read_command_line((args){.next = argv + 1}, &wanted));
    int rank = 0;
    mpi_start(&argc, &argv);
    mpi.Comm_rank(mpi.world, &rank);
    mpi.Comm_size(mpi.world, &wanted.ranks);
    if (wanted.ranks < 2)
        refuse("MPI has only one rank: start two or more, with the mpiexec of this --library");
    plan_require_memory(&wanted);
    compare(&wanted, rank);
    mpi.Finalize();
    return 0;
}

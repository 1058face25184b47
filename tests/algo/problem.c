/* What each collective starts from, and what it must end with. */
#include "model.h"
#include "reduce/reduce.h"

/* From nothing to the problem's count. It is symmetric, as an all-to-all-v in place must be. */
static size_t uneven_count(const problem *p, int a, int b)
{
    return p->count * (size_t)(3 - (a + b + a * b) % 4) / 3;
}

static const size_t *uneven_offsets(model *m, int rank)
{
    size_t *offsets = model_allocate(m, (size_t)m->size + 1, sizeof *offsets);
    for (int r = 0; r < m->size; r++)
        offsets[r + 1] = offsets[r] + uneven_count(m->problem, rank, r);
    return offsets;
}

static call call_of(model *m, int rank)
{
    const problem *p = m->problem;
    call c = {.kind = p->kind, .type = p->type, .root = p->root, .count = p->count};
    if (p->kind == RDL_ALL_GATHER_V) {
        c.recv_offsets = rank == 0 ? uneven_offsets(m, 0) : m->processes[0].call.recv_offsets;
        c.count = c.recv_offsets[m->size];
    } else if (p->kind == RDL_ALL_TO_ALL_V) {
        size_t *counts = model_allocate(m, (size_t)m->size, sizeof *counts);
        for (int r = 0; r < m->size; r++)
            counts[r] = uneven_count(p, rank, r);
        c.send_counts = c.recv_counts = counts;
        c.send_offsets = c.recv_offsets = uneven_offsets(m, rank);
        c.count = 0;
    }
    return c;
}

/* In place, the shorter buffer is the rank's block of the longer. */
static void lay_out(model *m, process *p, int rank)
{
    const reduce_type_info *type = &reduce_types[p->call.type];
    call_extents extents = call_measure(&p->call, rank, m->size);
    size_t *lengths = p->lengths;
    lengths[SPAN_INPUT] = extents.send;
    lengths[SPAN_OUTPUT] = extents.recv;
    lengths[SPAN_PARTIAL] = PARTIAL_SLOTS * m->problem->context.slot / type->partial_size;
    lengths[SPAN_WIRE] = WIRE_SLOTS * m->problem->context.slot / type->size;
    span_buffer longer = extents.send > extents.recv ? SPAN_INPUT : SPAN_OUTPUT;
    span_buffer shorter = longer == SPAN_INPUT ? SPAN_OUTPUT : SPAN_INPUT;
    bool is_block = lengths[shorter] > 0 && lengths[shorter] < lengths[longer];
    p->buffers[longer] = model_allocate(m, lengths[longer], sizeof(symbol));
    p->buffers[shorter] =
        m->problem->in_place
            ? p->buffers[longer] + (is_block ? call_block_start(&p->call, rank) : 0)
            : model_allocate(m, lengths[shorter], sizeof(symbol));
    for (size_t i = 0; i < extents.send; i++)
        p->buffers[SPAN_INPUT][i] = (symbol){i, rank, rank + 1, FORM_INPUT, false};
}

static void find_runs(model *m)
{
    const int *host_of = m->problem->context.host_of;
    m->run_ends = model_allocate(m, (size_t)m->size, sizeof *m->run_ends);
    for (int r = m->size - 1; r >= 0; r--) {
        bool last = r == m->size - 1 || (host_of && host_of[r] != host_of[r + 1]);
        m->run_ends[r] = last ? r + 1 : m->run_ends[r + 1];
    }
}

/* A barrier's steps are given one element to sum, which shows that each rank heard from all. */
void problem_pose(model *m)
{
    const problem *posed = m->problem;
    m->processes = model_allocate(m, (size_t)m->size, sizeof *m->processes);
    find_runs(m);
    for (int rank = 0; rank < m->size; rank++) {
        process *p = &m->processes[rank];
        m->running = rank;
        p->call = call_of(m, rank);
        const algorithm *a =
            posed->algorithm ? posed->algorithm : algorithm_choose(&posed->context, &p->call);
        if (rank > 0 && a != m->algorithm)
            fault(m, "chooses another algorithm than rank 0");
        m->algorithm = a;
        if (posed->kind == RDL_BARRIER)
            p->call = (call){.kind = RDL_ALL_REDUCE, .type = posed->type, .count = 1};
        p->shape =
            (shape){.context = &posed->context, .call = &p->call, .rank = rank, .size = m->size};
        algorithm_begin(a, &p->shape);
        lay_out(m, p, rank);
    }
    const size_t *lengths = m->processes[posed->root].lengths;
    m->verdict.elements =
        lengths[lengths[SPAN_INPUT] > lengths[SPAN_OUTPUT] ? SPAN_INPUT : SPAN_OUTPUT];
    m->verdict.choice = m->algorithm->choice;
}

/* Where rank r's block starts in a rank's buffer of blocks. */
static size_t block_start(const call *c, int r)
{
    return c->recv_offsets ? c->recv_offsets[r] : (size_t)r * c->count;
}

/* Output `index` of `rank`, which is in the block of rank `block` if the output has blocks. */
static symbol expected(const model *m, int rank, int block, size_t index)
{
    const call *c = &m->processes[rank].call;
    bool picks = call_kinds[c->kind].send.blocks || c->send_counts;
    size_t picked = picks ? block_start(&m->processes[block].call, rank) : 0;
    if (call_kinds[c->kind].reduces)
        return (symbol){picked + index, 0, m->size, FORM_FINAL, false};
    int from = c->kind == RDL_BROADCAST || c->kind == RDL_SCATTER ? c->root : block;
    return (symbol){picked + index - block_start(c, block), from, from + 1, FORM_INPUT, false};
}

void problem_check_output(model *m, int rank)
{
    const process *p = &m->processes[rank];
    int block = 0;
    for (size_t i = 0; i < p->lengths[SPAN_OUTPUT]; i++) {
        while (i >= block_start(&p->call, block + 1))
            block++;
        symbol got = p->buffers[SPAN_OUTPUT][i];
        symbol want = expected(m, rank, block, i);
        if (got.form != want.form || got.index != want.index || got.low != want.low ||
            got.high != want.high)
            fault(m, "wrong result: output %zu is element %u of ranks [%d, %d), not %u of [%d, %d)",
                  i, got.index, got.low, got.high, want.index, want.low, want.high);
    }
}

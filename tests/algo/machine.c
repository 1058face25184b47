/* Runs the ranks by the host executor's rules: in each step the receives in order, and then the
 * sends in order. It blocks wherever the executor might, whatever a message's size. */
#include <string.h>

#include "model.h"

void machine_wake(model *m, int rank)
{
    if (!m->processes[rank].queued)
        m->queue[m->queued++] = rank;
    m->processes[rank].queued = true;
}

static bool blocks_on(process *p, int peer)
{
    p->awaited = peer;
    return false;
}

static bool same_span(span a, span b)
{
    return a.buffer == b.buffer && a.offset == b.offset && a.count == b.count;
}

/* A blocked rank plans its step afresh when it goes on, which only a pure function survives. */
static bool plan(model *m, process *p)
{
    step *s = &m->step;
    *s = (step){.sources = s->sources, .sends = s->sends};
    bool exists = m->algorithm->step(&p->shape, p->number, s);
    if (s->source_count > m->size || s->send_count > m->size)
        fault(m, "a step has more transfers than there are ranks");
    for (int i = 0; exists && s->sends_alike && i < s->send_count; i++)
        if (!same_span(s->sends[i].span, s->reduces ? s->result : s->sends[0].span))
            fault(m, "sends that are called alike differ");
    return exists;
}

static void copy_within(model *m, process *p, span from)
{
    span to = algorithm_cut(&p->shape, m->step.result);
    to.count = from.count;
    memory_check_overlap(m, from, to);
    if (memory_at(m, from) != memory_at(m, to))
        memory_store(m, to, memory_at(m, from));
    m->step.result.offset += from.count;
}

static bool store_sources(model *m, process *p)
{
    const step *s = &m->step;
    for (; p->index < s->source_count; p->index++) {
        int peer = s->sources[p->index].peer;
        span where = algorithm_cut(&p->shape, s->sources[p->index].span);
        if (peer == m->running) {
            copy_within(m, p, where);
        } else if (!algorithm_pair_is_over(&p->shape, peer)) {
            const message *next = links_peek(m, peer, where, s->sources_paired);
            if (!next)
                return blocks_on(p, peer);
            memcpy(m->work, next->symbols, where.count * sizeof(symbol));
            links_release(m, peer, s->sources_paired);
            memory_store(m, where, m->work);
        }
    }
    return true;
}

/* A payload for several peers goes on the board, once the readers of that buffer have left. */
static bool take_board(const step *s, process *p)
{
    int next = (p->boards_taken + 1) % LINK_DEPTH;
    if (p->board >= 0 || !s->sends_alike || s->send_count < 2)
        return true;
    if (p->board_readers[next] > 0)
        return blocks_on(p, -1);
    p->boards_taken++;
    p->board = next;
    return true;
}

static bool find_operands(model *m, process *p, span result)
{
    const step *s = &m->step;
    for (int i = 0; i < s->source_count; i++) {
        int peer = s->sources[i].peer;
        span from = algorithm_cut(&p->shape, s->sources[i].span);
        if (from.count != result.count)
            fault(m, "reduces %zu elements into %zu", from.count, result.count);
        if (peer == m->running) {
            memory_check_overlap(m, from, result);
            m->operands[i] = memory_at(m, from);
            continue;
        }
        const message *next = links_peek(m, peer, from, s->sources_paired);
        if (!next)
            return blocks_on(p, peer);
        m->operands[i] = next->symbols;
    }
    return true;
}

static bool reduce_sources(model *m, process *p)
{
    const step *s = &m->step;
    span result = algorithm_cut(&p->shape, s->result);
    /* The executor writes such a result straight to the board, before it releases the sources. */
    if (!find_operands(m, p, result) || (s->sources_paired && !take_board(s, p)))
        return false;
    (void)memory_at(m, result);
    symbols_reduce(m, s, result.count, m->work);
    for (int i = 0; i < s->source_count; i++)
        if (s->sources[i].peer != m->running)
            links_release(m, s->sources[i].peer, s->sources_paired);
    memory_store(m, result, m->work);
    return true;
}

static bool post_sends(model *m, process *p)
{
    const step *s = &m->step;
    for (; p->index < s->send_count; p->index++) {
        const transfer *to = &s->sends[p->index];
        if (algorithm_pair_is_over(&p->shape, to->peer))
            continue;
        if (!links_have_room(m, to->peer))
            return blocks_on(p, to->peer);
        if (!take_board(s, p))
            return false;
        int board = links_are_shared(m, to->peer) ? p->board : -1;
        if (board >= 0)
            p->board_readers[board]++;
        links_post(m, to->peer, algorithm_cut(&p->shape, to->span), s->sends_paired, board);
    }
    return true;
}

static void end_step(model *m, process *p)
{
    const step *s = &m->step;
    if (s->reduces && s->sends_alike && s->result.buffer == SPAN_WIRE) {
        span only_sent = algorithm_cut(&p->shape, s->result);
        memset(memory_at(m, only_sent), 0, only_sent.count * sizeof(symbol));
    }
    p->steps += s->source_count + s->send_count > 0;
    p->number++;
    p->phase = PHASE_RECEIVE;
    p->index = 0;
    p->board = -1;
}

/* Returns false once the rank is blocked or done. */
static bool advance(model *m, process *p)
{
    if (!plan(m, p)) {
        p->number = 0;
        p->phase = algorithm_next_slice(&p->shape) ? PHASE_RECEIVE : PHASE_DONE;
        return p->phase != PHASE_DONE;
    }
    if (p->phase == PHASE_RECEIVE) {
        if (!(m->step.reduces ? reduce_sources : store_sources)(m, p))
            return false;
        p->phase = PHASE_SEND;
        p->index = 0;
    }
    if (!post_sends(m, p))
        return false;
    end_step(m, p);
    return true;
}

static void prepare(model *m)
{
    size_t size = (size_t)m->size;
    m->channel_numbers = model_allocate(m, size * size, sizeof *m->channel_numbers);
    m->events = model_grow(m, NULL, m->event_count++, sizeof *m->events);
    m->queue = model_allocate(m, size, sizeof *m->queue);
    /* Twice the room, so that plan() lives to report a step that takes too much. */
    m->step.sources = model_allocate(m, 2 * size, sizeof(transfer));
    m->step.sends = model_allocate(m, 2 * size, sizeof(transfer));
    m->operands = model_allocate(m, size, sizeof *m->operands);
    m->work = model_allocate(m, m->verdict.elements + m->problem->count, sizeof *m->work);
    for (int rank = m->size - 1; rank >= 0; rank--) {
        m->processes[rank].board = -1;
        machine_wake(m, rank);
    }
}

void machine_run(model *m)
{
    prepare(m);
    while (m->queued > 0) {
        m->running = m->queue[--m->queued];
        process *p = &m->processes[m->running];
        p->queued = false;
        while (p->phase != PHASE_DONE && advance(m, p))
            continue;
    }
    for (m->running = 0; m->running < m->size; m->running++) {
        const process *p = &m->processes[m->running];
        if (p->phase != PHASE_DONE)
            fault(m, "deadlock: step %d waits for rank %d", p->number, p->awaited);
    }
    m->running = 0;
    links_check_empty(m);
}

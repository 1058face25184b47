/* A rank's buffers and scratch. */
#include "model.h"

symbol *memory_at(model *m, span s)
{
    process *p = &m->processes[m->running];
    if (s.count == 0)
        return m->work;
    if (s.offset + s.count > p->lengths[s.buffer])
        fault(m, "elements [%zu, %zu) are outside a buffer of %zu", s.offset, s.offset + s.count,
              p->lengths[s.buffer]);
    if (!p->buffers[s.buffer])
        p->buffers[s.buffer] = model_allocate(m, p->lengths[s.buffer], sizeof(symbol));
    return p->buffers[s.buffer] + s.offset;
}

void memory_store(model *m, span s, const symbol *symbols)
{
    symbol *to = memory_at(m, s);
    bool lent = false;
    if (s.count > 0 && s.buffer == SPAN_INPUT)
        fault(m, "writes to its input");
    for (size_t i = 0; i < s.count; i++) {
        lent |= to[i].lent;
        to[i] = symbols[i];
        to[i].lent = false;
    }
    if (lent)
        loans_check_returned(m, to, s.count);
}

/* Copies and reductions may work in place, but not between spans that only overlap. */
void memory_check_overlap(model *m, span from, span to)
{
    uintptr_t a = (uintptr_t)memory_at(m, from);
    uintptr_t b = (uintptr_t)memory_at(m, to);
    if (a != b && a < b + to.count * sizeof(symbol) && b < a + from.count * sizeof(symbol))
        fault(m, "a result overlaps its source");
}

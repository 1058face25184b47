/* Owns a model's memory, and turns its first fault into the verdict. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

typedef struct allocation {
    struct allocation *next;
    max_align_t contents[];
} allocation;

void fault(model *m, const char *format, ...)
{
    char *text = m->verdict.fault;
    int used = snprintf(text, sizeof m->verdict.fault, "rank %d: ", m->running);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof m->verdict.fault - (size_t)used, format, arguments);
    va_end(arguments);
    longjmp(m->escape, 1);
}

void *model_allocate(model *m, size_t count, size_t size)
{
    allocation *a = calloc(1, sizeof *a + count * size);
    if (!a)
        fault(m, "the verifier is out of memory");
    a->next = m->allocations;
    m->allocations = a;
    return a->contents;
}

void *model_grow(model *m, void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *larger = model_allocate(m, count ? 2 * count : 1, size);
    return count ? memcpy(larger, array, count * size) : larger;
}

static void prove(model *m)
{
    if (setjmp(m->escape))
        return;
    problem_pose(m);
    machine_run(m);
    for (m->running = 0; m->running < m->size; m->running++) {
        const process *p = &m->processes[m->running];
        verdict *v = &m->verdict;
        problem_check_output(m, m->running);
        v->most_steps = p->steps > v->most_steps ? p->steps : v->most_steps;
        v->most_sent = p->sent > v->most_sent ? p->sent : v->most_sent;
    }
}

verdict verify(const problem *p)
{
    model m = {.problem = p, .size = p->context.size};
    prove(&m);
    links_free(&m);
    for (allocation *a = m.allocations, *next = NULL; a; a = next) {
        next = a->next;
        free(a);
    }
    return m.verdict;
}

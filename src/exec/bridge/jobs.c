/* Jobs, from the call that makes them until the worker has no more use for them. */
#include <stdlib.h>

#include "exec/bridge/state.h"

job *job_for_collective(const task *t, int size)
{
    job *j = malloc(sizeof *j + call_table_entries(&t->call, size) * sizeof(size_t));
    if (j) {
        *j = (job){.mark = t->mark, .stub = t->stub, .call = t->call};
        call_move_tables(&j->call, size, (size_t *)(j + 1));
    }
    return j;
}

job *job_for_messages(size_t count)
{
    job *j = malloc(sizeof *j + count * sizeof(task));
    if (j)
        *j = (job){.message_count = count, .messages = (task *)(j + 1)};
    return j;
}

void jobs_add(bridge *b, job *j)
{
    j->captured = b->order.state.capture != 0;
    (void)pthread_mutex_lock(&b->lock);
    if (j->captured) {
        j->next = b->captured;
        b->captured = j;
    } else {
        *b->pending_end = j;
        b->pending_end = &j->next;
    }
    (void)pthread_mutex_unlock(&b->lock);
    bell_ring(&b->worker_bell);
}

/* Batches run in the order of their calls, so a job that is not captured is the first. */
void jobs_finish(bridge *b, job *j)
{
    if (j->captured)
        return;
    (void)pthread_mutex_lock(&b->lock);
    b->pending = j->next;
    if (!b->pending)
        b->pending_end = &b->pending;
    (void)pthread_mutex_unlock(&b->lock);
    free(j);
}

bool jobs_first(bridge *b, uint64_t *number)
{
    (void)pthread_mutex_lock(&b->lock);
    bool any = b->pending != NULL;
    if (any && number)
        *number = b->pending->mark.number;
    (void)pthread_mutex_unlock(&b->lock);
    return any;
}

static void free_list(job *first)
{
    for (job *next = NULL; first; first = next) {
        next = first->next;
        free(first);
    }
}

void jobs_free(bridge *b)
{
    free_list(b->pending);
    free_list(b->captured);
}

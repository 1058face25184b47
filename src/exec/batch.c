#include <stdio.h>

#include "exec/executor.h"

void batch_fail(batch *b, rdl_status status)
{
    int none = RDL_OK;
    if (status != RDL_OK && atomic_compare_exchange_strong(&b->status, &none, (int)status))
        (void)snprintf(b->text, sizeof b->text, "%s", rdl_last_error());
}

void task_finish(task *t, rdl_status status)
{
    batch *b = t->batch;
    batch_fail(b, status);
    /* Releases the call's result and the text. */
    atomic_fetch_sub_explicit(&b->open, 1, memory_order_release);
}

rdl_status batch_result(const batch *b)
{
    int status = atomic_load_explicit(&b->status, memory_order_relaxed);
    return status == RDL_OK ? RDL_OK : error_set(status, "%s", b->text);
}

/* Streams run their work in order, so calls are enqueued for one communicator at a time, in the
 * order in which the batch names them. Its ranks may need each other, so those go together. */
static bool poll_all(executor *const *executors, size_t count)
{
    const executor *first_enqueuing = NULL;
    bool moved = false;
    for (size_t i = 0; i < count; i++) {
        executor *x = executors[i];
        if (x->enqueuing && first_enqueuing && x->roster->key != first_enqueuing->roster->key)
            continue;
        moved |= x->ops->poll(x);
        if (x->enqueuing && !first_enqueuing)
            first_enqueuing = x;
    }
    return moved;
}

rdl_status batch_wait(batch *b, executor *const *executors, size_t count)
{
    /* A thread can sleep on one bell only. */
    waiter w = count == 1 ? waiter_start(executors[0]->bell, executors[0]->roster->crowded)
                          : waiter_start(NULL, true);
    for (size_t i = 0; i < count; i++)
        if (executors[i]->ops->hand_off)
            atomic_fetch_add(&executors[i]->drivers, 1);
    while (!batch_is_done(b)) {
        if (poll_all(executors, count))
            waiter_reset(&w);
        else if (!batch_is_done(b))
            waiter_pause(&w);
    }
    for (size_t i = 0; i < count; i++) {
        if (executors[i]->ops->hand_off) {
            atomic_fetch_sub(&executors[i]->drivers, 1);
            executors[i]->ops->hand_off(executors[i]);
        }
    }
    return batch_result(b);
}

rdl_status batch_run_alone(executor *x, task *t)
{
    batch b;
    batch_of_one(&b, t);
    x->ops->submit(x, t);
    rdl_status status = batch_wait(&b, &x, 1);
    t->batch = NULL;
    return status;
}

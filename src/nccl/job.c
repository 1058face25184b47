#include "job.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "finish.h"

struct job {
    job_order order;
    job *next;
    unsigned turn; /* among the subject's jobs */
    bool blocking;
    bool ended;
    int holders; /* its thread and its list */
    outcome outcome;
};

void job_order_drop(const job_order *order)
{
    rdl_config_destroy(order->config);
    free(order->ranks);
}

static void release(job *j)
{
    if (--j->holders > 0)
        return;
    if (j->order.subject)
        record_release(j->order.subject);
    if (j->order.child)
        record_release(j->order.child);
    job_order_drop(&j->order);
    free(j);
}

static void begin_on(record *r)
{
    if (!r)
        return;
    r->holders++;
    r->jobs_begun++;
    record_update(r);
}

static void end_on(record *r, const job *j, bool keeps_failure)
{
    if (!r)
        return;
    if (keeps_failure && j->outcome.result != ncclSuccess && !r->failure) {
        r->failure = malloc(sizeof *r->failure);
        if (r->failure)
            *r->failure = j->outcome;
    }
    r->jobs_ended++;
    record_update(r);
}

static bool is_closed(const record *r)
{
    return r && !atomic_load(&r->handle);
}

static void end(job *j)
{
    j->ended = true;
    /* A blocking call returns its error, and a non-blocking one leaves it for the polls. */
    end_on(j->order.subject, j, !j->blocking);
    end_on(j->order.child, j, true);
    release(j);
}

static void *run(void *argument)
{
    job *j = argument;
    record *subject = j->order.subject;
    record *child = j->order.child;
    (void)pthread_setname_np(pthread_self(), "roundel-nccl");
    records_lock();
    while (subject && subject->jobs_ended != j->turn)
        records_wait();
    rdl_comm *inner = subject ? subject->inner : NULL;
    (void)records_unlock(ncclSuccess);

    rdl_comm *made = NULL;
    ncclResult_t result = subject && !inner
                              ? report(ncclInvalidUsage, "the communicator failed or was aborted")
                              : j->order.work(&j->order, inner, &made);

    records_lock();
    outcome_keep(&j->outcome, result);
    bool wanted = child && !is_closed(child);
    if (wanted)
        child->inner = made;
    end(j);
    (void)records_unlock(ncclSuccess);
    if (!wanted)
        finish_by_force(made);
    return NULL;
}

/* The application's signals are for its own threads. */
static bool spawn(job *j)
{
    sigset_t masks[2];
    pthread_t thread;
    (void)sigfillset(&masks[0]);
    (void)pthread_sigmask(SIG_BLOCK, &masks[0], &masks[1]);
    bool spawned = pthread_create(&thread, NULL, run, j) == 0;
    (void)pthread_sigmask(SIG_SETMASK, &masks[1], NULL);
    if (spawned)
        (void)pthread_detach(thread);
    return spawned;
}

ncclResult_t job_begin(const job_order *order, job **list)
{
    job *j = malloc(sizeof *j);
    if (j) {
        const record *owner = order->subject ? order->subject : order->child;
        *j = (job){*order, *list, owner->jobs_begun, owner->blocking, .holders = 2};
    }
    /* The thread waits for the lock before it looks at anything. */
    if (!j || !spawn(j)) {
        free(j);
        job_order_drop(order);
        if (order->child)
            (void)record_close(order->child);
        return report(ncclSystemError, "cannot start a thread for the communicator");
    }
    begin_on(order->subject);
    begin_on(order->child);
    if (order->child)
        *order->place = atomic_load(&order->child->handle);
    *list = j;
    return ncclSuccess;
}

/* One failure ends the wait, since the other ranks of its thread may be waiting for that one. */
static bool must_wait(const job *list, outcome *kept)
{
    bool waiting = false;
    for (const job *j = list; j; j = j->next) {
        if (!j->blocking)
            continue;
        if (j->ended)
            outcome_keep(kept, outcome_report(&j->outcome));
        else if (is_closed(j->order.child))
            outcome_keep(kept, report(ncclRemoteError, "the communicator was aborted in start-up"));
        waiting |= !j->ended;
    }
    return waiting && kept->result == ncclSuccess;
}

static void give_up_child(const job_order *order)
{
    if (!order->child || is_closed(order->child))
        return;
    *order->place = NULL;
    rdl_comm *inner = record_close(order->child);
    (void)records_unlock(ncclSuccess);
    finish_by_force(inner);
    records_lock();
}

ncclResult_t jobs_conclude(job *list, outcome *kept)
{
    bool in_progress = false;
    while (must_wait(list, kept))
        records_wait();
    for (job *j = list, *next = NULL; j; j = next) {
        next = j->next;
        in_progress |= !j->blocking;
        if (j->blocking && kept->result != ncclSuccess)
            give_up_child(&j->order);
        release(j);
    }
    PASS_ON(outcome_report(kept));
    return in_progress ? ncclInProgress : ncclSuccess;
}

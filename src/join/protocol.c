#include "join/protocol.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"

#define LOOK_FOR_INTERRUPTION (10 * MILLISECOND)

/* Pids repeat across containers, and the kernel's random bytes survive a fork; not both. */
static uint64_t process_token(void)
{
    uint64_t random[2];
    memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof random);
    return hash_add(hash_add(random[0], random[1]), (uint64_t)getpid());
}

void protocol_write_hello(const rendezvous_request *request, hello *h)
{
    memset(h, 0, sizeof *h);
    memcpy(h->secret, request->invitation.secret, sizeof h->secret);
    h->version = PROTOCOL_VERSION;
    h->rank = request->rank;
    h->terms[TERM_SIZE] = request->size;
    h->terms[TERM_DEVICE] = request->device != NULL;
    h->terms[TERM_ALGORITHM] = request->settings->algorithm;
    h->terms[TERM_SLOT] = request->settings->slot;
    h->terms[TERM_STAGING] = request->settings->staging;
    h->terms[TERM_TRANSPORT] = request->settings->transport;
    h->terms[TERM_VENDOR] = request->settings->backend == BACKEND_NCCL;
    h->terms[TERM_PEER_ACCESS] = request->settings->peer_access;
    h->terms[TERM_PRETEND_GPUS] = request->settings->pretend_gpus;
    h->identity.process = process_token();
    h->identity.pid = getpid();
    if (request->device)
        memcpy(h->identity.device, request->device, sizeof h->identity.device);
    if (sched_getaffinity(0, sizeof h->cores, &h->cores) != 0)
        memset(&h->cores, 0xff, sizeof h->cores); /* more cores than a cpu_set_t holds */
}

patience protocol_patience(const rendezvous_request *request)
{
    return (patience){clock_deadline(request->settings->timeout),
                      clock_deadline(request->settings->warn_after)};
}

verdict verdict_of(rdl_status status)
{
    verdict v = {.status = (int32_t)status};
    (void)snprintf(v.text, sizeof v.text, "%s", status == RDL_OK ? "" : rdl_last_error());
    return v;
}

rdl_status verdict_status(const verdict *v)
{
    if (v->status == RDL_OK)
        return RDL_OK;
    bool known =
        (v->status > RDL_OK && v->status <= RDL_INTERNAL_ERROR) || v->status == RDL_REVOKED;
    rdl_status status = known ? (rdl_status)v->status : RDL_INTERNAL_ERROR;
    return error_set(status, "%.*s", (int)sizeof v->text - 1,
                     *v->text ? v->text : rdl_status_text(status));
}

rdl_status protocol_interruption(const rendezvous_request *request)
{
    return request->interrupted ? request->interrupted(request->context) : RDL_OK;
}

int64_t protocol_next_look(const rendezvous_request *request, const patience *time)
{
    int64_t next = time->deadline < time->warn_at ? time->deadline : time->warn_at;
    int64_t soon = request->interrupted ? clock_deadline(LOOK_FOR_INTERRUPTION) : FOREVER;
    return next < soon ? next : soon;
}

rdl_status protocol_await_rank_0(const rendezvous_request *request, patience *time,
                                 const char *hint)
{
    TRY(protocol_interruption(request));
    int64_t now = clock_now();
    if (now > time->deadline) {
        char waited[32] = "";
        text_append_duration(waited, sizeof waited, request->settings->timeout);
        return error_set(RDL_TIMEOUT, "start-up timed out after %s: rank 0 is missing (%s)", waited,
                         hint);
    }
    if (now > time->warn_at) {
        time->warn_at = FOREVER;
        log_line(request->settings->log, LOG_WARN, request->rank,
                 "start-up is still waiting for rank 0 (%s)", hint);
    }
    return RDL_OK;
}

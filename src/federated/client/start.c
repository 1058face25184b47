#include "federated/client/start.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "join/socket.h"

#define TIME_TO_LEAVE (2 * SECOND)

typedef struct start_clock {
    int64_t timeout;
    int64_t deadline;
    int64_t warn_at;
} start_clock;

static void take_step(session *s, int64_t deadline)
{
    struct pollfd awaited;
    int64_t next = session_next_event(s, &awaited);
    (void)poll(&awaited, 1, socket_poll_timeout(next < deadline ? next : deadline));
    session_receive(s);
    session_send(s);
}

static void describe_wait(const session *s, int64_t waited, char text[ERROR_TEXT_BYTES])
{
    char ranks[ERROR_TEXT_BYTES / 2] = "";
    int missing = text_append_ranks(ranks, sizeof ranks, s->notice.awaited, s->roster->size);
    text_append_duration(text, ERROR_TEXT_BYTES, waited);
    if (!s->channel.greeted)
        text_append(text, ERROR_TEXT_BYTES, ": there is no federated server at %s: %s",
                    s->dialer.authority, s->trouble);
    else if (missing > 0)
        text_append(text, ERROR_TEXT_BYTES, ": %s %s missing", ranks, missing == 1 ? "is" : "are");
    else
        text_append(text, ERROR_TEXT_BYTES, ": the server has not said which ranks are missing");
}

static rdl_status await(session *s, const bool *condition, start_clock *time)
{
    char text[ERROR_TEXT_BYTES] = "";
    for (session_send(s); !*condition;) {
        TRY(roster_error(s->roster));
        int64_t now = clock_now();
        *text = '\0';
        if (now >= time->deadline) {
            describe_wait(s, time->timeout, text);
            return error_set(RDL_TIMEOUT, "start-up timed out after %s", text);
        }
        if (now >= time->warn_at) {
            describe_wait(s, s->settings->warn_after, text);
            log_line(s->settings->log, LOG_WARN, s->roster->rank,
                     "start-up is still waiting after %s", text);
            time->warn_at = FOREVER;
        }
        take_step(s, time->deadline < time->warn_at ? time->deadline : time->warn_at);
    }
    return RDL_OK;
}

static rdl_status compare_terms(const session *s, const char *all)
{
    for (int rank = 1; rank < s->roster->size; rank++) {
        const char *theirs = all + rank * TERMS_BYTES;
        if (memcmp(all, theirs, TERMS_BYTES) == 0)
            continue;
        char texts[2][TERMS_BYTES];
        grpc_clean_text((const uint8_t *)all, strnlen(all, TERMS_BYTES), texts[0], TERMS_BYTES);
        grpc_clean_text((const uint8_t *)theirs, strnlen(theirs, TERMS_BYTES), texts[1],
                        TERMS_BYTES);
        return error_set(RDL_MISMATCH, "the settings differ: rank 0 has %s, but rank %d has %s",
                         texts[0], rank, texts[1]);
    }
    return RDL_OK;
}

/* XGBoost's server has no Join, so the first round stands in for it. */
static rdl_status meet_by_gathering(session *s, const char *terms, start_clock *time)
{
    size_t bytes = (size_t)s->roster->size * TERMS_BYTES;
    window all = {0, bytes, malloc(bytes)};
    if (!all.to)
        return error_no_memory("start-up");
    exchange e = {METHOD_ALL_GATHER,
                  {.payload = terms, .payload_bytes = TERMS_BYTES, .note = "start-up"},
                  bytes,
                  &all,
                  1};
    session_start_exchange(s, &e);
    rdl_status status = await(s, &s->answered, time);
    if (status == RDL_OK)
        status = compare_terms(s, all.to);
    if (status != RDL_OK) {
        session_fail(s, status);
        session_send(s);
    }
    free(all.to);
    return status;
}

rdl_status start_session(session *s, const char terms[TERMS_BYTES], int64_t timeout)
{
    start_clock time = {timeout, clock_deadline(timeout), clock_deadline(s->settings->warn_after)};
    session_begin(s, terms);
    rdl_status status = await(s, &s->started, &time);
    if (status == RDL_OK && s->plain)
        status = meet_by_gathering(s, terms, &time);
    return status == RDL_OK ? RDL_OK : roster_fail(s->roster, status);
}

void end_session(session *s)
{
    int64_t deadline = clock_deadline(TIME_TO_LEAVE);
    session_leave(s);
    for (session_send(s); !s->over && clock_now() < deadline;)
        take_step(s, deadline);
    session_close(s);
}

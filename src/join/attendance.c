#include "join/attendance.h"

#include <stdio.h>

#include "base/text.h"

#define LINGER SECOND

void attendance_begin_round(attendance *a)
{
    for (int rank = 1; rank < a->request->size; rank++)
        a->missing[rank] = true;
    a->missing_count = a->request->size - 1;
}

void attendance_fail(attendance *a, rdl_status status)
{
    if (a->failure != RDL_OK || status == RDL_OK)
        return;
    a->failure = status;
    (void)snprintf(a->failure_text, sizeof a->failure_text, "%s", rdl_last_error());
    a->time->deadline = status == RDL_TIMEOUT ? 0 : clock_deadline(LINGER);
}

rdl_status attendance_result(const attendance *a)
{
    return a->failure == RDL_OK ? RDL_OK : error_set(a->failure, "%s", a->failure_text);
}

static void time_out(attendance *a)
{
    char text[ERROR_TEXT_BYTES] = "";
    int count = text_append_ranks(text, sizeof text, a->missing, a->request->size);
    attendance_fail(a, error_set(RDL_TIMEOUT, "start-up timed out: %s %s missing", text,
                                 count == 1 ? "is" : "are"));
}

bool attendance_goes_on(attendance *a, bool listening, int64_t *until)
{
    if (a->missing_count <= 0 || (a->failure != RDL_OK && !listening))
        return false;
    /* Late ranks see an interruption for themselves. */
    rdl_status interruption = protocol_interruption(a->request);
    attendance_fail(a, interruption);
    if (interruption != RDL_OK)
        return false;
    int64_t now = clock_now();
    if (now > a->time->deadline) {
        time_out(a);
        return false;
    }
    if (now > a->time->warn_at) {
        char text[ERROR_TEXT_BYTES] = "start-up is still waiting for ";
        (void)text_append_ranks(text, sizeof text, a->missing, a->request->size);
        log_line(a->request->settings->log, LOG_WARN, 0, "%s", text);
        a->time->warn_at = FOREVER;
    }
    *until = protocol_next_look(a->request, a->time);
    return true;
}

static void append_term(term t, int64_t value, char *text, size_t capacity)
{
    if (t == TERM_DEVICE)
        text_append(text, capacity, "%s", value ? "a device" : "no device");
    else if (t == TERM_VENDOR)
        text_append(text, capacity, "%s", value ? "nccl" : "native");
    else if (t == TERM_PEER_ACCESS)
        text_append(text, capacity, "%s", value ? "on" : "off");
    else if (t == TERM_ALGORITHM && value >= 0 && value < ALGORITHM_CHOICES)
        text_append(text, capacity, "%s", settings_algorithm_names[value]);
    else if (t == TERM_TRANSPORT && value >= 0 && value <= TRANSPORT_FABRIC)
        text_append(text, capacity, "%s", settings_transport_names[value]);
    else
        text_append(text, capacity, "%jd", (intmax_t)value);
}

static rdl_status check_hello(const attendance *a, const hello *guest, bool whole)
{
    static const char *const term_names[TERM_COUNT] = {
        "the world size",      "the kind of communicator", "the setting algorithm",
        "the setting slot",    "the setting staging",      "the setting transport",
        "the setting backend", "the setting peer_access",  "the setting pretend_gpus"};
    if (guest->version != PROTOCOL_VERSION || !whole)
        return error_set(RDL_MISMATCH,
                         "a rank speaks version %u of Roundel's protocol, and rank 0 version %d",
                         guest->version, PROTOCOL_VERSION);
    for (term t = 0; t < TERM_COUNT; t++) {
        if (guest->terms[t] == a->own->terms[t])
            continue;
        char values[2][32] = {"", ""};
        append_term(t, a->own->terms[t], values[0], sizeof values[0]);
        append_term(t, guest->terms[t], values[1], sizeof values[1]);
        return error_set(RDL_MISMATCH, "%s differs: rank 0 has %s, but rank %d has %s",
                         term_names[t], values[0], guest->rank, values[1]);
    }
    if (guest->rank < 0 || guest->rank >= a->request->size || !a->missing[guest->rank])
        return error_set(RDL_MISMATCH, "rank %d joined twice: each rank needs a number of its own",
                         guest->rank);
    return RDL_OK;
}

bool attendance_admit(attendance *a, const hello *guest, bool whole)
{
    attendance_fail(a, check_hello(a, guest, whole));
    if (guest->rank > 0 && guest->rank < a->request->size)
        a->missing[guest->rank] = false;
    a->missing_count--;
    return a->failure == RDL_OK;
}

void attendance_hear(attendance *a, int rank, int pid, const verdict *said)
{
    if (!said) {
        attendance_fail(
            a, error_set(RDL_PEER_LOST, "rank %d (process %d) died during start-up", rank, pid));
    } else if (said->status == RDL_TIMEOUT) {
        if (a->missing_count > 0)
            time_out(a);
    } else if (said->status != RDL_OK) {
        rdl_status status = verdict_status(said);
        attendance_fail(a, error_set(status, "rank %d: %s", rank, rdl_last_error()));
    } else if (a->missing[rank]) {
        a->missing[rank] = false;
        a->missing_count--;
    }
}

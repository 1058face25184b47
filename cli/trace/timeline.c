/* A communicator is shown as a process, and a rank as a thread. Slices on one thread must not
 * overlap, so a rank whose calls do has further threads. Events are written one at a time. */
#include "trace/timeline.h"

#include "base/text.h"
#include "measure/json.h"
#include "trace/findings.h"

enum {
    MOST_TRACKS = 2 * JOURNAL_ENTRIES
};

typedef struct timeline {
    FILE *out;
    int64_t origin;
    bool has_events;
    int next_thread;
    /* Of the rank in hand. */
    int tracks;
    int64_t free_from[MOST_TRACKS];
} timeline;

static record *event_of(const char *phase, const char *name, const comm_record *comm, int thread)
{
    record *event = record_create();
    record_text(event, "ph", phase);
    record_text(event, "name", name);
    record_integer(event, "pid", comm->number);
    record_integer(event, "tid", thread);
    return event;
}

static void emit(timeline *t, record *event)
{
    say(t->out, "%s\n", t->has_events ? "," : "");
    t->has_events = true;
    record_write(event, t->out);
}

static void emit_name(timeline *t, const char *kind, const comm_record *comm, int thread,
                      const char *name)
{
    record *event = event_of("M", kind, comm, thread);
    record_text(record_add_fields(event, "args"), "name", name);
    emit(t, event);
}

/* Whole microseconds, so that no rounding makes neighbours overlap. */
static int64_t microseconds(const timeline *t, int64_t time)
{
    return (time - t->origin) / MICROSECOND;
}

/* Returns the thread's number. */
static int take_track(timeline *t, const rank_record *r, int64_t from, int64_t until)
{
    int track = 0;
    while (track < t->tracks && t->free_from[track] > from)
        track++;
    if (track == t->tracks) {
        phrase name = {""};
        text_append(name.text, sizeof name.text, "rank %d (%s)%s", r->seen.head.about.rank,
                    say_process(r).text, t->tracks++ ? ", at the same time" : "");
        emit_name(t, "thread_name", r->comm, t->next_thread + track, name.text);
    }
    t->free_from[track] = until;
    return t->next_thread + track;
}

static void emit_call(timeline *t, const rank_record *r, const snapshot_call *c)
{
    call made = journal_call_of(&c->line);
    int64_t from = microseconds(t, c->began);
    int64_t until = microseconds(t, c->began + call_duration(r, c));
    record *event = event_of("X", journal_call_name(&made), r->comm, take_track(t, r, from, until));
    record_text(event, "cat", c->ended ? "call" : "unfinished");
    record_integer(event, "ts", from);
    record_integer(event, "dur", until - from);
    record *details = record_add_fields(event, "args");
    record_text(details, "call", say_arguments(c).text);
    record_integer(details, "rank", r->seen.head.about.rank);
    record_integer(details, "number",
                   call_is_message(&made) ? message_ordinal(c) : (int64_t)c->line.number);
    record_truth(details, "exact", c->began & LEDGER_EXACT);
    emit(t, event);
}

static void emit_rank(timeline *t, const rank_record *r)
{
    const snapshot *s = &r->seen;
    const snapshot_call *m = s->messages;
    const snapshot_call *messages_end = m + s->head.message_count;
    t->tracks = 0;
    (void)take_track(t, r, 0, 0);
    for (const snapshot_call *c = s->calls; c < s->calls + s->head.call_count; c++) {
        for (; m < messages_end && message_follows(r, m) < c->line.number; m++)
            emit_call(t, r, m);
        emit_call(t, r, c);
    }
    for (; m < messages_end; m++)
        emit_call(t, r, m);
    t->next_thread += t->tracks;
}

static void emit_communicator(timeline *t, const comm_record *comm)
{
    phrase name = {""};
    text_append(name.text, sizeof name.text, "communicator %d", comm->number);
    emit_name(t, "process_name", comm, comm->number, name.text);
    FOR_EACH_MEMBER (r, comm)
        emit_rank(t, r);
    if (!comm->failed)
        return;
    record *event = event_of("i", "failure", comm, comm->number);
    record_text(event, "s", "p");
    record_integer(event, "ts", microseconds(t, comm->failed->taken_at));
    record_text(record_add_fields(event, "args"), "error", comm->failed->failure_text);
    emit(t, event);
}

static int64_t earliest(int64_t so_far, const snapshot_call *calls, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        so_far = calls[i].began < so_far ? calls[i].began : so_far;
    return so_far;
}

void timeline_write(FILE *out, const job *j)
{
    /* A thread with its process's number would pass for its main thread. */
    timeline t = {.out = out, .origin = INT64_MAX, .next_thread = (int)j->comm_count + 1};
    for (size_t i = 0; i < j->rank_count; i++) {
        const snapshot *s = &j->ranks[i].seen;
        t.origin = s->head.taken_at < t.origin ? s->head.taken_at : t.origin;
        t.origin = earliest(t.origin, s->calls, s->head.call_count);
        t.origin = earliest(t.origin, s->messages, s->head.message_count);
    }
    say(out, "[");
    for (size_t i = 0; i < j->comm_count; i++)
        emit_communicator(&t, &j->comms[i]);
    say(out, "\n]\n");
}

#include "join/snapshot.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/process.h"

#define DAMAGED(what) error_set(RDL_INVALID_ARGUMENT, "the record is damaged: %s", what)
/* Until 2116. Sums of two times then fit. */
#define LATEST_TIME (INT64_MAX / 2)

enum {
    FEWEST_CALLS = 16
};

const archive_format snapshot_format = {.magic = {'R', 'D', 'L', 'C', 'A', 'L', 'L', 'S'},
                                        .version = 1,
                                        .noun = "record",
                                        .title = "a record of Roundel's calls",
                                        .refusal = RDL_INVALID_ARGUMENT,
                                        .most_bytes = (size_t)1 << 30};

bool snapshot_folder(const char *setting, char *path, size_t capacity)
{
    const char *temporary = getenv("TMPDIR");
    bool on = true;
    if (*setting && !parse_is_name(setting, "auto") && !parse_switch(setting, &on))
        return (size_t)snprintf(path, capacity, "%s", setting) < capacity;
    return on &&
           (size_t)snprintf(path, capacity, "%s/roundel-%u",
                            temporary && *temporary ? temporary : "/tmp", geteuid()) < capacity;
}

/* ---- Taking --------------------------------------------------------------------------------- */

typedef struct source {
    const journal_entry *entries;
    const ledger_span *spans;
    const _Atomic uint64_t *latest;
} source;

typedef struct taking {
    archive *to;
    const roster_page *page;
    uint64_t depth;
    uint64_t pid_namespace;
    int64_t now;
    int64_t since_1970; /* added to a time of the ledger's; even, which keeps LEDGER_EXACT */
} taking;

/* A rank that is running may overwrite calls meanwhile, and those are left out. */
static rdl_status take_calls(const taking *t, source from, uint64_t latest, uint32_t *count)
{
    for (uint64_t n = latest > t->depth ? latest - t->depth + 1 : 1; n <= latest && n > 0; n++) {
        const ledger_span *span = &from.spans[n % JOURNAL_ENTRIES];
        snapshot_call c;
        if (!journal_entry_read(from.entries, n, &c.line))
            continue;
        c.began = atomic_load(&span->began) + t->since_1970;
        c.ended = atomic_load(&span->ended);
        c.ended = c.ended > 0 ? c.ended + t->since_1970 : 0;
        if (atomic_load(from.latest) - n >= JOURNAL_ENTRIES - 1)
            continue;
        TRY(archive_add(t->to, &c, sizeof c));
        ++*count;
    }
    return RDL_OK;
}

static rdl_status take_peers(const taking *t, const ledger *l, uint32_t *count)
{
    for (int rank = 0; rank < l->about.size && rank < ROSTER_MAX_RANKS; rank++) {
        snapshot_peer p = {(uint64_t)rank,
                           {atomic_load(&l->posted[rank][0]), atomic_load(&l->posted[rank][1])}};
        if (p.posted[0] == 0 && p.posted[1] == 0)
            continue;
        TRY(archive_add(t->to, &p, sizeof p));
        ++*count;
    }
    return RDL_OK;
}

/* The roster does not know of a stop, nor of a death that nobody has looked for. */
static uint32_t state_of_process(int pid)
{
    process_facts facts = process_facts_of(pid);
    return facts.gone ? MEMBER_DEAD : facts.stopped ? SNAPSHOT_STOPPED : MEMBER_PRESENT;
}

static snapshot_head head_of(const taking *t, const member *m, const ledger *l)
{
    snapshot_head head = {.about = l->about,
                          .process = m->identity.process,
                          .thread = atomic_load(&l->thread),
                          .taken_at = t->now,
                          .calls_made = atomic_load(&m->calls),
                          .pid = m->identity.pid,
                          .state = atomic_load(&m->state)};
    head.about.created_at += t->since_1970;
    if (head.state == MEMBER_PRESENT && t->pid_namespace &&
        t->pid_namespace == l->about.pid_namespace)
        head.state = state_of_process(head.pid);
    stance told;
    stance_load(&m->stance, &told);
    if (head.state == MEMBER_PRESENT && told.stage != STANCE_ABSENT && told.stage < STANCE_CLOSED &&
        !atomic_load(&m->withdrawn))
        head.state = SNAPSHOT_SHRINKING;
    uint32_t failed_by = atomic_load(&t->page->failed_by);
    if (failed_by > 0 && failed_by <= (uint32_t)atomic_load(&t->page->seats)) {
        const member *first = &t->page->members[failed_by - 1];
        head.failure = first->failure;
        memcpy(head.failure_text, first->failure_text, sizeof head.failure_text);
    }
    return head;
}

static rdl_status take_rank(const taking *t, const member *m, const ledger *l)
{
    snapshot_head head = head_of(t, m, l);
    size_t head_at = t->to->size;
    uint64_t messages = atomic_load(&l->messages);
    TRY(archive_add(t->to, &head, sizeof head));
    TRY(take_calls(t, (source){m->journal, l->call_spans, &m->calls}, head.calls_made,
                   &head.call_count));
    TRY(take_calls(t, (source){l->message_entries, l->message_spans, &l->messages}, messages,
                   &head.message_count));
    if (messages > 0)
        TRY(take_peers(t, l, &head.peer_count));
    memcpy(t->to->bytes + head_at, &head, sizeof head);
    return RDL_OK;
}

rdl_status snapshot_take(archive *a, const roster_page *page, size_t bytes, size_t room)
{
    uint64_t layout = bytes < sizeof *page ? 0 : atomic_load(&page->layout);
    if (layout == 0)
        return RDL_OK;
    int seats = atomic_load(&page->seats);
    REQUIRE(layout == LEDGER_LAYOUT && seats >= 1 && seats <= ROSTER_MAX_RANKS_A_HOST &&
                ledger_offset(seats) + (size_t)seats * sizeof(ledger) <= bytes,
            "it uses another version of Roundel");
    size_t depth = room / (size_t)seats / (2 * sizeof(snapshot_call));
    depth = depth < FEWEST_CALLS ? FEWEST_CALLS : depth < JOURNAL_ENTRIES ? depth : JOURNAL_ENTRIES;
    taking t = {a, page, depth, process_namespace(), clock_read(CLOCK_REALTIME), 0};
    t.since_1970 = (t.now - clock_read(CLOCK_MONOTONIC)) & ~(int64_t)LEDGER_EXACT;
    const ledger *ledgers = (const void *)((const char *)page + ledger_offset(seats));
    for (int seat = 0; seat < seats; seat++)
        if (atomic_load(&ledgers[seat].is_open))
            TRY(take_rank(&t, &page->members[seat], &ledgers[seat]));
    return RDL_OK;
}

/* ---- Reading -------------------------------------------------------------------------------- */

static void clean(char *text, size_t capacity)
{
    text[capacity - 1] = '\0';
    for (; *text; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

static bool is_time(int64_t time)
{
    return time >= 0 && time <= LATEST_TIME;
}

static bool head_is_sound(const snapshot_head *h)
{
    return h->about.size >= 1 && h->about.size <= ROSTER_MAX_RANKS && h->about.rank >= 0 &&
           h->about.rank < h->about.size && h->state <= SNAPSHOT_SHRINKING &&
           is_time(h->taken_at) && is_time(h->about.created_at) &&
           h->call_count <= JOURNAL_ENTRIES && h->message_count <= JOURNAL_ENTRIES &&
           h->peer_count <= (uint32_t)h->about.size;
}

static rdl_status next_calls(archive *a, const snapshot_head *h, bool messages,
                             const snapshot_call **list)
{
    uint32_t count = messages ? h->message_count : h->call_count;
    TRY(archive_next(a, count * sizeof **list, (const void **)list));
    for (const snapshot_call *c = *list; c < *list + count; c++) {
        call made = journal_call_of(&c->line);
        if (!journal_call_is_sound(&made) || call_is_message(&made) != messages ||
            made.root >= h->about.size || !is_time(c->began) || !is_time(c->ended))
            return DAMAGED("it has a call that could not be");
        if (c->line.number <= (c == *list ? 0 : c[-1].line.number) ||
            (!messages && c->line.number > h->calls_made))
            return DAMAGED("its calls are out of order");
    }
    return RDL_OK;
}

rdl_status snapshot_next(archive *a, snapshot *s)
{
    snapshot_head *h = &s->head;
    TRY(archive_read(a, h, sizeof *h));
    if (!head_is_sound(h))
        return DAMAGED("it has a rank that could not be");
    clean(h->about.host, sizeof h->about.host);
    clean(h->about.device, sizeof h->about.device);
    clean(h->failure_text, sizeof h->failure_text);
    TRY(next_calls(a, h, false, &s->calls));
    TRY(next_calls(a, h, true, &s->messages));
    TRY(archive_next(a, h->peer_count * sizeof *s->peers, (const void **)&s->peers));
    for (uint32_t i = 1; i < h->peer_count; i++)
        if (s->peers[i].rank <= s->peers[i - 1].rank)
            return DAMAGED("its peers are out of order");
    return RDL_OK;
}

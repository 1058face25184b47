#include "comm/watchdog.h"

#include <unistd.h>

#include "base/text.h"
#include "base/thread.h"
#include "comm/recorder.h"
#include "join/journal.h"
#include "join/net/network.h"

#define TICK (20 * MILLISECOND)
/* A rank may die just after its part of the last call. Its peers get this long to finish theirs. */
#define GRACE (300 * MILLISECOND)
#define ASK_THE_BLOCKER_AFTER (300 * MILLISECOND)

enum {
    RANKS_FOR_A_TICK = 64, /* every rank looks at every other, so many ranks look less often */
    IDLE_TICKS_BEFORE_DOZING = 5
};

/* What the thread remembers from one look to the next. */
typedef struct vigil {
    uint64_t progress;
    uint64_t activity;
    int64_t moved_at;
    int64_t death_seen_at; /* 0 if none has been */
    uint64_t roll_call;    /* the call that ranks on other hosts were last asked about */
    bool warned;
    int idle_ticks;
} vigil;

static executor_view observe(watchdog *w)
{
    executor_view view = w->executors[0]->ops->observe(w->executors[0]);
    if (w->executors[1] == w->executors[0])
        return view;
    executor_view beside = w->executors[1]->ops->observe(w->executors[1]);
    executor_view both = view.outstanding ? view : beside;
    both.progress = view.progress + beside.progress;
    both.unseen = view.unseen;
    return both;
}

static bool is_in_call(const watchdog *w)
{
    return atomic_load_explicit(&w->activity, memory_order_relaxed) % 2 == 1;
}

bool watchdog_sees_work(watchdog *w)
{
    return is_in_call(w) || observe(w).outstanding;
}

static bool has_not_called(const roster *r, int rank, const executor_view *view)
{
    return journal_calls(r, rank) < view->call;
}

static void describe_wait(const watchdog *w, const executor_view *view, int64_t waited, char *text,
                          size_t capacity)
{
    const roster *r = w->roster;
    bool missing[ROSTER_MAX_RANKS];
    char ranks[ERROR_TEXT_BYTES / 2] = "";
    for (int rank = 0; rank < r->size; rank++)
        missing[rank] = has_not_called(r, rank, view);
    int count = text_append_ranks(ranks, sizeof ranks, missing, r->size);
    text_append_duration(text, capacity, waited);
    text_append(text, capacity, " in ");
    if (view->call > 0)
        journal_describe(r, view->call, text, capacity);
    else
        text_append(text, capacity, view->replay ? "the replay of a graph" : "a send or receive");
    if (view->obstacle)
        text_append(text, capacity, ": %s", view->obstacle);
    else if (count > 0)
        text_append(text, capacity, ": %s %s missing", ranks, count == 1 ? "is" : "are");
    else if (view->blocker >= 0)
        text_append(text, capacity, ": rank %d has not done its part", view->blocker);
    else
        text_append(text, capacity, ": no call is missing, but a stream has not got there");
}

static void mind_the_time(watchdog *w, vigil *v, const executor_view *view, int64_t waited)
{
    const settings *s = w->settings;
    char text[ERROR_TEXT_BYTES - 32] = "";
    if (waited >= (s->timeout < s->warn_after ? s->timeout : s->warn_after) / 2 && view->call > 0)
        v->roll_call = view->call;
    if (waited >= s->timeout) {
        describe_wait(w, view, s->timeout, text, sizeof text);
        (void)roster_fail(w->roster, error_set(RDL_TIMEOUT, "timed out after %s", text));
    } else if (waited >= s->warn_after && !v->warned) {
        v->warned = true;
        describe_wait(w, view, s->warn_after, text, sizeof text);
        log_line(s->log, LOG_WARN, w->roster->rank,
                 "still waiting after %s; `roundel trace %d` says more", text, getpid());
    }
}

/* The state is read first: the count of a near rank that is gone is final. */
static void fail_if_needed_rank_is_gone(roster *r, const executor_view *view)
{
    for (int rank = 0; rank < r->size; rank++)
        if (roster_is_near(r, rank) && roster_state(r, rank) != MEMBER_PRESENT &&
            (has_not_called(r, rank, view) ||
             (rank == view->blocker && roster_state(r, rank) == MEMBER_DEAD)))
            (void)journal_fail_lost(r, rank);
}

/* If the ranks in between have left, only a line of its own can say that the blocker has failed. */
static void listen_to_blocker(const roster *r, int blocker, int64_t waited)
{
    wire *news = NULL;
    if (r->network && blocker >= 0 && !roster_is_near(r, blocker) &&
        waited >= ASK_THE_BLOCKER_AFTER)
        (void)network_wire(r->network, blocker, LANE_NEWS, &news);
}

static void look(watchdog *w, vigil *v)
{
    roster *r = w->roster;
    int64_t now = ledger_wind(r->ledger);
    int dead = roster_find_dead(r);
    executor_view view = observe(w);
    uint64_t activity = atomic_load_explicit(&w->activity, memory_order_relaxed);
    bool busy = view.outstanding || view.unseen || dead >= 0 || is_in_call(w);
    v->idle_ticks = busy || activity != v->activity ? 0 : v->idle_ticks + 1;
    v->activity = activity;
    if (journal_check(r) != RDL_OK)
        return;
    if (dead >= 0 && v->death_seen_at == 0)
        v->death_seen_at = now;
    if (dead >= 0 && now - v->death_seen_at >= GRACE)
        (void)roster_fail_lost(r, dead);
    if (!view.outstanding || view.progress != v->progress || v->moved_at == 0) {
        v->progress = view.progress;
        v->moved_at = view.outstanding ? now : 0;
        v->warned = false;
        return;
    }
    fail_if_needed_rank_is_gone(r, &view);
    listen_to_blocker(r, view.blocker, now - v->moved_at);
    mind_the_time(w, v, &view, now - v->moved_at);
}

static int64_t time_to_next_look(watchdog *w, const vigil *v)
{
    if (v->idle_ticks > IDLE_TICKS_BEFORE_DOZING && atomic_load(&w->dozing))
        return FOREVER;
    if (v->idle_ticks >= IDLE_TICKS_BEFORE_DOZING)
        atomic_store(&w->dozing, true);
    return TICK * (1 + w->roster->placement.most_on_a_host / RANKS_FOR_A_TICK);
}

static void *keep_watch(void *argument)
{
    watchdog *w = argument;
    roster *r = w->roster;
    bell *alarm = &r->self->watchdog_bell;
    roster_hold_life(r);
    atomic_store(&w->holds_life, true);
    vigil v = {.idle_ticks = IDLE_TICKS_BEFORE_DOZING + 1};
    bool unblocked = false;
    for (;;) {
        uint32_t heard = bell_listen(alarm);
        bool stopping = atomic_load(&w->stopping);
        if (!stopping && !roster_has_failed(r) && atomic_load(&w->looking))
            look(w, &v);
        bool failed = roster_has_failed(r);
        if (failed && !unblocked && w->executors[0]->ops->unblock)
            w->executors[0]->ops->unblock(w->executors[0]);
        unblocked = failed;
        if (r->network && atomic_load(&w->looking))
            network_spread(r->network, v.roll_call);
        if (failed && atomic_load(&w->looking))
            recorder_write(r, w->settings);
        if (stopping)
            break;
        bell_sleep(alarm, heard, failed ? FOREVER : time_to_next_look(w, &v));
    }
    roster_leave(r);
    roster_drop_life(r);
    return NULL;
}

rdl_status watchdog_start(watchdog *w, roster *r, const settings *resolved, executor *main,
                          executor *beside)
{
    *w = (watchdog){.dozing = true, .roster = r, .settings = resolved, .executors = {main, beside}};
    TRY(thread_start(&w->thread, "roundel-watch", keep_watch, w));
    w->started = true;
    for (waiter patient = waiter_start(NULL, true); !atomic_load(&w->holds_life);)
        waiter_pause(&patient);
    return RDL_OK;
}

void watchdog_begin(watchdog *w)
{
    atomic_store(&w->looking, true);
    if (w->roster->network) /* a neighbour may have died since the muster */
        bell_ring(&w->roster->self->watchdog_bell);
}

void watchdog_stop(watchdog *w)
{
    if (!w->started)
        return;
    atomic_store(&w->stopping, true);
    bell_ring(&w->roster->self->watchdog_bell);
    (void)pthread_join(w->thread, NULL);
}

/* Nobody was looking, so a death may be old. One rank that is ahead may have done its part. */
void watchdog_wake(watchdog *w)
{
    roster *r = w->roster;
    int dead = roster_find_dead(r);
    if (dead >= 0 && journal_calls(r, dead) <= journal_calls(r, r->rank))
        (void)journal_fail_lost(r, dead);
    (void)ledger_wind(r->ledger);
    atomic_store_explicit(&w->dozing, false, memory_order_relaxed);
    bell_ring(&r->self->watchdog_bell);
}

rdl_status watchdog_inspect(watchdog *w)
{
    roster *r = w->roster;
    TRY(journal_check(r));
    int dead = roster_find_dead(r);
    /* Work that is under way may not need the dead rank any more, so that is left to look(). */
    if (!watchdog_sees_work(w) && dead >= 0)
        return roster_fail_lost(r, dead);
    return roster_error(r);
}

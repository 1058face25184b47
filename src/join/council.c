#include "join/council.h"

#include "base/hash.h"
#include "base/text.h"

/* Nothing rings for a death on this host. */
#define LOOK_FOR_DEATHS (2 * MILLISECOND)
#define LOOK_AT_REST (50 * MILLISECOND)
#define TIME_TO_GREET SECOND
/* Beyond the patience, for a rank that has come: a start-up on a device takes its time. */
#define TIME_TO_BUILD (5 * SECOND)
/* A start-up may see a death a moment before the council does. */
#define TIME_TO_EXPLAIN SECOND

/* What one look at the watched ranks has shown. */
typedef struct survey {
    stance_stage least; /* among those with this rank's set; STANCE_ABSENT if one has another */
    stance_stage most;
    uint64_t digest;
    bool follow;                    /* one has moved on to this rank's candidate */
    bool awaited[ROSTER_MAX_RANKS]; /* those that have not come */
} survey;

static int64_t longer_by(int64_t duration, int64_t more)
{
    return duration > FOREVER - more ? FOREVER : duration + more;
}

static void publish_nearby(roster *r, const stance *s)
{
    stance_store(&r->self->stance, s);
    roster_wake_everyone(r);
}

static void enter(council *c, stance_stage stage)
{
    c->own.stage = stage;
    c->moved_at = clock_now();
    publish_nearby(c->roster, &c->own);
    if (c->doorstep)
        doorstep_publish(c->doorstep, &c->own);
}

static void give_up_on(council *c, int rank, bool doubt)
{
    c->own.doubt |= doubt;
    c->own.out_count += !rank_set_has(&c->own.out, rank);
    rank_set_add(&c->own.out, rank);
}

static int leader_of(const council *c)
{
    int rank = 0;
    while (rank_set_has(&c->own.out, rank))
        rank++;
    return rank;
}

static sighting look_at(council *c, int rank, stance *seen)
{
    roster *r = c->roster;
    if (!roster_is_near(r, rank))
        return doorstep_look(c->doorstep, rank, seen);
    /* The state is read first: the stance of a rank that is gone is final. */
    bool gone = roster_state(r, rank) != MEMBER_PRESENT;
    stance_load(&r->members[rank]->stance, seen);
    if (seen->stage == STANCE_MOVED_ON || seen->stage == STANCE_CLOSED)
        return SIGHTING_STANCE;
    if (gone || atomic_load(&r->members[rank]->withdrawn))
        return SIGHTING_GONE;
    return seen->stage == STANCE_ABSENT ? SIGHTING_SILENT : SIGHTING_STANCE;
}

static bool is_in_step(const council *c, const stance *other)
{
    return other->out_count == c->own.out_count && other->retries == c->own.retries;
}

/* Followers wait longer than the leader does, so that they do not desert it while it waits. */
static bool has_stalled(const council *c, int rank, const stance *seen)
{
    bool leads = rank < c->roster->rank;
    bool lags =
        !is_in_step(c, seen) || (seen->stage < STANCE_BUILT && c->own.stage != STANCE_WAITING);
    int64_t limit = longer_by(c->patience, TIME_TO_BUILD);
    return (leads || lags) && clock_now() - c->moved_at > (leads ? longer_by(limit, limit) : limit);
}

static bool is_overdue(const council *c)
{
    int64_t now = clock_now();
    int64_t greeting = c->doorstep && c->patience > TIME_TO_GREET ? TIME_TO_GREET : c->patience;
    return now - c->opened_at > c->patience && (!c->doorstep || now - c->moved_at > greeting);
}

static void weigh_stance(council *c, int rank, const stance *seen, survey *found)
{
    if (rank_set_has(&seen->out, c->roster->rank) || has_stalled(c, rank, seen)) {
        give_up_on(c, rank, true);
        return;
    }
    for (int word = 0; word * 64 < c->roster->size; word++)
        for (uint64_t news = seen->out.words[word] & ~c->own.out.words[word]; news;
             news &= news - 1)
            give_up_on(c, word * 64 + __builtin_ctzll(news), false);
    c->own.doubt |= seen->doubt;
    c->own.retries = seen->retries > c->own.retries ? seen->retries : c->own.retries;
    stance_stage stage = is_in_step(c, seen) ? seen->stage : STANCE_ABSENT;
    found->least = stage < found->least ? stage : found->least;
    found->most = stage > found->most ? stage : found->most;
    found->digest = hash_add(found->digest, (uint64_t)rank << 48 | seen->out_count << 8 | stage);
}

static rdl_status weigh(council *c, int rank, survey *found)
{
    stance seen;
    sighting how = look_at(c, rank, &seen);
    if (how == SIGHTING_SILENT && !is_overdue(c)) {
        found->least = STANCE_ABSENT;
        found->awaited[rank] = true;
    } else if (how != SIGHTING_STANCE) {
        give_up_on(c, rank, how != SIGHTING_GONE);
    } else if (seen.stage == STANCE_MOVED_ON && c->candidate && seen.successor == c->candidate) {
        found->follow = true;
    } else if (seen.stage == STANCE_MOVED_ON && rank_set_has(&seen.out, c->roster->rank)) {
        return error_set(RDL_PEER_LOST, "rank %d and others have gone on without rank %d", rank,
                         c->roster->rank);
    } else if (seen.stage == STANCE_MOVED_ON) {
        give_up_on(c, rank, true);
    } else if (seen.stage == STANCE_CLOSED && c->own.stage == STANCE_WAITING) {
        give_up_on(c, rank, false);
    } else {
        weigh_stance(c, rank, &seen, found);
    }
    return RDL_OK;
}

static rdl_status take_survey(council *c, survey *found)
{
    const roster *r = c->roster;
    int leader = leader_of(c);
    *found = (survey){.least = STANCE_STAGES};
    if (leader != r->rank)
        return weigh(c, leader, found);
    for (int rank = leader + 1; rank < r->size && !found->follow; rank++)
        if (!rank_set_has(&c->own.out, rank))
            TRY(weigh(c, rank, found));
    return RDL_OK;
}

static rdl_status check_quorum(const council *c)
{
    const roster *r = c->roster;
    int rest = r->size - (int)c->own.out_count;
    if (!c->own.doubt || 2 * rest > r->size)
        return RDL_OK;
    bool out[ROSTER_MAX_RANKS];
    char ranks[ERROR_TEXT_BYTES / 2] = "";
    for (int rank = 0; rank < r->size; rank++)
        out[rank] = rank_set_has(&c->own.out, rank);
    (void)text_append_ranks(ranks, sizeof ranks, out, r->size);
    return error_set(RDL_PEER_LOST,
                     "cannot go on without %s: %d of %d ranks are no majority, and the "
                     "others may go on by themselves, or have done so",
                     ranks, rest, r->size);
}

static void warn_of_latecomers(council *c, const survey *found)
{
    char text[ERROR_TEXT_BYTES] = "the shrink is still waiting for ";
    if (clock_now() < c->warn_at ||
        text_append_ranks(text, sizeof text, found->awaited, c->roster->size) == 0)
        return;
    c->warn_at = FOREVER;
    log_line(c->log, LOG_WARN, c->roster->rank, "%s", text);
}

static council_order adopt(council *c)
{
    c->own.successor = c->candidate;
    enter(c, STANCE_MOVED_ON);
    return COUNCIL_ADOPT;
}

static council_order begin_building(council *c)
{
    c->candidate = 0;
    enter(c, STANCE_BUILDING);
    return COUNCIL_BUILD;
}

static council_order lead(council *c, const survey *found)
{
    stance_stage own = c->own.stage;
    if (own == STANCE_WAITING && found->least >= STANCE_WAITING)
        return begin_building(c);
    if (own < STANCE_BUILT || found->least < STANCE_BUILT)
        return COUNCIL_WAIT;
    if (own == STANCE_BUILT && found->most <= STANCE_BUILT)
        return adopt(c);
    if (clock_now() - c->moved_at < TIME_TO_EXPLAIN)
        return COUNCIL_WAIT;
    if (!c->hopeless && c->own.retries < STANCE_MOST_RETRIES) {
        c->own.retries++;
        enter(c, STANCE_WAITING);
        return COUNCIL_WAIT;
    }
    enter(c, STANCE_CLOSED);
    return COUNCIL_GIVE_UP;
}

static council_order follow(council *c, stance_stage leader)
{
    if (leader == STANCE_CLOSED)
        return COUNCIL_GIVE_UP;
    if (c->own.stage == STANCE_BUILT && !roster_is_near(c->roster, leader_of(c)) &&
        !doorstep_hears(c->doorstep, leader_of(c)))
        return COUNCIL_RECALL;
    return c->own.stage == STANCE_WAITING && leader >= STANCE_BUILDING ? begin_building(c)
                                                                       : COUNCIL_WAIT;
}

static rdl_status catch_up(council *c, survey *found)
{
    roster *r = c->roster;
    c->heard = bell_listen(&r->self->bell);
    (void)roster_find_dead(r);
    if (c->doorstep)
        TRY(doorstep_serve(c->doorstep));
    for (;;) {
        stance before = c->own;
        TRY(take_survey(c, found));
        /* Read after the survey: others may have seen the abort, and are right to leave it out. */
        if (atomic_load(&r->self->withdrawn))
            return error_set(RDL_ABORTED, "rank %d aborted the communicator", r->rank);
        if (found->follow)
            return RDL_OK;
        TRY(check_quorum(c));
        if (is_in_step(c, &before))
            break;
        enter(c, STANCE_WAITING);
    }
    if (found->digest != c->watched)
        c->moved_at = clock_now();
    c->watched = found->digest;
    warn_of_latecomers(c, found);
    return RDL_OK;
}

rdl_status council_step(council *c, council_order *order)
{
    survey found;
    TRY(catch_up(c, &found));
    if (found.follow)
        *order = adopt(c);
    else
        *order = leader_of(c) == c->roster->rank ? lead(c, &found) : follow(c, found.least);
    return RDL_OK;
}

rdl_status council_keep_up(council *c)
{
    survey found;
    TRY(catch_up(c, &found));
    /* A rank that has failed before it called in is one that the start-up would await for ever. */
    if (c->own.stage == STANCE_BUILDING && found.most >= STANCE_FAILED &&
        clock_now() - c->moved_at > TIME_TO_EXPLAIN)
        enter(c, STANCE_FAILED);
    return RDL_OK;
}

void council_report(council *c, uint64_t built)
{
    c->candidate = built;
    if (c->own.stage == STANCE_BUILDING)
        enter(c, built ? STANCE_BUILT : STANCE_FAILED);
}

void council_wait(council *c)
{
    roster *r = c->roster;
    bool eager = clock_now() - c->moved_at < SECOND && r->placement.most_on_a_host > 1;
    int64_t duration = eager ? LOOK_FOR_DEATHS : LOOK_AT_REST;
    if (c->doorstep)
        doorstep_wait(c->doorstep, duration);
    else
        bell_sleep(&r->self->bell, c->heard, duration);
}

rdl_status council_open(council *c, roster *r, door *d, uint64_t predecessor, uint64_t candidate,
                        const settings *resolved)
{
    *c = (council){
        .own = {.doubt = resolved->shrink_majority != 0},
        .candidate = candidate,
        .roster = r,
        .log = (log_level)resolved->log,
        .patience = resolved->shrink_timeout ? resolved->shrink_timeout : resolved->timeout,
        .opened_at = clock_now(),
        .warn_at = clock_deadline(resolved->warn_after),
    };
    if (r->network)
        TRY(doorstep_open(r->network, d, predecessor, &c->doorstep));
    enter(c, STANCE_WAITING);
    return RDL_OK;
}

void council_close(council *c)
{
    if (c->doorstep)
        doorstep_close(c->doorstep);
}

void council_excuse(roster *r, uint64_t successor)
{
    publish_nearby(r, &(stance){.stage = STANCE_MOVED_ON, .successor = successor});
}

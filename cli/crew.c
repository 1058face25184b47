#include "crew.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/fail.h"
#include "launch/environment.h"
#include "launch/launch.h"
#include "launch/placement.h"

enum {
    DEFAULT_RANKS = 2,
    MOST_DEVICE_RANKS = 64
};

const char crew_help[] =
    "  --bind auto|none   auto gives each rank its own cores, if there are enough (auto)\n";

/* What the ranks that we start have in common. */
typedef struct venue {
    const crew *all;
    board *shared;
    cpu_set_t *shares; /* for threads */
} venue;

typedef struct rank_thread {
    pthread_t id;
    const venue *place;
    player *self;
} rank_thread;

crew crew_defaults(void)
{
    return (crew){.wanted = plan_defaults(), .bind = true};
}

bool crew_read_option(crew *all, args *line)
{
    return plan_read_call_option(&all->wanted, line) ||
           plan_read_place_option(&all->wanted, line) ||
           args_choice(line, "bind", placement_bind_names, &all->bind);
}

static void work_as_process(const crew *all, team members)
{
    player self = {.rank = members.index};
    bench part = {&all->wanted, members, &self, 1};
    player_require_devices(&all->wanted, &part.members);
    if (!all->bare) {
        self.device = player_device(&all->wanted, self.rank);
        player_equip(&self, &all->wanted, NULL);
        player_connect(&self, &part.members);
    }
    all->work(&part, all->context);
    if (!all->bare)
        player_retire(&self);
}

static void enter_process(int rank, void *context)
{
    const venue *place = context;
    work_as_process(place->all, team_join(place->shared, rank, place->all->wanted.ranks));
}

static int run_processes(const crew *all)
{
    venue place = {.all = all, .shared = board_create(all->wanted.ranks)};
    return launch(&(job){.ranks = all->wanted.ranks,
                         .bind = all->bind,
                         .grace = SECOND,
                         .entry = enter_process,
                         .context = &place});
}

static void broadcast_by_roundel(void *bytes, size_t count, void *comm)
{
    must(rdl_broadcast(comm, bytes, bytes, count, RDL_UINT8, 0, NULL));
}

static void run_launched(crew *all)
{
    rdl_comm *comm = NULL;
    int rank = 0;
    int size = 0;
    if (all->wanted.ranks_as != AS_PROCESSES)
        refuse("--ranks-as %s cannot run under a launcher, whose ranks are processes",
               plan_ranks_as_names[all->wanted.ranks_as]);
    must(rdl_comm_create_from_env(NULL, NULL, &comm));
    must(rdl_comm_rank(comm, &rank));
    must(rdl_comm_size(comm, &size));
    if (all->wanted.ranks && all->wanted.ranks != size)
        refuse("-n is %d, but the launcher started %d ranks", all->wanted.ranks, size);
    all->wanted.ranks = size;
    plan_require_memory(&all->wanted);
    team members = team_join_launched(rank, size, broadcast_by_roundel, comm);
    must(rdl_comm_destroy(comm));
    work_as_process(all, members);
}

/* Returns every rank's player, with its device and communicator. */
static player *connect_all(const plan *wanted, team *alone)
{
    size_t ranks = (size_t)wanted->ranks;
    player *players = allocate(ranks, sizeof *players);
    rdl_device **devices = allocate(ranks, sizeof *devices);
    rdl_comm **comms = allocate(ranks, sizeof *comms);
    player_require_devices(wanted, alone);
    for (int rank = 0; rank < wanted->ranks; rank++)
        devices[rank] = player_device(wanted, rank);
    must(rdl_comm_create_all(wanted->ranks, devices[0] ? devices : NULL, NULL, comms));
    for (int rank = 0; rank < wanted->ranks; rank++)
        players[rank] = (player){.rank = rank, .comm = comms[rank], .device = devices[rank]};
    free(comms);
    free(devices);
    return players;
}

static void *enter_thread(void *argument)
{
    const rank_thread *thread = argument;
    const crew *all = thread->place->all;
    int rank = thread->self->rank;
    placement_bind(thread->place->shares, rank);
    player_equip(thread->self, &all->wanted, NULL);
    bench part = {&all->wanted, team_join(thread->place->shared, rank, all->wanted.ranks),
                  thread->self, 1};
    all->work(&part, all->context);
    player_retire(thread->self);
    return NULL;
}

static void run_threads(const crew *all, player *players)
{
    int ranks = all->wanted.ranks;
    venue place = {all, board_create(ranks), all->bind ? placement_plan(ranks) : NULL};
    rank_thread *threads = allocate((size_t)ranks, sizeof *threads);
    for (int rank = 0; rank < ranks; rank++) {
        threads[rank] = (rank_thread){.place = &place, .self = &players[rank]};
        int error = pthread_create(&threads[rank].id, NULL, enter_thread, &threads[rank]);
        if (error)
            fail("cannot start a thread for rank %d: %s", rank, strerror(error));
    }
    for (int rank = 0; rank < ranks; rank++)
        pthread_join(threads[rank].id, NULL);
    free(threads);
    free(place.shares);
}

static void run_group(const crew *all, player *players, team alone)
{
    const plan *wanted = &all->wanted;
    bench part = {wanted, alone, players, wanted->ranks};
    for (int rank = 0; rank < wanted->ranks; rank++)
        player_equip(&players[rank], wanted,
                     rank > 0 && wanted->streams == STREAMS_SHARED ? players : NULL);
    all->work(&part, all->context);
    /* Backwards, since rank 0 may have lent its stream. */
    for (int rank = wanted->ranks - 1; rank >= 0; rank--)
        player_retire(&players[rank]);
}

static void run_in_this_process(const crew *all)
{
    team alone = team_join(board_create(1), 0, 1);
    player *players = connect_all(&all->wanted, &alone);
    if (all->wanted.ranks_as == AS_THREADS)
        run_threads(all, players);
    else
        run_group(all, players, alone);
    free(players);
}

int crew_run(crew *all)
{
    plan *wanted = &all->wanted;
    if (environment_has("RANK") && environment_has("WORLD_SIZE")) {
        run_launched(all);
        return 0;
    }
    if (!wanted->ranks)
        wanted->ranks = DEFAULT_RANKS;
    if (wanted->device != ON_HOST && wanted->ranks > MOST_DEVICE_RANKS)
        refuse("-n is %d, but devices take at most %d ranks", wanted->ranks, MOST_DEVICE_RANKS);
    plan_require_memory(wanted);
    if (wanted->ranks_as == AS_PROCESSES)
        return run_processes(all);
    run_in_this_process(all);
    return 0;
}

/* Random calls on a job whose ranks are killed and replaced all the time. It checks every result,
 * times each recovery, and watches each process's memory and descriptors. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "common/args.h"
#include "common/clock.h"
#include "common/fail.h"

static const char *const help[] = {
    "usage: roundel run -n N --replace 1000000 roundel-soak [OPTION...]\n"
    "\n"
    "All ranks must be on one machine, whose clock they share.\n"
    "\n"
    "  --for TIME               how long to go on (30min)\n"
    "  --kill-every TIME        the time between kills; a replacement follows each (1s)\n"
    "  --reign N                every Nth victim is rank 0, which until then is spared (300)\n"
    "  --pairs                  every fifth kill is followed at once by another\n"
    "  --pause TIME             between calls (none)\n"
    "  --device host|cpu|cuda   (host)\n",
    NULL};

#define TRY(call)                                                                                  \
    do {                                                                                           \
        rdl_status tried = (call);                                                                 \
        if (tried != RDL_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

#define TIME_TO_AIM (10 * MILLISECOND)

enum {
    MOST_RANKS = 64,
    MOST_COUNT = 1 << 15, /* of a block */
    SETTLING_CHANGES = 10,
    LONGEST_RECOVERY_MS = 255,
    SPARE_DESCRIPTORS = 4,
    SPARE_KIB = 16 * 1024
};

/* Every field only rises, so the ranks' maximum is the latest word on each, whoever has died. */
typedef struct diary {
    int64_t began_at;
    int64_t round;
    int64_t over;
    int64_t kills;
    int64_t kill_at;
    int64_t recoveries;
    int64_t growths;
    int64_t wrong;
    int64_t more_descriptors;
    int64_t more_kib;
    int64_t longest_life; /* in changes of the communicator */
    int64_t recovered_within[LONGEST_RECOVERY_MS + 1];
} diary;

typedef struct soak {
    int64_t duration, kill_every, pause;
    int reign;
    bool pairs;
    rdl_device *device;
    rdl_stream stream;
    rdl_buffer *buffers[2];
    int32_t *host[2];
    rdl_comm *comm;
    int rank, size, full_size;
    diary diary;
    int64_t kills_aimed, kills_timed;
    int64_t changes, first_descriptors, first_kib;
} soak;

static void *place(const soak *s, int which)
{
    return s->device ? rdl_buffer_address(s->buffers[which]) : s->host[which];
}

static int previous_rank(const soak *s)
{
    return (s->rank > 0 ? s->rank : s->size) - 1;
}

/* Makes the call from host[0] to host[1], by way of the device if there is one. */
static rdl_status carry_out(soak *s, rdl_collective kind, size_t count, rdl_type type, int root)
{
    size_t in = 0;
    size_t out = 0;
    must(rdl_send_count(kind, count * rdl_type_size(type), s->size, &in));
    must(rdl_recv_count(kind, count * rdl_type_size(type), s->size, &out));
    if (s->device)
        must(rdl_stream_copy(s->device, place(s, 0), s->host[0], in, s->stream));
    const void *send = place(s, 0);
    void *recv = place(s, 1);
    rdl_status status = RDL_OK;
    if (kind == RDL_ALL_REDUCE)
        status = rdl_all_reduce(s->comm, send, recv, count, type,
                                type == RDL_INT64 ? RDL_MAX : RDL_SUM, s->stream);
    else if (kind == RDL_BROADCAST)
        status = rdl_broadcast(s->comm, send, recv, count, type, root, s->stream);
    else if (kind == RDL_ALL_GATHER)
        status = rdl_all_gather(s->comm, send, recv, count, type, s->stream);
    else if (kind == RDL_REDUCE_SCATTER)
        status = rdl_reduce_scatter(s->comm, send, recv, count, type, RDL_SUM, s->stream);
    else if (kind == RDL_ALL_TO_ALL)
        status = rdl_all_to_all(s->comm, send, recv, count, type, s->stream);
    else {
        must(rdl_group_start());
        (void)rdl_send(s->comm, send, count, type, s->rank + 1 < s->size ? s->rank + 1 : 0,
                       s->stream);
        (void)rdl_recv(s->comm, recv, count, type, previous_rank(s), s->stream);
        status = rdl_group_end();
    }
    if (!s->device)
        return status;
    must(rdl_stream_copy(s->device, s->host[1], recv, out, s->stream));
    must(rdl_stream_synchronize(s->device, s->stream));
    return status == RDL_OK ? rdl_comm_synchronize(s->comm) : status;
}

static int32_t given(const soak *s, int rank, size_t index)
{
    return (int32_t)((index + (size_t)s->diary.round) % 9973) * (rank + 1);
}

static int32_t expected(const soak *s, rdl_collective kind, size_t count, int root, size_t index)
{
    size_t own = (size_t)s->rank * count;
    int ranks_summed = s->size * (s->size + 1) / 2;
    switch (kind) {
    case RDL_ALL_REDUCE:
        return given(s, 0, index) * ranks_summed;
    case RDL_REDUCE_SCATTER:
        return given(s, 0, own + index) * ranks_summed;
    case RDL_BROADCAST:
        return given(s, root, index);
    case RDL_ALL_GATHER:
        return given(s, (int)(index / count), index % count);
    case RDL_ALL_TO_ALL:
        return given(s, (int)(index / count), own + index % count);
    default:
        return given(s, previous_rank(s), index);
    }
}

static rdl_status make_random_call(soak *s)
{
    static const rdl_collective kinds[] = {RDL_ALL_REDUCE,     RDL_BROADCAST,  RDL_ALL_GATHER,
                                           RDL_REDUCE_SCATTER, RDL_ALL_TO_ALL, RDL_SEND};
    uint64_t dice = hash_add(hash_add(1, (uint64_t)s->diary.round), 1);
    rdl_collective kind = kinds[dice % COUNT_OF(kinds)];
    size_t count = 1 + ((dice >> 32) % MOST_COUNT >> (dice >> 8) % 16);
    int root = (uint16_t)(dice >> 16) * s->size >> 16;
    size_t in = 0;
    size_t out = 0;
    must(rdl_send_count(kind, count, s->size, &in));
    must(rdl_recv_count(kind, count, s->size, &out));
    for (size_t i = 0; i < in; i++)
        s->host[0][i] = given(s, s->rank, i);
    TRY(carry_out(s, kind, count, RDL_INT32, root));
    for (size_t i = 0; i < out && !s->diary.wrong; i++)
        s->diary.wrong = s->host[1][i] != expected(s, kind, count, root, i);
    return RDL_OK;
}

static void raise_to(int64_t *most, int64_t value)
{
    *most = value > *most ? value : *most;
}

/* Ranks hold more or less with the job's size, so only a full job is measured. */
static void weigh_process(soak *s)
{
    int64_t descriptors = 0;
    char sizes[64] = "";
    DIR *folder = opendir("/proc/self/fd");
    FILE *file = fopen("/proc/self/statm", "re");
    if (!folder || !file || !fgets(sizes, sizeof sizes, file) || !strchr(sizes, ' '))
        fail("cannot read /proc/self");
    while (readdir(folder))
        descriptors++;
    int64_t kib = strtoll(strchr(sizes, ' '), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
    (void)fclose(file);
    (void)closedir(folder);
    if (s->changes <= SETTLING_CHANGES || s->first_kib == 0) {
        raise_to(&s->first_descriptors, descriptors);
        raise_to(&s->first_kib, kib);
    }
    raise_to(&s->diary.more_descriptors, descriptors - s->first_descriptors);
    raise_to(&s->diary.more_kib, kib - s->first_kib);
    raise_to(&s->diary.longest_life, s->changes);
}

static void move_to(soak *s, rdl_comm *next)
{
    if (s->comm)
        (void)rdl_comm_destroy(s->comm);
    s->comm = next;
    s->changes++;
    must(rdl_comm_rank(next, &s->rank));
    must(rdl_comm_size(next, &s->size));
    if (s->size == s->full_size)
        weigh_process(s);
}

/* The kernel does it, at a moment that has nothing to do with the calls. */
static void die_at(int64_t time)
{
    timer_t timer = NULL;
    struct sigevent how = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {time / SECOND, time % SECOND}};
    if (timer_create(CLOCK_MONOTONIC, &how, &timer) ||
        timer_settime(timer, TIMER_ABSTIME, &when, NULL))
        fail("cannot set a timer");
}

static void aim(const soak *s)
{
    const diary *d = &s->diary;
    uint64_t dice = hash_add(hash_add(2, (uint64_t)d->kills), 2);
    int victim = d->kills % s->reign == 0 ? 0 : 1 + (int)(dice % (uint64_t)(s->size - 1));
    if (s->rank == victim)
        die_at(d->kill_at);
    if (s->pairs && d->kills % 5 == 0 && s->rank == victim % (s->size - 1) + 1)
        die_at(d->kill_at + (int64_t)(dice >> 32) % (30 * MILLISECOND));
}

/* Rank 0 decides what comes next, and an all-reduce tells everyone. */
static rdl_status confer(soak *s)
{
    diary *d = &s->diary;
    diary own = *d;
    own.round++;
    if (s->rank == 0 && s->size == s->full_size) {
        own.began_at = d->began_at ? d->began_at : now();
        bool due = now() > (d->kill_at ? d->kill_at : own.began_at) + s->kill_every;
        own.over = due && now() - own.began_at > s->duration;
        own.kills += due && !own.over;
        own.kill_at = own.kills > d->kills ? now() + TIME_TO_AIM : d->kill_at;
    }
    memcpy(s->host[0], &own, sizeof own);
    TRY(carry_out(s, RDL_ALL_REDUCE, sizeof own / sizeof(int64_t), RDL_INT64, 0));
    bool is_new = d->round == 0;
    memcpy(d, s->host[1], sizeof *d);
    if (d->kills > s->kills_aimed && !is_new)
        aim(s);
    s->kills_aimed = d->kills;
    return RDL_OK;
}

static void note_recovery(soak *s)
{
    diary *d = &s->diary;
    int64_t taken = (now() - d->kill_at) / MILLISECOND;
    d->recoveries++;
    if (d->kills > s->kills_timed && taken >= 0)
        d->recovered_within[taken < LONGEST_RECOVERY_MS ? taken : LONGEST_RECOVERY_MS]++;
    s->kills_timed = d->kills;
}

static rdl_status work(soak *s, bool has_shrunk)
{
    for (;; has_shrunk = false) {
        TRY(confer(s));
        if (has_shrunk)
            note_recovery(s);
        if (s->diary.over || s->diary.wrong)
            return RDL_OK;
        TRY(make_random_call(s));
        rdl_comm *grown = NULL;
        if (s->size < s->full_size)
            TRY(rdl_comm_grow(s->comm, NULL, 0, MOST_RANKS, NULL, &grown));
        if (grown) {
            move_to(s, grown);
            s->diary.growths++;
        }
        if (s->pause)
            (void)usleep((useconds_t)(s->pause / MICROSECOND));
    }
}

static int milliseconds_at(const diary *d, double share)
{
    int64_t all = 0;
    for (int ms = 0; ms <= LONGEST_RECOVERY_MS; ms++)
        all += d->recovered_within[ms];
    int ms = 0;
    for (int64_t seen = d->recovered_within[0]; (double)seen < share * (double)all;)
        seen += d->recovered_within[++ms];
    return ms + 1;
}

static void report(const diary *d)
{
    printf("%jd s, %jd rounds, %jd kills, %jd shrinks, %jd growths, %s\n",
           (intmax_t)((now() - d->began_at) / SECOND), (intmax_t)d->round, (intmax_t)d->kills,
           (intmax_t)d->recoveries, (intmax_t)d->growths,
           d->wrong ? "a WRONG result" : "no wrong result");
    int worst = milliseconds_at(d, 1);
    printf(
        "from a kill to the end of the next all-reduce: median %d ms, 99%% %d ms, worst %s%d ms\n",
        milliseconds_at(d, 0.5), milliseconds_at(d, 0.99),
        worst > LONGEST_RECOVERY_MS ? "above " : "", worst - (worst > LONGEST_RECOVERY_MS));
    printf("the most that a process gained in up to %jd communicators: %jd descriptors, %jd KiB\n",
           (intmax_t)d->longest_life, (intmax_t)d->more_descriptors, (intmax_t)d->more_kib);
}

static void prepare(soak *s, char **argv)
{
    static const char *const devices[] = {"host", "cpu", "cuda", NULL};
    int device = 0;
    for (args line = {.next = argv + 1}; *line.next;) {
        args_answer_help(&line, help);
        if (args_flag(&line, "pairs"))
            s->pairs = true;
        else if (!args_duration(&line, "for", &s->duration) &&
                 !args_duration(&line, "kill-every", &s->kill_every) &&
                 !args_duration(&line, "pause", &s->pause) &&
                 !args_integer(&line, "reign", 1, INT32_MAX, &s->reign) &&
                 !args_choice(&line, "device", devices, &device))
            args_refuse_next(&line);
    }
    const char *ranks = getenv("WORLD_SIZE");
    s->full_size = ranks ? (int)strtol(ranks, NULL, 10) : 0;
    if (s->full_size < 3 || s->full_size > MOST_RANKS)
        refuse("it takes 3 to %d ranks under `roundel run`", MOST_RANKS);
    if (device) {
        must(rdl_device_get(device == 1 ? RDL_DEVICE_CPU : RDL_DEVICE_CUDA, 0, &s->device));
        must(rdl_stream_create(s->device, &s->stream));
    }
    size_t bytes = (size_t)s->full_size * MOST_COUNT * sizeof(int32_t);
    for (int i = 0; i < 2; i++) {
        s->host[i] = memset(allocate(bytes, 1), 1, bytes);
        if (device)
            must(rdl_buffer_create(s->device, bytes, &s->buffers[i]));
    }
}

int main(int argc, char **argv)
{
    static soak s = {.duration = 1800 * SECOND, .kill_every = SECOND, .reign = 300};
    (void)argc;
    program_name = "roundel-soak";
    prepare(&s, argv);
    rdl_comm *next = NULL;
    must(rdl_comm_create_from_env(s.device, NULL, &next));
    move_to(&s, next);
    rdl_status status = work(&s, false);
    while (status == RDL_PEER_LOST || status == RDL_REVOKED) {
        must(rdl_comm_shrink(s.comm, NULL, &next));
        move_to(&s, next);
        status = work(&s, true);
    }
    must(status);
    must(rdl_comm_destroy(s.comm));
    if (s.rank == 0)
        report(&s.diary);
    finish_output();
    return s.diary.wrong || s.diary.more_descriptors > SPARE_DESCRIPTORS ||
           s.diary.more_kib > SPARE_KIB;
}

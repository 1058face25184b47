#include "comm/recorder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "join/snapshot.h"

#define LONGEST_AWAIT (250 * MILLISECOND)
#define TIME_FOR_A_RECORD (10 * SECOND)

enum {
    RECORDS_IN_A_BURST = 4,
    RECORDS_KEPT = 32, /* of one host, in one folder */
    RECORD_BYTES = 8 << 20
};

/* The values of roster_page.recorded. */
enum {
    UNRECORDED,
    RECORDING,
    RECORDED
};

static bool deserves_record(const roster *r, const settings *resolved, char folder[PATH_MAX])
{
    uint32_t failed_by = atomic_load(&r->page->failed_by);
    rdl_status cause = failed_by ? r->page->members[failed_by - 1].failure : RDL_OK;
    return cause != RDL_OK && cause != RDL_ABORTED && cause != RDL_REVOKED &&
           snapshot_folder(resolved->trace_dir, folder, PATH_MAX);
}

/* One death fails all the communicators of a process, and the first record has told of them. */
static bool is_within_rate(void)
{
    static _Atomic int64_t paid_until;
    int64_t now = clock_now();
    for (int64_t paid = atomic_load(&paid_until);
         paid - now <= (RECORDS_IN_A_BURST - 1) * TIME_FOR_A_RECORD;)
        if (atomic_compare_exchange_weak(&paid_until, &paid,
                                         (paid > now ? paid : now) + TIME_FOR_A_RECORD))
            return true;
    return false;
}

typedef struct collection {
    archive record;
    const segment *failed;
} collection;

static rdl_status add_segment(const segment *s, archive *record)
{
    return snapshot_take(record, (const roster_page *)(const void *)s->shared, s->bytes,
                         (RECORD_BYTES - record->size) / 2);
}

static rdl_status add_other_segment(const segment *s, void *context)
{
    collection *c = context;
    return s == c->failed || c->record.size >= RECORD_BYTES ? RDL_OK : add_segment(s, &c->record);
}

/* Anyone may have taken the default's name in a folder that all users share. */
static rdl_status make_folder(const char *folder, bool named)
{
    struct stat facts;
    if (mkdir(folder, S_IRWXU) != 0 && errno != EEXIST)
        return error_from_errno("cannot make %s", folder);
    if (!named && (lstat(folder, &facts) || !S_ISDIR(facts.st_mode) || facts.st_uid != geteuid()))
        return error_set(RDL_SYSTEM_ERROR, "%s is not a folder of this user's", folder);
    return RDL_OK;
}

/* Names sort by their time. Drafts that a killed writer has left count too. */
static void remove_oldest(const char *folder, const char *prefix)
{
    struct dirent **names = NULL;
    int kept = 0;
    for (int i = scandir(folder, &names, NULL, alphasort) - 1; i >= 0; i--) {
        const char *name = names[i]->d_name;
        char path[PATH_MAX];
        if (strncmp(name, prefix, strlen(prefix)) == 0 && strstr(name, SNAPSHOT_SUFFIX) &&
            ++kept > RECORDS_KEPT && snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX)
            (void)unlink(path);
        free(names[i]);
    }
    free(names);
}

/* Such as node7@20260131T093000.123456Z-4711.calls. */
static rdl_status save(const archive *record, const roster *r, const char *folder, char *path)
{
    char prefix[sizeof r->ledger->about.host + 1];
    char second[24] = "";
    struct timespec now = {0, 0};
    struct tm parts;
    (void)snprintf(prefix, sizeof prefix, "%s@", r->ledger->about.host);
    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (gmtime_r(&now.tv_sec, &parts))
        (void)strftime(second, sizeof second, "%Y%m%dT%H%M%S", &parts);
    REQUIRE(snprintf(path, PATH_MAX, "%s/%s%s.%06ldZ-%d" SNAPSHOT_SUFFIX, folder, prefix, second,
                     now.tv_nsec / 1000, getpid()) < PATH_MAX,
            "the path is too long");
    TRY(archive_save(record, path));
    remove_oldest(folder, prefix);
    return RDL_OK;
}

static rdl_status collect_and_save(collection *c, const roster *r, const settings *resolved,
                                   const char *folder, char *path)
{
    TRY(add_segment(c->failed, &c->record));
    TRY(segment_each(add_other_segment, c));
    TRY(make_folder(folder, strcmp(folder, resolved->trace_dir) == 0));
    return save(&c->record, r, folder, path);
}

void recorder_write(const roster *r, const settings *resolved)
{
    char folder[PATH_MAX];
    char path[PATH_MAX];
    uint32_t unrecorded = UNRECORDED;
    if (!deserves_record(r, resolved, folder) ||
        !atomic_compare_exchange_strong(&r->page->recorded, &unrecorded, RECORDING))
        return;
    if (is_within_rate()) {
        collection c = {{.format = &snapshot_format}, r->segment};
        if (collect_and_save(&c, r, resolved, folder, path) == RDL_OK)
            log_line(resolved->log, LOG_WARN, r->rank,
                     "a communicator has failed; `roundel trace` explains its record, %s", path);
        else
            log_line(resolved->log, LOG_WARN, r->rank,
                     "a communicator has failed, and has no record (ROUNDEL_TRACE_DIR): %s",
                     rdl_last_error());
        free(c.record.bytes);
    }
    atomic_store(&r->page->recorded, RECORDED);
}

void recorder_await(const roster *r, const settings *resolved)
{
    char folder[PATH_MAX];
    if (!deserves_record(r, resolved, folder))
        return;
    int64_t deadline = clock_deadline(LONGEST_AWAIT);
    while (atomic_load(&r->page->recorded) != RECORDED && clock_now() < deadline)
        clock_sleep(100 * MICROSECOND);
}

/* Records of calls, and all that `roundel trace` makes of them. */
#include <stdlib.h>

#include "fuzz.h"
#include "trace/findings.h"
#include "trace/timeline.h"

enum {
    SIZE = 2
};

void fuzz_one(input in)
{
    archive record = {.format = &snapshot_format};
    job j = {.ranks = NULL};
    if (is_ok(archive_load(&record, scratch_write_archive(in, record.format))) &&
        is_ok(job_add(&j, &record))) {
        char *told = NULL;
        size_t length = 0;
        FILE *out = open_memstream(&told, &length);
        CHECK(out);
        job_merge(&j);
        tell_story(out, &j);
        timeline_write(out, &j);
        CHECK(fclose(out) == 0);
        for (size_t i = 0; i < length; i++)
            CHECK(told[i] == '\n' || (told[i] >= ' ' && told[i] <= '~'));
        free(told);
        fuzz_succeeded();
    }
    job_free(&j);
    free(record.bytes);
}

static rdl_status add_segment(const segment *s, void *record)
{
    return snapshot_take(record, (const void *)s->shared, s->bytes, SIZE_MAX);
}

/* One thread drives both ranks: calls that end, and then those of `last`, which do not. */
static void seed_job(rdl_status (*last)(rdl_comm *comm, int rank, float *values))
{
    static float values[SIZE][2];
    rdl_comm *comms[SIZE];
    rdl_request *request = NULL;
    archive record = {.format = &snapshot_format};
    CHECK(rdl_comm_create_all(SIZE, NULL, NULL, comms) == RDL_OK && rdl_group_start() == RDL_OK);
    for (int rank = 0; rank < SIZE; rank++)
        CHECK(!rdl_barrier(comms[rank], NULL) &&
              !(rank ? rdl_recv(comms[rank], values[rank], 1, RDL_FLOAT32, 0, NULL)
                     : rdl_send(comms[rank], values[rank], 1, RDL_FLOAT32, 1, NULL)));
    CHECK(rdl_group_end() == RDL_OK && rdl_group_start() == RDL_OK);
    for (int rank = 0; rank < SIZE; rank++)
        CHECK(last(comms[rank], rank, values[rank]) == RDL_OK);
    CHECK(rdl_group_submit(&request) == RDL_OK && rdl_comm_abort(comms[0]) == RDL_OK);
    CHECK(rdl_request_wait(request) != RDL_OK);
    CHECK(segment_each(add_segment, &record) == RDL_OK);
    for (int rank = 0; rank < SIZE; rank++)
        (void)rdl_comm_destroy(comms[rank]);
    const char *path = scratch_path();
    CHECK(archive_save(&record, path) == RDL_OK);
    seed_archive(path, record.format);
    free(record.bytes);
}

static rdl_status both_receive(rdl_comm *comm, int rank, float *values)
{
    return rdl_recv(comm, values, 1, RDL_FLOAT32, 1 - rank, NULL);
}

static rdl_status counts_differ(rdl_comm *comm, int rank, float *values)
{
    return rdl_all_reduce(comm, values, values, 1 + (size_t)rank, RDL_FLOAT32, RDL_SUM, NULL);
}

static rdl_status messages_differ(rdl_comm *comm, int rank, float *values)
{
    return rank ? rdl_recv(comm, values, 2, RDL_FLOAT32, 0, NULL)
                : rdl_send(comm, values, 1, RDL_FLOAT32, 1, NULL);
}

static rdl_status one_is_missing(rdl_comm *comm, int rank, float *values)
{
    return rank ? RDL_OK : counts_differ(comm, rank, values);
}

void fuzz_seeds(void)
{
    CHECK(setenv("ROUNDEL_TRACE_DIR", "off", 1) == 0 && setenv("ROUNDEL_LOG", "off", 1) == 0);
    seed_job(both_receive);
    seed_job(counts_differ);
    seed_job(messages_differ);
    seed_job(one_is_missing);
}

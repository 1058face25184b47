#include "join/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse.h"
#include "join/address.h"
#include "join/launcher_kinds.h"

#define LOOPBACK "127.0.0.1"
#define SET_RENDEZVOUS "set ROUNDEL_RENDEZVOUS to the name or address of rank 0's host"

enum {
    TORCH_PORT = 29500,
    /* Below the range from which Linux numbers outgoing connections. */
    FIRST_PORT = 20000,
    PORT_COUNT = 12000
};

static rdl_status read_number(const char *name, int least, int most, int *number)
{
    const char *text = launcher_variable(name);
    int64_t value = 0;
    REQUIRE(text, "%s is not set; start the ranks with `roundel run`, torchrun, mpirun or srun",
            name);
    REQUIRE(parse_integer(text, least, most, &value),
            "%s is \"%.100s\", but must be a whole number from %d to %d", name, text, least, most);
    *number = (int)value;
    return RDL_OK;
}

static rdl_status read_endpoint(const char *name, const char *text, launch *out)
{
    REQUIRE(parse_endpoint(text, out->host, sizeof out->host, &out->port),
            "%s is \"%.100s\", but must be HOST or HOST:PORT", name, text);
    return RDL_OK;
}

rdl_status launcher_read_rendezvous(const char *rendezvous, launch *out)
{
    return *rendezvous
               ? read_endpoint("the setting `rendezvous` (ROUNDEL_RENDEZVOUS)", rendezvous, out)
               : RDL_OK;
}

/* The port alone tells jobs apart: each host may spell MASTER_ADDR its own way, and torchrun counts
 * restarts on each host by itself. */
static rdl_status read_master(const char *rendezvous, launch *out)
{
    const char *host = launcher_variable("MASTER_ADDR");
    int port = TORCH_PORT;
    if (!*rendezvous || launcher_variable("MASTER_PORT"))
        TRY(read_number("MASTER_PORT", 1, UINT16_MAX, &port));
    out->port = (uint16_t)port;
    if (!*rendezvous && host)
        TRY(read_endpoint("MASTER_ADDR", host, out));
    TRY(launcher_read_rendezvous(rendezvous, out));
    out->job = hash_add(0, out->port);
    return RDL_OK;
}

static rdl_status read_meeting_place(const launcher_kind *kind, const char *rendezvous, launch *out)
{
    if (!kind->describe)
        return read_master(rendezvous, out);
    kind->describe(out);
    out->port = (uint16_t)(FIRST_PORT + out->job % PORT_COUNT);
    return launcher_read_rendezvous(rendezvous, out);
}

static rdl_status read_spread(const launcher_kind *kind, launch *out)
{
    int count = 0;
    if (launcher_variable(kind->local_size)) {
        TRY(read_number(kind->local_size, 1, out->size, &count));
        out->one_host = count == out->size;
    } else if (launcher_variable(kind->host_count)) {
        TRY(read_number(kind->host_count, 1, INT_MAX, &count));
        out->one_host = count == 1;
    } else {
        out->one_host = !*out->host || address_names_loopback(out->host);
    }
    return RDL_OK;
}

static rdl_status read_rank(const launcher_kind *kind, int *rank, int *size)
{
    TRY(read_number(kind->size, 1, INT_MAX, size));
    return read_number(kind->rank, 0, *size - 1, rank);
}

rdl_status launcher_read_rank(int *rank, int *size)
{
    const launcher_kind *kind = launcher_kind_find();
    *rank = 0;
    *size = 1;
    return kind ? read_rank(kind, rank, size) : RDL_OK;
}

/* Asks no name server. */
static rdl_status read_job(const launcher_kind *kind, const char *rendezvous, launch *out)
{
    *out = (launch){.size = 1, .one_host = true, .port = TORCH_PORT};
    if (!kind)
        return RDL_OK;
    TRY(read_rank(kind, &out->rank, &out->size));
    if (out->size == 1)
        return RDL_OK;
    TRY(read_meeting_place(kind, rendezvous, out));
    return read_spread(kind, out);
}

/* Only rank 0 can tell that the usual place is wrong. */
static rdl_status check_usual_host(const launcher_kind *kind, const launch *job)
{
    address found[ADDRESS_MOST_A_NAME];
    int count = 0;
    if (address_resolve(job->host, found, &count) != RDL_OK)
        return error_set(RDL_INVALID_USAGE, "%s; " SET_RENDEZVOUS, rdl_last_error());
    for (int i = 0; i < count; i++)
        if (job->rank != 0 || address_is_own(&found[i]))
            return RDL_OK;
    return error_set(RDL_INVALID_USAGE,
                     "%s makes the other ranks look for rank 0 on %.200s, but it runs on another "
                     "host; " SET_RENDEZVOUS,
                     kind->name, job->host);
}

rdl_status launcher_read(const settings *resolved, launch *out)
{
    const launcher_kind *kind = launcher_kind_find();
    TRY(read_job(kind, resolved->rendezvous, out));
    const char *given = kind ? launcher_variable(kind->secret) : NULL;
    (void)snprintf(out->secret, sizeof out->secret, "%s",
                   *resolved->token || !given ? resolved->token : given);
    if (!kind || out->one_host) {
        if (!*out->host || (!*resolved->rendezvous && !address_names_loopback(out->host)))
            (void)snprintf(out->host, sizeof out->host, LOOPBACK);
        return RDL_OK;
    }
    REQUIRE(*out->host, "the job has several hosts, and %s; " SET_RENDEZVOUS,
            kind->describe ? "its launcher does not say where rank 0 is"
                           : "MASTER_ADDR is not set");
    return kind->describe && !*resolved->rendezvous ? check_usual_host(kind, out) : RDL_OK;
}

rdl_status launcher_read_place(const settings *resolved, bool newcomer, launch *out)
{
    const launcher_kind *kind = launcher_kind_find();
    TRY(launcher_read(resolved, out));
    if (kind && out->size > 1 && (!newcomer || kind->describe))
        return RDL_OK;
    REQUIRE(*resolved->rendezvous || launcher_variable("MASTER_PORT"),
            "the job has no address for newcomers: give a unique id, or set ROUNDEL_RENDEZVOUS to "
            "its HOST:PORT");
    return read_master(resolved->rendezvous, out);
}

/* A lone task of srun or mpirun is often one of many, such as a node of a Ray cluster. */
bool launcher_says_one_host(void)
{
    const launcher_kind *kind = launcher_kind_find();
    const char *rendezvous = launcher_variable("ROUNDEL_RENDEZVOUS");
    launch job;
    return kind && read_job(kind, rendezvous ? rendezvous : "", &job) == RDL_OK && job.one_host &&
           (job.size > 1 || !kind->describe);
}

#include "join/invitation.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse.h"
#include "join/launcher.h"
#include "join/net/network.h"

#define LOOPBACK "127.0.0.1"
#define FOR_NEWCOMERS UINT64_MAX /* in a name, where the launcher counts communicators */

enum {
    ID_VERSION = 1,
    /* Below the ports that the kernel hands out by itself. */
    FIRST_PORT = 20000,
    PORTS = 12000
};

static const char id_magic[7] = {'r', 'o', 'u', 'n', 'd', 'e', 'l'};

typedef struct id_contents {
    char magic[sizeof id_magic];
    uint8_t version;
    uint64_t name[2];
    unsigned char secret[32];
    address host; /* every interface, if the id is for one host */
} id_contents;

_Static_assert(sizeof(id_contents) <= sizeof(rdl_unique_id), "the id holds its contents");

uint64_t invitation_key(const invitation *job)
{
    return hash_add(job->name[0], job->name[1]);
}

rdl_status invitation_random(void *bytes, size_t count)
{
    return getentropy(bytes, count) == 0 ? RDL_OK : error_from_errno("cannot get random bytes");
}

rdl_status invitation_make_id(const address *host, rdl_unique_id *id)
{
    id_contents contents;
    TRY(invitation_random(&contents, sizeof contents));
    memcpy(contents.magic, id_magic, sizeof id_magic);
    contents.version = ID_VERSION;
    contents.host = host ? *host : (address){.port = 0};
    contents.host.port = (uint16_t)(FIRST_PORT + contents.name[1] % PORTS);
    memset(id, 0, sizeof *id);
    memcpy(id, &contents, sizeof contents);
    return RDL_OK;
}

rdl_status rdl_unique_id_create(const rdl_config *config, rdl_unique_id *id)
{
    REQUIRE(id, "rdl_unique_id_create: `id` is NULL");
    settings resolved;
    address host;
    TRY(settings_resolve(config, &resolved));
    if (resolved.transport == TRANSPORT_SHM || network_absence() ||
        (!*resolved.interface && launcher_says_one_host()))
        return invitation_make_id(NULL, id);
    TRY(address_choose(resolved.interface, &host));
    return invitation_make_id(&host, id);
}

static bool needs_network(const settings *resolved, bool one_host)
{
    return resolved->transport >= TRANSPORT_TCP ||
           (resolved->transport == TRANSPORT_AUTO && !one_host);
}

/* `host` has the port, and is every interface if the ranks were to share a host. */
static rdl_status locate(invitation *job, address host, const settings *resolved, bool one_host)
{
    bool has_host = !address_is_any(&host);
    job->networked = needs_network(resolved, one_host || !has_host);
    job->exact = true;
    job->port = host.port;
    job->hosts[0] = host;
    job->host_count = 1;
    return job->networked && !has_host ? address_resolve(LOOPBACK, job->hosts, &job->host_count)
                                       : RDL_OK;
}

rdl_status invitation_derive(const invitation *parent, uint64_t salt, address host,
                             const settings *resolved, bool one_host, invitation *out)
{
    *out = (invitation){.name = {hash_add(parent->name[0], salt), hash_add(parent->name[1], salt)}};
    memcpy(out->secret, parent->secret, sizeof out->secret);
    host.port = (uint16_t)(FIRST_PORT + invitation_key(out) % PORTS);
    return locate(out, host, resolved, one_host);
}

rdl_status invitation_from_id(const rdl_unique_id *id, const settings *resolved, bool one_host,
                              invitation *out)
{
    id_contents contents;
    REQUIRE(id, "the unique id is NULL");
    memcpy(&contents, id, sizeof contents);
    REQUIRE(memcmp(contents.magic, id_magic, sizeof id_magic) == 0,
            "the unique id was not made by Roundel, or was damaged on its way");
    REQUIRE(contents.version == ID_VERSION,
            "the unique id has version %d, and this Roundel reads version %d", contents.version,
            ID_VERSION);
    *out = (invitation){.name = {contents.name[0], contents.name[1]}};
    memcpy(out->secret, contents.secret, sizeof contents.secret);
    return locate(out, contents.host, resolved, one_host);
}

/* A host often knows its own name by a loopback address, which says nothing of where the other
 * ranks are. Only a name that means loopback everywhere keeps rank 0 to that. */
static rdl_status find_rank_0(const launch *job, invitation *out)
{
    TRY(address_resolve(job->host, out->hosts, &out->host_count));
    char numeric[ADDRESS_TEXT_BYTES];
    address_format(&out->hosts[0], numeric);
    out->exact = address_is_loopback(&out->hosts[0]) &&
                 (parse_is_name(job->host, "localhost") || strstr(job->host, numeric));
    out->port = job->port;
    return RDL_OK;
}

rdl_status invitation_from_launcher(const settings *resolved, invitation *out, int *rank, int *size)
{
    static _Atomic uint64_t communicators_made;
    launch job;
    TRY(launcher_read(resolved, &job));
    *out = (invitation){0};
    *rank = job.rank;
    *size = job.size;
    if (job.size == 1)
        return invitation_random(out->name, sizeof out->name);
    if (!job.one_host && resolved->transport == TRANSPORT_SHM)
        return error_set(RDL_INVALID_USAGE,
                         "the job spans hosts, but the setting transport is shm");
    out->networked = needs_network(resolved, job.one_host);
    if (out->networked)
        TRY(find_rank_0(&job, out));
    out->name[0] = job.job;
    out->name[1] = atomic_fetch_add(&communicators_made, 1);
    memcpy(out->secret, job.secret, strlen(job.secret));
    return RDL_OK;
}

static void add_host(invitation *job, const address *host)
{
    for (int i = 0; i < job->host_count; i++)
        if (memcmp(job->hosts[i].ip, host->ip, sizeof host->ip) == 0)
            return;
    job->host_count -= job->host_count == ADDRESS_MOST_A_NAME;
    job->hosts[job->host_count++] = *host;
}

static rdl_status place_of_id(const rdl_unique_id *id, const settings *resolved, bool newcomer,
                              invitation *out)
{
    launch other = {.port = 0};
    TRY(invitation_from_id(id, resolved, false, out));
    if (address_is_any(&out->hosts[0]))
        return address_resolve(LOOPBACK, out->hosts, &out->host_count);
    if (!newcomer || !*resolved->rendezvous)
        return RDL_OK;
    TRY(launcher_read_rendezvous(resolved->rendezvous, &other));
    return address_resolve(other.host, out->hosts, &out->host_count);
}

/* The port alone names the job, so that a newcomer needs no launcher. The first host may have gone,
 * and its name with it. */
static rdl_status place_of_launcher(const settings *resolved, bool newcomer, invitation *out)
{
    launch job;
    TRY(launcher_read_place(resolved, newcomer, &job));
    *out = (invitation){.name = {job.port}, .port = job.port};
    memcpy(out->secret, job.secret, strlen(job.secret));
    if (find_rank_0(&job, out) != RDL_OK)
        out->host_count = 0;
    return RDL_OK;
}

rdl_status invitation_for_newcomers(const rdl_unique_id *id, const settings *resolved,
                                    bool newcomer, invitation *out)
{
    TRY(id ? place_of_id(id, resolved, newcomer, out) : place_of_launcher(resolved, newcomer, out));
    out->name[1] = FOR_NEWCOMERS;
    if (!newcomer || (out->exact && address_is_loopback(&out->hosts[0])))
        return RDL_OK;
    address own;
    TRY(address_choose(resolved->interface, &own));
    add_host(out, &own);
    return RDL_OK;
}

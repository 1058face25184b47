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

rdl_status rdl_unique_id_create_for(const rdl_config *config, rdl_unique_id *id)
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

rdl_status rdl_unique_id_create(rdl_unique_id *id)
{
    return rdl_unique_id_create_for(NULL, id);
}

static bool needs_network(const settings *resolved, bool one_host)
{
    return resolved->transport >= TRANSPORT_TCP ||
           (resolved->transport == TRANSPORT_AUTO && !one_host);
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
    bool has_host = !address_is_any(&contents.host);
    out->networked = needs_network(resolved, one_host || !has_host);
    out->exact = true;
    out->port = contents.host.port;
    out->hosts[out->host_count++] = contents.host;
    if (out->networked && !has_host)
        return address_resolve("127.0.0.1", out->hosts, &out->host_count);
    return RDL_OK;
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

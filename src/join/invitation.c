#include "join/invitation.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "join/launcher.h"

enum {
    ID_VERSION = 1
};

static const char id_magic[7] = {'r', 'o', 'u', 'n', 'd', 'e', 'l'};

typedef struct id_contents {
    char magic[sizeof id_magic];
    uint8_t version;
    uint64_t name[2];
    unsigned char secret[32];
} id_contents;

_Static_assert(sizeof(id_contents) <= sizeof(rdl_unique_id), "the id holds its contents");

static rdl_status draw_random(void *bytes, size_t count)
{
    return getentropy(bytes, count) == 0 ? RDL_OK : error_from_errno("cannot get random bytes");
}

rdl_status rdl_unique_id_create(rdl_unique_id *id)
{
    REQUIRE(id, "rdl_unique_id_create: `id` is NULL");
    id_contents contents;
    TRY(draw_random(&contents, sizeof contents));
    memcpy(contents.magic, id_magic, sizeof id_magic);
    contents.version = ID_VERSION;
    memset(id, 0, sizeof *id);
    memcpy(id, &contents, sizeof contents);
    return RDL_OK;
}

rdl_status invitation_from_id(const rdl_unique_id *id, invitation *out)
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
        return draw_random(out->name, sizeof out->name);
    if (!job.one_host)
        return error_set(RDL_UNSUPPORTED,
                         "all ranks must be on one host: this build has no network transport");
    out->name[0] = hash_add(job.job, geteuid());
    out->name[1] = atomic_fetch_add(&communicators_made, 1);
    memcpy(out->secret, job.secret, strlen(job.secret));
    return RDL_OK;
}

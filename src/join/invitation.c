#include "join/invitation.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse.h"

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

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && !parse_is_blank(value) ? value : NULL;
}

static rdl_status read_number(const char *name, int least, int most, int *number)
{
    const char *text = variable(name);
    int64_t value = 0;
    REQUIRE(text, "%s is not set; start the ranks with `roundel run` or torchrun", name);
    REQUIRE(parse_integer(text, least, most, &value),
            "%s is \"%.100s\", but must be a whole number from %d to %d", name, text, least, most);
    *number = (int)value;
    return RDL_OK;
}

rdl_status invitation_from_launcher(const settings *resolved, invitation *out, int *rank, int *size)
{
    static _Atomic uint64_t communicators_made;
    *out = (invitation){0};
    *rank = 0;
    *size = 1;
    if (variable("RANK") || variable("WORLD_SIZE")) {
        TRY(read_number("WORLD_SIZE", 1, INT_MAX, size));
        TRY(read_number("RANK", 0, *size - 1, rank));
    }
    if (*size == 1)
        return draw_random(out->name, sizeof out->name);

    int port = 0;
    int local_size = *size;
    TRY(read_number("MASTER_PORT", 1, UINT16_MAX, &port));
    if (variable("LOCAL_WORLD_SIZE"))
        TRY(read_number("LOCAL_WORLD_SIZE", 1, *size, &local_size));
    if (local_size != *size)
        return error_set(RDL_UNSUPPORTED,
                         "WORLD_SIZE is %d and LOCAL_WORLD_SIZE is %d, but all ranks must be on "
                         "one host: this build has no network transport",
                         *size, local_size);
    /* On one host the port alone tells jobs apart, however MASTER_ADDR is spelled. */
    out->name[0] = hash_add(hash_add(0, (uint64_t)port), geteuid());
    out->name[1] = atomic_fetch_add(&communicators_made, 1);
    memcpy(out->secret, resolved->token, strlen(resolved->token));
    return RDL_OK;
}

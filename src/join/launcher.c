#include "join/launcher.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse.h"
#include "join/address.h"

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

static rdl_status read_endpoint(const char *name, const char *text, launch *out)
{
    REQUIRE(parse_endpoint(text, out->host, sizeof out->host, &out->port),
            "%s is \"%.100s\", but must be HOST or HOST:PORT", name, text);
    return RDL_OK;
}

static rdl_status read_launch(const char *rendezvous, launch *out)
{
    *out = (launch){.size = 1, .one_host = true, .host = "127.0.0.1", .port = 29500};
    if (!variable("RANK") && !variable("WORLD_SIZE"))
        return RDL_OK;
    TRY(read_number("WORLD_SIZE", 1, INT_MAX, &out->size));
    TRY(read_number("RANK", 0, out->size - 1, &out->rank));
    if (out->size == 1)
        return RDL_OK;
    int number = 0;
    if (!*rendezvous || variable("MASTER_PORT")) {
        TRY(read_number("MASTER_PORT", 1, UINT16_MAX, &number));
        out->port = (uint16_t)number;
    }
    if (*rendezvous)
        TRY(read_endpoint("ROUNDEL_RENDEZVOUS", rendezvous, out));
    else if (variable("MASTER_ADDR"))
        TRY(read_endpoint("MASTER_ADDR", variable("MASTER_ADDR"), out));
    out->one_host = address_names_loopback(out->host);
    if (variable("LOCAL_WORLD_SIZE")) {
        TRY(read_number("LOCAL_WORLD_SIZE", 1, out->size, &number));
        out->one_host = number == out->size;
    }
    if (out->one_host && !*rendezvous && !address_names_loopback(out->host))
        (void)snprintf(out->host, sizeof out->host, "127.0.0.1");
    out->job = hash_add(0, out->port);
    return RDL_OK;
}

rdl_status launcher_read(const settings *resolved, launch *out)
{
    TRY(read_launch(resolved->rendezvous, out));
    (void)snprintf(out->secret, sizeof out->secret, "%s", resolved->token);
    return RDL_OK;
}

bool launcher_says_one_host(void)
{
    const char *rendezvous = variable("ROUNDEL_RENDEZVOUS");
    launch job;
    return variable("WORLD_SIZE") && read_launch(rendezvous ? rendezvous : "", &job) == RDL_OK &&
           job.one_host;
}

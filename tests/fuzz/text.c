/* What people and launchers write: values, settings, addresses, choices of interface, the variables
 * of each launcher, and unique ids. The first byte picks one. No name server is asked. */
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "fuzz.h"
#include "join/address_choice.h"
#include "join/invitation.h"
#include "join/launcher.h"
#include "wrap.h"

enum {
    MOST_VARIABLES = 16
};

/* Names that start with a digit are unknown, and all others are this host. */
STAND_IN(int, getaddrinfo, const char *name, const char *service, const struct addrinfo *hints,
         struct addrinfo **answers)
{
    static struct sockaddr_in6 here = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    static struct addrinfo answer = {.ai_addr = (struct sockaddr *)&here};
    (void)service;
    (void)hints;
    *answers = &answer;
    return *name >= '0' && *name <= '9' ? EAI_NONAME : 0;
}

STAND_IN(void, freeaddrinfo, struct addrinfo *answers)
{
    (void)answers;
}

/* What was read, once printed, must read as the same. */
static bool read_value(const char *text)
{
    char again[ADDRESS_TEXT_BYTES];
    int64_t number = 0;
    int64_t same = 0;
    uint64_t bytes = 0;
    address at;
    address at_again;
    bool is_number = parse_integer(text, INT64_MIN, INT64_MAX, &number);
    (void)snprintf(again, sizeof again, "%jd", (intmax_t)number);
    CHECK(parse_integer(again, INT64_MIN, INT64_MAX, &same) && same == number);
    bool is_size = parse_size(text, &bytes);
    CHECK(!is_size || !is_number || number >= 1 << 30 || bytes == (uint64_t)number);
    bool is_time = parse_duration(text, &number);
    CHECK(!is_time || number >= 0);
    bool is_address = address_parse(text, &at);
    address_format(&at, again);
    CHECK(!is_address || (address_parse(again, &at_again) && !memcmp(at.ip, at_again.ip, 16)));
    bool is_endpoint = parse_endpoint(text, again, sizeof again, &(uint16_t){0});
    CHECK(!is_endpoint || *again);
    return parse_switch(text, &(bool){false}) | is_number | is_size | is_time | is_endpoint;
}

static bool read_interface(const char *text)
{
    address_offer offers[] = {{.name = "lo"},
                              {.name = "eth0", .default_route = true},
                              {.name = "ib0"},
                              {.name = "docker0"}};
    static const char *const numbers[] = {"127.0.0.1", "10.1.2.3", "fd00::7", "fe80::1"};
    address chosen;
    for (size_t i = 0; i < 4; i++)
        CHECK(address_parse(numbers[i], &offers[i].at));
    return is_ok(address_choose_among(offers, 4, text, &chosen));
}

static bool read_settings(input in)
{
    rdl_config *config = NULL;
    CHECK(rdl_config_create(&config) == RDL_OK);
    while (in.size > 0) {
        char *key = take_text(&in);
        char *value = strchr(key, '=');
        const char *kept = NULL;
        if (value)
            *value++ = '\0';
        if (is_ok(rdl_config_set(config, key, value)) && value)
            CHECK(rdl_config_get(config, key, &kept) == RDL_OK && strcmp(kept, value) == 0);
        free(key);
    }
    bool valid = is_ok(rdl_config_validate(config));
    rdl_config_destroy(config);
    return valid;
}

static bool read_environment(input in)
{
    char *variables[MOST_VARIABLES + 1] = {NULL};
    char **usual = environ;
    settings resolved;
    invitation job;
    int rank = 0;
    int size = 0;
    for (int i = 0; i < MOST_VARIABLES && in.size > 0; i++)
        variables[i] = take_text(&in);
    environ = variables;
    (void)launcher_says_one_host();
    bool valid = is_ok(settings_resolve(NULL, &resolved)) &&
                 is_ok(invitation_from_launcher(&resolved, &job, &rank, &size));
    CHECK(!valid || (rank >= 0 && rank < size && (!job.networked || job.host_count > 0)));
    if (valid)
        (void)is_ok(invitation_for_newcomers(NULL, &resolved, false, &job));
    environ = usual;
    for (int i = 0; i < MOST_VARIABLES; i++)
        free(variables[i]);
    return valid;
}

static bool read_id(input in)
{
    settings resolved = quiet_settings();
    rdl_unique_id id = {{0}};
    invitation job;
    resolved.transport = take_byte(&in) % (TRANSPORT_FABRIC + 1);
    memcpy(&id, in.bytes, in.size < sizeof id ? in.size : sizeof id);
    bool valid = is_ok(invitation_from_id(&id, &resolved, false, &job));
    CHECK(!valid || job.host_count == 1);
    return valid;
}

static bool read_any(unsigned kind, input in)
{
    if (kind == 's' || kind == 'e')
        return kind == 's' ? read_settings(in) : read_environment(in);
    if (kind == 'u')
        return read_id(in);
    char *text = take_text(&in);
    bool valid = kind == 'i' ? read_interface(text) : read_value(text);
    free(text);
    return valid;
}

void fuzz_one(input in)
{
    unsigned kind = take_byte(&in);
    if (read_any(kind, in))
        fuzz_succeeded();
}

#define AND NEXT_MESSAGE

void fuzz_seeds(void)
{
    static const char *const texts[] = {
        "v1.5 MiB",
        "v30min",
        "v-12",
        "vtcp://[fd00::7]:29500",
        "v10.0.0.7",
        "i^docker,lo",
        "i=ib0;10.1.0.0/16 fd00::/64",
        "stimeout=90s" AND "Log=INFO" AND "slot=64K" AND "tls=on" AND "nccl_x=1" AND "slot",
        "eRANK=1" AND "WORLD_SIZE=4" AND "LOCAL_WORLD_SIZE=2" AND "MASTER_ADDR=node7" AND
        "MASTER_PORT=29500" AND "ROUNDEL_TOKEN=x",
        "eOMPI_COMM_WORLD_SIZE=4" AND "OMPI_COMM_WORLD_RANK=1" AND
        "OMPI_MCA_orte_hnp_uri=7.0;tcp6://[fd00::1]:4711" AND "PMIX_NAMESPACE=prterun-a-7@1",
        "eMPI_LOCALNRANKS=1" AND "PMI_RANK=0" AND "PMI_SIZE=2" AND "ROUNDEL_RENDEZVOUS=a:9",
        "eSLURM_STEP_NUM_TASKS=4" AND "SLURM_STEP_ID=0" AND "SLURM_PROCID=0" AND
        "SLURM_STEP_NUM_NODES=2" AND "SLURM_STEP_NODELIST=r[1-2]n[3-4],b"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        seed_text(texts[i]);
        seed_end(true);
    }
    rdl_unique_id id;
    CHECK(invitation_make_id(NULL, &id) == RDL_OK);
    seed_byte('u');
    seed_byte(TRANSPORT_TCP);
    seed_add(&id, sizeof id);
    seed_end(true);
}

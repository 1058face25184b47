/* roundel-simulate: what one collective would cost on a cluster that we do not have. */
#include <stdio.h>
#include <stdlib.h>

#include "base/parse.h"
#include "common/args.h"
#include "common/fail.h"
#include "reduce/reduce.h"
#include "simulation.h"

enum {
    MOST_RANKS = 1 << 17,
    LEAST_SLOT = 1024,
    DEFAULT_SLOT = 2 * 1024 * 1024,
    DEFAULT_LATENCY_NS = 10000
};

static const uint64_t most_bytes = UINT64_C(1) << 36;
static const int64_t most_latency = INT64_C(1000000000);

static const char *const help[] = {
    "usage: roundel-simulate [OPTION...]\n"
    "\n"
    "Runs the library's own algorithm for one call on a model of a cluster, and prints its\n"
    "simulated time and traffic. docs/scaling.md gives the model's assumptions.\n"
    "\n"
    "  -n N               the number of ranks, up to 131072 (1024)\n"
    "  --per-host N       the ranks on each host (8)\n"
    "  --interleaved      deals ranks to hosts round-robin, not in blocks\n"
    "  --collective NAME  any whose blocks have one length (all_reduce)\n"
    "  --bytes SIZE       of the vector, or of each block if it has blocks (8)\n"
    "  --type NAME        of the elements (float32)\n"
    "  --algorithm NAME   as the setting (auto)\n"
    "  --slot SIZE        the longest message (2MiB)\n"
    "  --latency TIME     between hosts, one way (10us)\n",
    NULL};

typedef struct request {
    int ranks;
    int per_host;
    bool interleaved;
    int collective;
    int type;
    int algorithm;
    uint64_t bytes;
    uint64_t slot;
    int64_t latency;
} request;

static bool read_size(args *line, const char *name, uint64_t least, uint64_t *bytes)
{
    const char *text = NULL;
    if (!args_quantity(line, name, &text))
        return false;
    if (!parse_size(text, bytes) || *bytes < least || *bytes > most_bytes)
        refuse("--%s is \"%s\", which is not a size from %ju bytes to 64 GiB", name, text,
               (uintmax_t)least);
    return true;
}

static bool read_option(args *line, request *r)
{
    const char *collectives[RDL_BARRIER + 2] = {0};
    const char *types[REDUCE_TYPE_COUNT + 1] = {0};
    for (int kind = 0; kind <= RDL_BARRIER; kind++)
        collectives[kind] = call_kinds[kind].name;
    for (int type = 0; type < REDUCE_TYPE_COUNT; type++)
        types[type] = reduce_types[type].name;
    if (args_flag(line, "interleaved"))
        return r->interleaved = true;
    return args_integer(line, "n", 1, MOST_RANKS, &r->ranks) ||
           args_integer(line, "per-host", 1, MOST_RANKS, &r->per_host) ||
           args_choice(line, "collective", collectives, &r->collective) ||
           args_choice(line, "type", types, &r->type) ||
           args_choice(line, "algorithm", settings_algorithm_names, &r->algorithm) ||
           read_size(line, "bytes", 1, &r->bytes) ||
           read_size(line, "slot", LEAST_SLOT, &r->slot) ||
           args_duration(line, "latency", &r->latency);
}

static void report(const request *r)
{
    int hosts = (r->ranks - 1) / r->per_host + 1;
    int *host_of = allocate((size_t)r->ranks, sizeof *host_of);
    for (int rank = 0; rank < r->ranks; rank++)
        host_of[rank] = r->interleaved ? rank % hosts : rank / r->per_host;
    algorithm_context job = {.forced = (algorithm_choice)r->algorithm,
                             .size = r->ranks,
                             .hosts = hosts,
                             .host_of = host_of,
                             .slot = r->slot,
                             .latency = r->latency};
    size_t size = reduce_types[r->type].size;
    call c = {.kind = (rdl_collective)r->collective, .type = (rdl_type)r->type};
    c.count = c.kind == RDL_BARRIER ? 0 : (r->bytes + size - 1) / size;
    forecast f = simulate(&job, &c);
    printf("simulated: %s of %zu B, %d ranks on %d hosts, by %s: %.1f us; "
           "a rank sends up to %zu B, and a host %zu B\n",
           call_kinds[c.kind].name, c.count * size, r->ranks, hosts,
           settings_algorithm_names[f.choice], (double)f.nanoseconds / 1e3, f.rank_bytes,
           f.host_bytes);
    free(host_of);
}

int main(int argc, char **argv)
{
    (void)argc;
    program_name = "roundel-simulate";
    request r = {.ranks = 1024,
                 .per_host = 8,
                 .collective = RDL_ALL_REDUCE,
                 .type = RDL_FLOAT32,
                 .bytes = 8,
                 .slot = DEFAULT_SLOT,
                 .latency = DEFAULT_LATENCY_NS};
    for (args line = {.next = argv + 1}; *line.next;) {
        args_answer_help(&line, help);
        if (!read_option(&line, &r))
            args_refuse_next(&line);
    }
    if (r.collective == RDL_ALL_GATHER_V || r.collective == RDL_ALL_TO_ALL_V)
        refuse("%s has blocks of different lengths", call_kinds[r.collective].name);
    if (r.latency > most_latency)
        refuse("--latency is above 1 s");
    report(&r);
    finish_output();
    return 0;
}

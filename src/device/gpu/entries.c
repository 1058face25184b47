/* Choosing an entry and a grid for each launch. The entries are the team's, the exchange's and
 * the peers', in that order. */
#include "base/error.h"
#include "device/gpu/common.h"

typedef struct entry {
    const char *name;
    int capacity;
    team_work work;
    bool one_shot;
} entry;

#define TEAM_ROW(name, work, capacity, blocks) {#name, capacity, work, false},
#define PEER_ROW(entry_name, run, most, shoots)                                                    \
    {.name = #entry_name, .capacity = most, .one_shot = shoots},
#define EXCHANGE_ROW(entry_name, most) {.name = #entry_name, .capacity = most},

static const entry team_entries[] = {EACH_TEAM_ENTRY(TEAM_ROW)};
static const entry exchange_entries[] = {EACH_EXCHANGE_ENTRY(EXCHANGE_ROW)};
static const entry peer_entries[] = {EACH_PEER_ENTRY(PEER_ROW)};

enum {
    FIRST_PEER_ENTRY = TEAM_ENTRIES + EXCHANGE_ENTRIES,
    PACKETS_A_THREAD = 4
};

void gpu_name_entries(gpu_entry entries[GPU_ENTRIES])
{
    for (int i = 0; i < TEAM_ENTRIES; i++)
        entries[i] = (gpu_entry){.name = team_entries[i].name, .threads = TEAM_THREADS};
    for (int i = 0; i < EXCHANGE_ENTRIES; i++)
        entries[TEAM_ENTRIES + i] =
            (gpu_entry){.name = exchange_entries[i].name, .threads = EXCHANGE_THREADS};
    for (int i = 0; i < PEER_ENTRIES; i++)
        entries[FIRST_PEER_ENTRY + i] =
            (gpu_entry){.name = peer_entries[i].name, .threads = TEAM_THREADS};
}

/* Blocks that run for long drift apart, and memory serves their scattered accesses more slowly. So
 * a long launch has several waves of blocks, each just long enough to hide its start. */
static uint64_t best_blocks(const team_args *args, const gpu_entry *kernel)
{
    uint64_t in_waves = team_useful_blocks(args) / PACKETS_A_THREAD;
    return !args->seated && in_waves > kernel->resident_blocks ? in_waves : kernel->resident_blocks;
}

static uint32_t team_blocks(const team_args *args, const gpu_entry *kernel)
{
    uint64_t useful = team_useful_blocks(args);
    uint64_t limit = args->max_blocks ? args->max_blocks : best_blocks(args, kernel);
    if (limit > TEAM_MAX_BLOCKS)
        limit = TEAM_MAX_BLOCKS;
    return (uint32_t)(useful < limit ? useful : limit);
}

rdl_status gpu_choose_team(const gpu_entry *entries, const team_args *args, gpu_launch *launch)
{
    for (int i = 0; i < PEER_ENTRIES && team_awaits_peers(args); i++) {
        if (peer_entries[i].one_shot == (args->role == TEAM_ONE_SHOT) &&
            args->ranks <= peer_entries[i].capacity) {
            *launch = (gpu_launch){&entries[FIRST_PEER_ENTRY + i], 1};
            return RDL_OK;
        }
    }
    for (int i = 0; i < TEAM_ENTRIES && !team_awaits_peers(args); i++) {
        if (team_entries[i].work == args->work && args->ranks <= team_entries[i].capacity) {
            *launch = (gpu_launch){&entries[i], team_blocks(args, &entries[i])};
            return RDL_OK;
        }
    }
    return error_set(RDL_INTERNAL_ERROR, "no kernel does work %d for %d ranks", args->work,
                     args->ranks);
}

rdl_status gpu_choose_exchange(const gpu_entry *entries, const exchange_args *args,
                               gpu_launch *launch)
{
    /* Even without messages, one lane must report the exchange complete. */
    uint32_t lanes = args->lanes ? args->lanes : 1;
    for (int i = 0; i < EXCHANGE_ENTRIES; i++) {
        if (args->message_count <= exchange_entries[i].capacity) {
            *launch = (gpu_launch){&entries[TEAM_ENTRIES + i], lanes};
            return RDL_OK;
        }
    }
    return error_set(RDL_INTERNAL_ERROR, "no kernel exchanges %d messages", args->message_count);
}

static bool is_pinned(rdl_device *device, uint64_t pointer, uint64_t *address)
{
    device_pointer where;
    device->ops->locate(device, (const void *)pointer, &where);
    *address = where.address;
    return where.kind == DEVICE_MEMORY_PINNED;
}

bool gpu_copy_pinned(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                     rdl_stream stream, rdl_status *status)
{
    team_operands ends = {0};
    if (!is_pinned(device, to, &ends.output) || !is_pinned(device, from, &ends.input))
        return false;
    team_args broadcast = {.length = bytes,
                           .work = TEAM_COPY,
                           .from = TEAM_ROOT,
                           .to = TEAM_ALL,
                           .ranks = 1,
                           .members = {{.operands = ends}}};
    *status = device->ops->launch_team(device, &broadcast, stream);
    return true;
}

#include "launch/placement.h"

#include <errno.h>
#include <string.h>

#ifdef HAVE_HWLOC
#include <hwloc.h>
#endif

#include "common/fail.h"

const char *const placement_bind_names[] = {"none", "auto", NULL};

#ifdef HAVE_HWLOC
const bool placement_uses_hwloc = true;

static int list_by_topology(const cpu_set_t *allowed, hardware_thread *threads)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return 0;
    int count = 0;
    bool loaded = hwloc_topology_load(topology) == 0;
    hwloc_obj_t last_core = NULL;
    hwloc_obj_t unit = NULL;
    while (loaded && (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit))) {
        if (!CPU_ISSET(unit->os_index, allowed))
            continue;
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, unit);
        hardware_thread last = count ? threads[count - 1] : (hardware_thread){.core = -1};
        bool same_core = core && core == last_core;
        threads[count++] = (hardware_thread){(int)unit->os_index, last.core + !same_core,
                                             same_core ? last.sibling + 1 : 0};
        last_core = core;
    }
    hwloc_topology_destroy(topology);
    return count;
}
#else
const bool placement_uses_hwloc = false;

static int list_by_topology(const cpu_set_t *allowed, hardware_thread *threads)
{
    (void)allowed;
    (void)threads;
    return 0;
}
#endif

static int list_by_number(const cpu_set_t *allowed, hardware_thread *threads)
{
    int count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed)) {
            threads[count] = (hardware_thread){.cpu = cpu, .core = count};
            count++;
        }
    }
    return count;
}

static void deal_cores(const hardware_thread *threads, int count, int ranks, cpu_set_t *shares)
{
    int cores_each = (threads[count - 1].core + 1) / ranks;
    for (int i = 0; i < count && threads[i].core / cores_each < ranks; i++)
        CPU_SET(threads[i].cpu, &shares[threads[i].core / cores_each]);
}

/* Every core's first thread is taken before any second one. */
static void deal_threads(const hardware_thread *threads, int count, int ranks, cpu_set_t *shares)
{
    int each = count / ranks;
    cpu_set_t taken;
    CPU_ZERO(&taken);
    for (int sibling = 0, wanted = each * ranks; wanted > 0; sibling++) {
        for (int i = 0; i < count && wanted > 0; i++) {
            if (threads[i].sibling == sibling) {
                CPU_SET(threads[i].cpu, &taken);
                wanted--;
            }
        }
    }
    for (int i = 0, dealt = 0; i < count; i++) {
        if (CPU_ISSET(threads[i].cpu, &taken)) {
            CPU_SET(threads[i].cpu, &shares[dealt / each]);
            dealt++;
        }
    }
}

cpu_set_t *placement_deal(const hardware_thread *threads, int count, int ranks)
{
    if (count < ranks)
        return NULL;
    cpu_set_t *shares = allocate((size_t)ranks, sizeof *shares);
    if (threads[count - 1].core + 1 >= ranks)
        deal_cores(threads, count, ranks, shares);
    else
        deal_threads(threads, count, ranks, shares);
    return shares;
}

cpu_set_t *placement_plan(int ranks)
{
    cpu_set_t allowed;
    hardware_thread threads[CPU_SETSIZE] = {0};
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < ranks)
        return NULL;
    int count = list_by_topology(&allowed, threads);
    if (count != CPU_COUNT(&allowed))
        count = list_by_number(&allowed, threads);
    return placement_deal(threads, count, ranks);
}

void placement_bind(const cpu_set_t *shares, int rank)
{
    if (shares && sched_setaffinity(0, sizeof *shares, &shares[rank]) != 0)
        complain("rank %d runs unbound: %s", rank, strerror(errno));
}

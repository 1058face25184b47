#include "measure/sweep.h"

#include "measure/floors.h"
#include "measure/report.h"

static void measure(bench *part, cell chosen, const contender *peer, floors *bounds, report *out)
{
    contender contenders[2 + FLOOR_COUNT] = {roundel_contender};
    timing results[2 + FLOOR_COUNT];
    int count = 1;
    shape call = plan_shape(part->wanted, chosen);
    if (peer)
        contenders[count++] = *peer;
    if (peer && peer->broadcasts_in_place && call.operation == RDL_BROADCAST)
        call.in_place = true;
    count += floors_of_call(bounds, &call, contenders + count);
    timing_measure(part, &call, contenders, count, results);
    if (out)
        report_row(out, &call, results);
    else if (part->members.index == 0)
        report_cell(part, chosen, contenders, results, count);
}

/* Small sizes round to the same count, and a barrier has none. */
static bool repeats_the_last(const plan *wanted, const cell *c)
{
    return !wanted->cells_listed && c > wanted->cells && c[-1].operation == c->operation &&
           plan_shape(wanted, c[-1]).count == plan_shape(wanted, *c).count;
}

void sweep(bench *part, const contender *peer)
{
    const plan *wanted = part->wanted;
    bool tabulates = part->members.index == 0 && !wanted->cells_listed;
    floors *bounds = floors_create(part);
    double empty_span_ns = timing_empty_span_ns(part);
    report out = tabulates ? report_begin(part, peer, empty_span_ns) : (report){0};
    for (const cell *c = wanted->cells; c < wanted->cells + wanted->cell_count; c++)
        if (plan_includes(wanted, c->operation) && !repeats_the_last(wanted, c))
            measure(part, *c, peer, bounds, tabulates ? &out : NULL);
    if (tabulates)
        report_end(&out);
    team_barrier(&part->members);
    floors_destroy(bounds);
}

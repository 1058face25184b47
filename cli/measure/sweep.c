#include "measure/sweep.h"

#include "measure/report.h"

static void sweep_sizes(bench *part, rdl_collective operation, const contender *peer, report *out)
{
    contender contenders[MOST_CONTENDERS] = {roundel_contender, peer ? *peer : (contender){0}};
    size_t last_count = SIZE_MAX;
    for (int i = 0; i < part->wanted->size_count; i++) {
        shape call = plan_shape(part->wanted, operation, part->wanted->sizes[i]);
        /* Small sizes round to the same count, and a barrier has none. */
        if (call.count == last_count)
            continue;
        last_count = call.count;
        if (peer && peer->broadcasts_in_place && operation == RDL_BROADCAST)
            call.in_place = true;
        timing results[MOST_CONTENDERS];
        timing_measure(part, &call, contenders, peer ? 2 : 1, results);
        if (out)
            report_row(out, &call, results);
    }
}

void sweep(bench *part, const contender *peer)
{
    bool reports = part->members.index == 0;
    double empty_span_ns = timing_empty_span_ns(part);
    report out = reports ? report_begin(part, peer, empty_span_ns) : (report){0};
    for (int operation = 0; operation < OPERATION_COUNT; operation++)
        if (plan_includes(part->wanted, (rdl_collective)operation))
            sweep_sizes(part, (rdl_collective)operation, peer, reports ? &out : NULL);
    if (reports)
        report_end(&out);
    team_barrier(&part->members);
}

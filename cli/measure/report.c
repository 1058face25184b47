#include "measure/report.h"

#include <math.h>
#include <stdio.h>

#include "common/fail.h"

enum {
    JSON_VERSION = 1
};

static record *describe_as_json(const bench *part, const char *format, const char *device_name)
{
    const plan *wanted = part->wanted;
    bool has_streams = wanted->device != ON_HOST;
    int streams = wanted->ranks_as == AS_GROUP ? wanted->streams : STREAMS_SEPARATE;
    record *document = document_create(format, JSON_VERSION);
    record_text(document, "roundel", rdl_version());
    record_integer(document, "ranks", wanted->ranks);
    record_text(document, "ranks_as", plan_ranks_as_names[wanted->ranks_as]);
    record_integer(document, "cpus", part->members.cpus);
    record_text(document, "device", plan_device_names[wanted->device]);
    record_text(document, "device_name", has_streams ? device_name : NULL);
    record_integer(document, "devices", has_streams ? wanted->device_count : 0);
    record_text(document, "streams", has_streams ? plan_streams_names[streams] : NULL);
    record_text(document, "memory", plan_memory_names[wanted->memory]);
    record_text(document, "between", plan_between_names[wanted->between]);
    return document;
}

static void describe_as_text(const bench *part, const char *device_name)
{
    const plan *wanted = part->wanted;
    printf("# Roundel %s: %d %s as %s%s on %d %s", rdl_version(), wanted->ranks,
           wanted->ranks == 1 ? "rank" : "ranks", wanted->ranks_as == AS_GROUP ? "a " : "",
           plan_ranks_as_names[wanted->ranks_as], part->members.cpus,
           part->members.cpus == 1 ? "CPU" : "CPUs");
    if (wanted->device != ON_HOST)
        printf(" and %d x %s (%s)", wanted->device_count, device_name,
               plan_device_names[wanted->device]);
    if (wanted->device != ON_HOST && wanted->ranks_as == AS_GROUP)
        printf(", %s streams", plan_streams_names[wanted->streams]);
    if (wanted->between != BETWEEN_NONE)
        printf(", a %s after each call", plan_between_names[wanted->between]);
    printf(", %s memory%s\n", plan_memory_names[wanted->memory],
           wanted->in_place ? ", in place" : "");
}

record *report_describe(const bench *part, const char *format)
{
    rdl_device_info device = {.struct_size = sizeof device};
    if (part->players[0].device)
        must(rdl_device_get_info(part->players[0].device, &device));
    if (part->wanted->json)
        return describe_as_json(part, format, device.name);
    describe_as_text(part, device.name);
    return NULL;
}

static bool shows_renewal(const report *out)
{
    return out->part->wanted->memory == MEMORY_FRESH;
}

static void print_heading(const report *out, double empty_span_ns)
{
    if (out->peer)
        printf("# peer: %s\n", out->peer->name);
    if (shows_renewal(out))
        puts("# Each call gets new buffers and a synchronize. alloc_us is apart from time_us.");
    else if (out->part->wanted->device == ON_HOST)
        printf("# Each call gets new inputs and is checked. Timing itself adds %.0f ns.\n",
               empty_span_ns);
    else
        puts("# Calls are queued in batches. Each batch gets new inputs and is checked.");
    printf("# %-12s %10s %10s %11s %7s %10s %11s", "operation", "bytes", "count", "type", "op",
           "algorithm", "time_us");
    printf(" %11s %11s", out->peer ? "peer_us" : "algbw_GB/s", out->peer ? "ratio" : "busbw_GB/s");
    puts(shows_renewal(out) ? "    alloc_us" : "");
    (void)fflush(stdout);
}

report report_begin(const bench *part, const contender *peer, double empty_span_ns)
{
    report out = {.part = part, .peer = peer, .least_ratio = INFINITY};
    out.document = report_describe(part, "roundel-bench");
    record_number(out.document, "empty_span_ns", empty_span_ns);
    if (peer)
        record_text(out.document, "peer", peer->name);
    if (!out.document)
        print_heading(&out, empty_span_ns);
    return out;
}

typedef struct row {
    const char *op; /* NULL unless the call reduces */
    const char *algorithm;
    double time_us, algbw, busbw;
    double peer_us, ratio;
    double alloc_us;
} row;

static void print_row(const report *out, const shape *call, const row *r)
{
    printf("%-14s %10zu %10zu %11s %7s %10s %11.3f", operation_name(call->operation),
           shape_bytes(call), call->count, rdl_type_name(call->type), r->op ? r->op : "-",
           r->algorithm, r->time_us);
    printf(" %11.3f %11.3f", out->peer ? r->peer_us : r->algbw, out->peer ? r->ratio : r->busbw);
    if (shows_renewal(out))
        printf(" %11.3f", r->alloc_us);
    putchar('\n');
    finish_output();
}

static void record_row(const report *out, const shape *call, const row *r, int64_t calls)
{
    record *fields = document_add_result(out->document);
    record_text(fields, "operation", operation_name(call->operation));
    record_integer(fields, "bytes", (int64_t)shape_bytes(call));
    record_integer(fields, "count", (int64_t)call->count);
    record_text(fields, "type", rdl_type_name(call->type));
    record_text(fields, "op", r->op);
    record_truth(fields, "in_place", call->in_place);
    record_text(fields, "algorithm", r->algorithm);
    record_integer(fields, "calls", calls);
    record_number(fields, "time_us", r->time_us);
    record_number(fields, "algbw_gb_s", r->algbw);
    record_number(fields, "busbw_gb_s", r->busbw);
    if (shows_renewal(out))
        record_number(fields, "alloc_us", r->alloc_us);
    if (out->peer) {
        record_number(fields, "peer_us", r->peer_us);
        record_number(fields, "ratio", r->ratio);
    }
}

static const char *algorithm_of(const bench *part, const shape *call)
{
    const char *name = NULL;
    must(
        rdl_comm_algorithm(part->players[0].comm, call->operation, call->count, call->type, &name));
    return name;
}

void report_cell(const bench *part, cell chosen, const contender *contenders, const timing *results,
                 int count)
{
    shape call = plan_shape(part->wanted, chosen);
    printf("cell\t%s:%s:%zu\t%s", operation_name(chosen.operation), rdl_type_name(chosen.type),
           chosen.bytes, algorithm_of(part, &call));
    for (int i = 0; i < count; i++)
        printf("\t%s\t%.6g", contenders[i].name, results[i].call_ns / 1000);
    putchar('\n');
    finish_output();
}

void report_row(report *out, const shape *call, const timing *results)
{
    row r = {.op = operation_reduces(call->operation) ? rdl_op_name(call->op) : NULL,
             .time_us = results[0].call_ns / 1000,
             .algbw = (double)shape_bytes(call) / results[0].call_ns,
             .alloc_us = results[0].renewal_ns / 1000};
    r.busbw = r.algbw * shape_bus_factor(call);
    r.algorithm = algorithm_of(out->part, call);
    if (out->peer) {
        r.peer_us = results[1].call_ns / 1000;
        r.ratio = r.peer_us / r.time_us;
        out->log_ratio_sum += log(r.ratio);
        out->least_ratio = fmin(out->least_ratio, r.ratio);
    }
    out->rows++;
    if (out->document)
        record_row(out, call, &r, results[0].calls);
    else
        print_row(out, call, &r);
}

void report_end(report *out)
{
    if (out->peer) {
        double mean = exp(out->log_ratio_sum / out->rows);
        record_number(out->document, "ratio_geometric_mean", mean);
        record_number(out->document, "ratio_minimum", out->least_ratio);
        if (!out->document)
            printf("# peer's time over Roundel's: geometric mean %.2f, minimum %.2f\n", mean,
                   out->least_ratio);
    }
    document_print(out->document);
    finish_output();
}

#include "recorder.h"

#include <stdlib.h>
#include <string.h>

#include "device/device.h"

enum {
    MOST_NODES = 1024,
    MOST_SIGNALS = 2 * MOST_RANKS,
    MOST_HOLDS = 2
};

typedef struct node {
    enum {
        COPY,
        SIGNAL,
        TEAM,
        EXCHANGE,
        RECORD,
        WAIT
    } kind;
    uint64_t to, from;
    size_t count;
    device_signal signals[MOST_SIGNALS];
    device_event *event;
    void *args;
} node;

struct recording {
    uint64_t id;
    struct hold {
        void (*release)(void *);
        void *held;
    } holds[MOST_HOLDS];
    int hold_count;
    int count;
    node nodes[MOST_NODES];
};

static rdl_device *real;
static recording *open_recording;

static rdl_status add(node n)
{
    CHECK(open_recording->count < MOST_NODES);
    open_recording->nodes[open_recording->count++] = n;
    return RDL_OK;
}

static rdl_status stream_state(rdl_device *device, rdl_stream stream, device_stream_state *state)
{
    rdl_status status = real->ops->stream_state(device, stream, state);
    state->capture = open_recording ? open_recording->id : 0;
    return status;
}

static rdl_status copy(rdl_device *device, uint64_t to, uint64_t from, size_t bytes,
                       rdl_stream stream)
{
    return open_recording ? add((node){COPY, to, from, .count = bytes})
                          : real->ops->copy(device, to, from, bytes, stream);
}

static rdl_status send_signals(rdl_device *device, const device_signal *signals, int count,
                               rdl_stream stream)
{
    if (!open_recording)
        return real->ops->signal(device, signals, count, stream);
    node n = {SIGNAL, .count = (size_t)count};
    CHECK_AT_MOST(count, MOST_SIGNALS);
    memcpy(n.signals, signals, n.count * sizeof *signals);
    return add(n);
}

static rdl_status add_launch(node n, const void *args, size_t bytes)
{
    n.args = malloc(bytes);
    CHECK(n.args);
    memcpy(n.args, args, bytes);
    return add(n);
}

static rdl_status launch_team(rdl_device *device, const team_args *args, rdl_stream stream)
{
    return open_recording ? add_launch((node){.kind = TEAM}, args, sizeof *args)
                          : real->ops->launch_team(device, args, stream);
}

static rdl_status launch_exchange(rdl_device *device, const exchange_args *args, rdl_stream stream)
{
    return open_recording ? add_launch((node){.kind = EXCHANGE}, args, sizeof *args)
                          : real->ops->launch_exchange(device, args, stream);
}

/* Within a capture, an ordinary event only orders nodes, and these are in one line. */
static rdl_status event_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    return open_recording ? RDL_OK : real->ops->event_record(device, event, stream);
}

static rdl_status graph_record(rdl_device *device, device_event *event, rdl_stream stream)
{
    (void)device, (void)stream;
    return add((node){RECORD, .event = event});
}

static rdl_status graph_wait(rdl_device *device, device_event *event, rdl_stream stream)
{
    (void)device, (void)stream;
    return add((node){WAIT, .event = event});
}

static rdl_status graph_hold(rdl_device *device, void (*release)(void *), void *held,
                             rdl_stream stream)
{
    (void)device, (void)stream;
    CHECK(open_recording->hold_count < MOST_HOLDS);
    open_recording->holds[open_recording->hold_count++] = (struct hold){release, held};
    return RDL_OK;
}

static void locate_as_pageable(rdl_device *device, const void *pointer, device_pointer *where)
{
    (void)device;
    *where = (device_pointer){DEVICE_MEMORY_PAGEABLE, .address = (uintptr_t)pointer};
}

static rdl_device *recorder_device(rdl_device *cpu, bool pageable)
{
    static device_ops ops;
    static rdl_device device;
    real = cpu;
    ops = *cpu->ops;
    ops.stream_state = stream_state;
    ops.copy = copy;
    ops.signal = send_signals;
    ops.launch_team = launch_team;
    ops.launch_exchange = launch_exchange;
    ops.event_record = event_record;
    ops.graph_record = graph_record;
    ops.graph_wait = graph_wait;
    ops.graph_hold = graph_hold;
    if (pageable)
        ops.locate = locate_as_pageable;
    device = *cpu;
    device.ops = &ops;
    return &device;
}

void recorder_join(rank *me, const char *settings, bool pageable)
{
    rank view = *me;
    view.device = recorder_device(me->device, pageable);
    CHECK_OK(join_as(&view, me->size, me->index, settings));
    me->comm = view.comm;
}

void recorder_begin(void)
{
    static uint64_t captures;
    open_recording = calloc(1, sizeof *open_recording);
    CHECK(open_recording);
    open_recording->id = ++captures;
}

recording *recorder_end(void)
{
    recording *r = open_recording;
    open_recording = NULL;
    return r;
}

void recording_replay(const recording *r, rdl_stream stream)
{
    for (const node *n = r->nodes; n < r->nodes + r->count; n++) {
        if (n->kind == COPY)
            CHECK_OK(real->ops->copy(real, n->to, n->from, n->count, stream));
        else if (n->kind == SIGNAL)
            CHECK_OK(real->ops->signal(real, n->signals, (int)n->count, stream));
        else if (n->kind == TEAM)
            CHECK_OK(real->ops->launch_team(real, n->args, stream));
        else if (n->kind == EXCHANGE)
            CHECK_OK(real->ops->launch_exchange(real, n->args, stream));
        else if (n->kind == RECORD)
            CHECK_OK(real->ops->event_record(real, n->event, stream));
        else
            CHECK_OK(real->ops->event_wait(real, n->event, stream));
    }
}

void recording_destroy(recording *r)
{
    for (int i = 0; i < r->hold_count; i++)
        r->holds[i].release(r->holds[i].held);
    for (int i = 0; i < r->count; i++)
        free(r->nodes[i].args);
    free(r);
}

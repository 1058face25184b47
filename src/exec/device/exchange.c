/* Messages between processes: the host's side of device/kernels/exchange.h.
 *
 * The two ends agree on a message in their pair's log, without waiting for each other. Whichever
 * comes first decides: it offers its buffer if the message is large and the buffer can be exported,
 * and else both stage. The second checks the count and the type, and does as the first said.
 *
 * Messages go to the kernel in waves, which take them from all queues in turn. */
#include <string.h>

#include "exec/device/state.h"
#include "join/journal.h"

enum {
    /* Passes beyond those that the messages need, for rings that were meant for a later wave. */
    SPARE_PASSES = 2,
    MOST_PASSES = 300
};

static bool shares_device_memory(const device_executor *x, int peer)
{
    return !(x->relayed & (rank_bit(x->rank) | rank_bit(peer)));
}

/* A rank's slots are divided evenly among its senders. */
static uint32_t piece_bytes(const device_executor *x)
{
    size_t slots = x->relayed ? x->layout.relay_slot_bytes : x->layout.slot_bytes;
    return (uint32_t)(slots / ((size_t)(x->size - 1) * EXCHANGE_LANES * EXCHANGE_SLOTS) / 16 * 16);
}

static uint64_t channel_bytes(const device_executor *x)
{
    return (uint64_t)piece_bytes(x) * EXCHANGE_LANES * EXCHANGE_SLOTS;
}

static rdl_status find_slots(device_executor *x, const message *m, uint64_t *slots)
{
    int sender = m->sending ? x->rank : m->peer;
    int receiver = m->sending ? m->peer : x->rank;
    if (shares_device_memory(x, m->peer)) {
        *slots = x->workspace;
        if (m->sending)
            TRY(imports_open_workspace(x, receiver, slots));
        *slots += WORKSPACE_SLOTS_OFFSET;
    } else {
        *slots = relay_address(x, receiver) + x->layout.relay_staging_bytes;
    }
    *slots += (uint64_t)(sender - (sender > receiver)) * channel_bytes(x);
    return RDL_OK;
}

static log_end own_end(device_executor *x, const message *m, bool may_offer)
{
    bool offers = may_offer && !m->routable && m->bytes > channel_bytes(x) &&
                  shares_device_memory(x, m->peer);
    return (log_end){
        .signature = m->signature,
        .count = m->count,
        .offset = m->where.address - m->where.base,
        .type = m->type,
        .export = offers ? exports_find(x, &m->where, m->bytes) : m->export,
        .routed = m->routable,
    };
}

static void add_to_wave(message_state *s, exchange_message m, uint32_t piece)
{
    exchange_args *wave = &s->wave;
    if (wave->message_count == 0) {
        memset(s->latest, EXCHANGE_NO_PREDECESSOR, sizeof s->latest);
        wave->lanes = 0;
        memset(s->wakes, 0, sizeof s->wakes);
    }
    m.predecessor = s->latest[m.peer][m.sending];
    s->latest[m.peer][m.sending] = wave->message_count;
    wave->messages[wave->message_count++] = m;
    uint32_t lanes = exchange_lanes(m.bytes, piece);
    wave->lanes = lanes > wave->lanes ? (uint8_t)lanes : wave->lanes;
    uint32_t moves =
        m.role == EXCHANGE_STAGE ? exchange_move_count(&m, piece, 0) : m.role != EXCHANGE_TAKE;
    s->wakes[m.peer][m.sending] += moves < MOST_PASSES ? (int)moves : MOST_PASSES;
}

static exchange_role role_of(log_end first, bool is_first)
{
    if (first.routed)
        return EXCHANGE_TAKE;
    return first.export < 0 ? EXCHANGE_STAGE : is_first ? EXCHANGE_OFFER : EXCHANGE_FETCH;
}

static rdl_status take_role(device_executor *x, const message *m, log_end first, bool is_first)
{
    if (!is_first)
        TRY(messages_match(x, m, first.signature, (rdl_type)first.type, first.count));
    if (first.routed && m->routable) {
        routes_add(x, m);
        return RDL_OK;
    }
    exchange_message own = {.local = m->where.address,
                            .bytes = m->bytes,
                            .peer = (uint8_t)m->peer,
                            .sending = m->sending,
                            .role = (uint8_t)role_of(first, is_first)};
    if (own.role == EXCHANGE_STAGE) {
        TRY(find_slots(x, m, &own.remote));
    } else if (own.role != EXCHANGE_OFFER) {
        TRY(imports_open(x, m->peer, first.export, &own.remote));
        own.remote += first.offset;
    }
    if (own.role == EXCHANGE_TAKE)
        x->routes.takes_from |= rank_bit(m->peer);
    add_to_wave(&x->messages, own, piece_bytes(x));
    return RDL_OK;
}

/* `*agreed` stays false while the peer is a whole log behind. The claim releases the first end's
 * half, and `posted` the end of the second's reading. */
static rdl_status agree(device_executor *x, const message *m, bool *agreed)
{
    channel_log *log =
        &x->logs[m->sending ? x->rank * x->size + m->peer : m->peer * x->size + x->rank];
    uint64_t number = atomic_load(&log->posted[m->sending]);
    bool gone = roster_state(x->base.roster, m->peer) != MEMBER_PRESENT;
    uint64_t theirs = atomic_load(&log->posted[!m->sending]); /* final, if the peer is gone */
    if (gone && number >= theirs)
        return journal_fail_lost(x->base.roster, m->peer);
    if (number >= theirs + LOG_DEPTH)
        return RDL_OK;
    log_entry *entry = &log->entries[number % LOG_DEPTH];
    uint64_t claimed = atomic_load(&entry->claimed);
    entry->ends[m->sending] = own_end(x, m, claimed <= number);
    bool is_first =
        claimed <= number && atomic_compare_exchange_strong(&entry->claimed, &claimed, number + 1);
    log_end first = entry->ends[is_first == m->sending];
    atomic_store(&log->posted[m->sending], number + 1);
    *agreed = true;
    return take_role(x, m, first, is_first);
}

/* `*ready` says that the wave is full, or that no message is left. */
static rdl_status fill_wave(device_executor *x, bool *ready)
{
    message_state *s = &x->messages;
    int queues = 2 * x->size;
    for (int empty = 0; empty < queues && s->wave.message_count < EXCHANGE_MAX_MESSAGES;) {
        int peer = s->next_queue / 2;
        message **queue = &s->queues[peer][s->next_queue % 2];
        empty++;
        if (*queue && !(x->in_process & rank_bit(peer))) {
            bool agreed = false;
            TRY(agree(x, *queue, &agreed));
            if (!agreed)
                return RDL_OK;
            *queue = (*queue)->next;
            empty = 0;
        }
        s->next_queue = (s->next_queue + 1) % queues;
    }
    *ready = true;
    return RDL_OK;
}

static void describe_wave(device_executor *x)
{
    exchange_args *wave = &x->messages.wave;
    wave->desks = x->control_address + x->layout.desks;
    wave->sheets = x->control_address + x->layout.sheets;
    wave->progress = x->workspace + offsetof(workspace_head, progress);
    wave->serial = x->order.state.capture ? 0 : atomic_fetch_add(&x->serial, 1) + 1;
    wave->piece_bytes = piece_bytes(x);
    wave->ranks = (uint8_t)x->size;
    wave->rank = (uint8_t)x->rank;
}

/* A graph may run at any time, so its serial is one that is never complete. */
static void note_intrusion(device_executor *x)
{
    const exchange_args *wave = &x->messages.wave;
    _Atomic uint64_t *latest = &x->pages[x->rank].intrusion;
    for (int i = 0; i < wave->message_count && atomic_load(latest) != UINT64_MAX; i++) {
        if (wave->messages[i].role == EXCHANGE_FETCH || wave->messages[i].role == EXCHANGE_TAKE) {
            atomic_store(latest, wave->serial ? wave->serial : UINT64_MAX);
            return;
        }
    }
}

static rdl_status enqueue_pass(device_executor *x, bool first, bool waits, bool last)
{
    uint64_t doorbell = control_address(x, &x->desks[x->rank].doorbell);
    const device_signal answer[] = {{DEVICE_WAIT_ANY_BIT, doorbell, 1 | KERNEL_FLAG_ABORTED},
                                    {DEVICE_WRITE_32, doorbell, 0}};
    TRY(DEVICE(x, signal, answer + !waits, 1 + waits, x->order.stream));
    x->messages.wave.first_pass = first;
    x->messages.wave.last_pass = last;
    return DEVICE(x, launch_exchange, &x->messages.wave, x->order.stream);
}

/* Even a pass with nothing to do takes some 6 us. One pass of a peer serves both directions. */
static int count_passes(const device_executor *x)
{
    int passes = 1 + SPARE_PASSES;
    for (int peer = 0; peer < x->size; peer++) {
        const int *wakes = x->messages.wakes[peer];
        passes += wakes[0] > wakes[1] ? wakes[0] : wakes[1];
    }
    return passes < MOST_PASSES ? passes : MOST_PASSES;
}

static rdl_status enqueue_all_passes(device_executor *x)
{
    int passes = count_passes(x);
    for (int pass = 0; pass < passes; pass++)
        TRY(enqueue_pass(x, pass == 0, pass > 0, pass == passes - 1));
    return RDL_OK;
}

/* With several ranks in the process, a stream that waits for its doorbell could hold up another
 * rank's in their shared hardware queue. So there the host waits, and launches each pass. */
static rdl_status attend_doorbell(device_executor *x, advance *result)
{
    message_state *s = &x->messages;
    const exchange_desk *desk = &x->desks[x->rank];
    bool drained = false;
    TRY(order_drained(&x->order, x->order.stream, &drained));
    if (!drained)
        return RDL_OK;
    s->wave_running = __atomic_load_n(&desk->completed, __ATOMIC_ACQUIRE) != s->wave.serial;
    if (s->wave_running && !__atomic_load_n(&desk->doorbell.value, __ATOMIC_ACQUIRE))
        return RDL_OK;
    *result = ADVANCE_MOVED;
    if (s->wave_running)
        return enqueue_pass(x, false, false, false);
    s->wave.message_count = 0;
    return RDL_OK;
}

rdl_status exchange_advance(device_executor *x, advance *result)
{
    message_state *s = &x->messages;
    bool ready = false;
    *result = ADVANCE_BLOCKED;
    if (s->wave_running)
        return attend_doorbell(x, result);
    TRY(fill_wave(x, &ready));
    if (!ready)
        return RDL_OK;
    *result = s->wave.message_count > 0 ? ADVANCE_MOVED : ADVANCE_DONE;
    if (*result == ADVANCE_DONE) {
        s->next_queue = 0;
        return RDL_OK;
    }
    describe_wave(x);
    note_intrusion(x);
    TRY(x->routes.in_use ? routes_open(x) : RDL_OK);
    s->wave_running = x->in_process != rank_bit(x->rank);
    if (s->wave_running && x->order.state.capture)
        return error_set(RDL_UNSUPPORTED, "a graph cannot capture a message to another process "
                                          "from a process that holds several ranks");
    if (s->wave_running)
        return enqueue_pass(x, true, false, false);
    TRY(enqueue_all_passes(x));
    s->wave.message_count = 0;
    return RDL_OK;
}

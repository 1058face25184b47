/* Who is calling something else. */
#include "trace/findings.h"

enum {
    MOST_VARIANTS = 6
};

/* Signatures chain, so they differ in every call from the first difference on. Returns 0 if there
 * is none, as far as both records go. */
static uint64_t first_difference(const rank_record *a, const rank_record *b)
{
    for (const snapshot_call *c = a->seen.calls; c < a->seen.calls + a->seen.head.call_count; c++) {
        const snapshot_call *theirs = rank_call(b, c->line.number);
        if (theirs && theirs->line.signature != c->line.signature)
            return c->line.number;
    }
    return 0;
}

static void tell_variants(FILE *out, const comm_record *comm, uint64_t number)
{
    rank_list told = {.count = 0};
    int variants = 0;
    FOR_EACH_MEMBER (r, comm) {
        const snapshot_call *c = rank_call(r, number);
        if (!c || told.has[r->seen.head.about.rank])
            continue;
        if (variants++ == MOST_VARIANTS) {
            say(out, "    and other ranks called yet other things\n");
            return;
        }
        rank_list alike = {.count = 0};
        FOR_EACH_MEMBER (other, comm) {
            const snapshot_call *theirs = rank_call(other, number);
            if (theirs && theirs->line.signature == c->line.signature) {
                rank_list_add(&alike, other);
                rank_list_add(&told, other);
            }
        }
        say(out, "    %s called %s\n", say_ranks(&alike).text, say_arguments(c).text);
    }
}

static bool tell_collectives(FILE *out, const comm_record *comm)
{
    const rank_record *furthest = comm->ranks;
    const rank_record *odd = NULL;
    uint64_t number = 0;
    FOR_EACH_MEMBER (r, comm)
        furthest = r->seen.head.calls_made > furthest->seen.head.calls_made ? r : furthest;
    FOR_EACH_MEMBER (r, comm) {
        uint64_t found = first_difference(r, furthest);
        if (found && (!odd || found < number)) {
            odd = r;
            number = found;
        }
    }
    if (!odd)
        return false;
    call a = journal_call_of(&rank_call(odd, number)->line);
    call b = journal_call_of(&rank_call(furthest, number)->line);
    if (number == 1 || (rank_call(odd, number - 1) && rank_call(furthest, number - 1)))
        say(out, "  The %s differs in call %ju:\n", journal_differing_field(&a, &b),
            (uintmax_t)number);
    else
        say(out, "  The calls differ at or before call %ju, where the records begin:\n",
            (uintmax_t)number);
    tell_variants(out, comm, number);
    return true;
}

static const snapshot_call *other_end_of(const wait *w, const rank_record *peer)
{
    for (uint32_t i = 0; peer && i < peer->seen.head.message_count; i++) {
        const snapshot_call *m = &peer->seen.messages[i];
        call c = journal_call_of(&m->line);
        if (c.kind != w->call.kind && c.root == w->who->seen.head.about.rank &&
            message_ordinal(m) == message_ordinal(w->in))
            return m;
    }
    return NULL;
}

/* A receive that differs from its send never ends, though the send may. */
static bool tell_message(FILE *out, const wait *w)
{
    const snapshot_call *sent =
        w->call.kind == RDL_RECV ? other_end_of(w, comm_rank(w->who->comm, w->call.root)) : NULL;
    if (!sent)
        return false;
    call c = journal_call_of(&sent->line);
    if (c.type == w->call.type && c.count == w->call.count)
        return false;
    say(out, "  The %s differs in message %u from rank %d to rank %d:\n",
        c.type != w->call.type ? "type" : "count", message_ordinal(sent), w->call.root, c.root);
    say(out, "    rank %d called %s\n    rank %d called %s\n", w->call.root,
        say_arguments(sent).text, c.root, say_arguments(w->in).text);
    return true;
}

bool tell_differences(FILE *out, const comm_record *comm)
{
    int told = tell_collectives(out, comm);
    FOR_EACH_MEMBER (r, comm)
        for (const wait *w = r->player->waits; w && told < MOST_VARIANTS; w = w->next)
            told += w->who == r && tell_message(out, w);
    return told > 0;
}

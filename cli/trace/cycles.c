/* Players that wait for each other: a depth-first search, with its own stack, as a job may have one
 * long chain. */
#include <stdlib.h>

#include "common/fail.h"
#include "trace/findings.h"

enum {
    MOST_CYCLES = 3,
    MOST_LINKS = 16
};

typedef struct step {
    const player *player;
    const wait *wait;
    const rank_record *awaited; /* NULL before the wait's first */
} step;

enum {
    UNSEEN = 0, /* a positive mark is 1 + the player's place on the stack */
    FINISHED = -1
};

static const rank_record *next_awaited(const wait *w, const rank_record *after)
{
    const comm_record *comm = w->who->comm;
    if (call_is_message(&w->call)) {
        const rank_record *peer = after ? NULL : comm_rank(comm, w->call.root);
        return peer && wait_is_for(w, peer) ? peer : NULL;
    }
    for (const rank_record *r = after ? after + 1 : comm->ranks; r < comm->ranks + comm->rank_count;
         r++)
        if (wait_is_for(w, r))
            return r;
    return NULL;
}

static bool advance(step *s)
{
    while (s->wait && !(s->awaited = next_awaited(s->wait, s->awaited)))
        s->wait = wait_in_force(s->wait->next);
    return s->wait != NULL;
}

static void tell_cycle(FILE *out, const step *first, long length)
{
    say(out, "\n%s\n",
        length == 1 ? "A thread waits for a call that it would have to make itself:"
                    : "These wait for each other in a cycle:");
    for (const step *s = first; s < first + length && s < first + MOST_LINKS; s++) {
        const rank_record *r = s->wait->who;
        say(out, "  %s, rank %d of communicator %d, waits in %s for rank %d, which is %s.\n",
            capitalised(say_process(r)).text, r->seen.head.about.rank, r->comm->number,
            say_call(s->wait->in).text, s->awaited->seen.head.about.rank,
            say_process(s->awaited).text);
    }
    if (length > MOST_LINKS)
        say(out, "  The cycle has %ld more.\n", length - MOST_LINKS);
}

void tell_cycles(FILE *out, const job *j)
{
    step *stack = allocate(j->player_count, sizeof *stack);
    long *marks = allocate(j->player_count, sizeof *marks);
    int cycles = 0;
    for (size_t start = 0; start < j->rank_count && cycles < MOST_CYCLES; start++) {
        const player *next = j->ranks[start].player;
        for (long depth = 0; next || depth > 0;) {
            long *mark = next ? &marks[next - j->players] : NULL;
            if (mark && *mark == UNSEEN) {
                stack[depth] = (step){next, wait_in_force(next->waits), NULL};
                *mark = ++depth;
            } else if (mark && *mark != FINISHED) {
                tell_cycle(out, &stack[*mark - 1], depth - *mark + 1);
                cycles++;
                /* Further cycles through the same players would say little that is new. */
                while (depth > 0)
                    marks[stack[--depth].player - j->players] = FINISHED;
            }
            next =
                depth > 0 && advance(&stack[depth - 1]) ? stack[depth - 1].awaited->player : NULL;
            if (!next && depth > 0)
                marks[stack[--depth].player - j->players] = FINISHED;
        }
    }
    free(marks);
    free(stack);
}

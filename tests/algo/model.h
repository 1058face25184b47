/* The verifier's state, and its parts. Each part reports a broken rule through fault(). */
#ifndef ROUNDEL_TESTS_MODEL_H
#define ROUNDEL_TESTS_MODEL_H

#include <setjmp.h>

#include "link/link.h"
#include "verifier.h"

enum {
    MAILBOXES = 2 * LINK_DEPTH
};

typedef enum form {
    FORM_JUNK,
    FORM_INPUT,
    FORM_PARTIAL,
    FORM_FINAL /* divided and rounded */
} form;

/* Element `index` of the inputs of ranks low..high-1, reduced in the one order. */
typedef struct symbol {
    uint32_t index;
    unsigned low : 13;
    unsigned high : 13;
    unsigned form : 2;
    unsigned lent : 1; /* in a rank's memory: a peer has been allowed to read it there */
} symbol;

/* The receipt of a message. Events are numbered from 1 as they happen, and 0 is none. */
typedef struct event {
    int rank;
    int previous; /* on the same rank */
    int cause;    /* the sender's last event before it sent */
    int round;
    int seen_by; /* the last search that came here */
} event;

typedef struct loan {
    struct loan *next;
    const symbol *start;
    size_t count;
    int returned; /* the event that ends it */
} loan;

typedef struct message {
    int cause;
    int board; /* the sender's buffer that holds it, or -1 */
    bool wide;
    bool paired;
    loan *loan;
    size_t count;
    symbol symbols[];
} message;

/* One direction between two ranks. Over shared memory it counts as link.h does, fillers and all. */
typedef struct channel {
    uint64_t sent;
    uint64_t received;
    message *unread[MAILBOXES];
} channel;

typedef enum phase {
    PHASE_RECEIVE,
    PHASE_SEND,
    PHASE_DONE
} phase;

typedef struct process {
    call call;
    shape shape;
    symbol *buffers[SPAN_WIRE + 1];
    size_t lengths[SPAN_WIRE + 1];
    loan *loans;
    int last_event;
    int number; /* of the step */
    phase phase;
    int index;
    int board; /* the buffer that the running step has taken, or -1 */
    int boards_taken;
    int board_readers[LINK_DEPTH];
    int awaited;
    bool queued;
    int steps;
    size_t sent;
} process;

typedef struct model {
    const problem *problem;
    const algorithm *algorithm;
    int size;
    process *processes;
    int *run_ends; /* by rank: the next rank that is on another host */
    int *channel_numbers;
    channel *channels;
    size_t channel_count;
    event *events;
    size_t event_count;
    int searches;
    int *queue; /* ranks that may be able to go on */
    int queued;
    step step;
    symbol *work; /* the running step's result, before it is stored */
    const symbol **operands;
    struct allocation *allocations;
    int running;
    verdict verdict;
    jmp_buf escape;
} model;

/* verifier.c */
_Noreturn void fault(model *m, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Zeroed, and freed with the model. */
void *model_allocate(model *m, size_t count, size_t size);
/* Makes room for item number `count` of an array that grows by one at a time. */
void *model_grow(model *m, void *array, size_t count, size_t size);

/* problem.c */
void problem_pose(model *m);
void problem_check_output(model *m, int rank);

/* machine.c */
void machine_run(model *m);
void machine_wake(model *m, int rank);

/* symbols.c: `operands` has one row for each of the step's sources. */
void symbols_reduce(model *m, const step *s, size_t count, symbol *result);

/* memory.c, for the running rank. Spans are cut to the slice already. */
symbol *memory_at(model *m, span s);
void memory_store(model *m, span s, const symbol *symbols);
void memory_check_overlap(model *m, span from, span to);

/* loans.c, for the running rank. */
loan *loans_lend(model *m, span s);
void loans_check_returned(model *m, const symbol *start, size_t count);
void loans_note_receipt(model *m, const message *received);

/* links.c, for the running rank. */
bool links_are_shared(const model *m, int to);
bool links_have_room(model *m, int to);
void links_post(model *m, int to, span s, bool paired, int board);
/* The next message, or NULL if it has not come. */
const message *links_peek(model *m, int from, span expected, bool paired);
void links_release(model *m, int from, bool paired);
void links_check_empty(model *m);
void links_free(model *m);

#endif

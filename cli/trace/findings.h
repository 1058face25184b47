/* What `roundel trace` says of a job. Each finding prints whole lines, or nothing. */
#ifndef ROUNDEL_CLI_TRACE_FINDINGS_H
#define ROUNDEL_CLI_TRACE_FINDINGS_H

#include <stdio.h>

#include "trace/job.h"

/* All of them, for each communicator. */
void tell_story(FILE *out, const job *j);

/* These two return whether they found something. */
bool tell_differences(FILE *out, const comm_record *comm);
bool tell_waits(FILE *out, const comm_record *comm);
void tell_lateness(FILE *out, const comm_record *comm);
void tell_cycles(FILE *out, const job *j);

/* Whoever closes `out` sees whether it took everything. */
#define say(out, ...) ((void)fprintf(out, __VA_ARGS__))

/* Phrases are returned by value, to be used as `say_time(t).text` within one statement. */
typedef struct phrase {
    char text[320];
} phrase;

typedef struct rank_list {
    bool has[ROSTER_MAX_RANKS];
    int count;
} rank_list;

void rank_list_add(rank_list *set, const rank_record *r);

phrase say_time(int64_t nanoseconds);
phrase say_ranks(const rank_list *set);
phrase say_arguments(const snapshot_call *c); /* "all_reduce of 8 float32 by sum" */
phrase say_call(const snapshot_call *c);      /* "call 7 (all_reduce of ...)" or "a send of ..." */
phrase say_process(const rank_record *r);     /* "process 4711 on node7" */
phrase capitalised(phrase p);

#endif

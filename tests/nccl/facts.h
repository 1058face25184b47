/* The numbers that make up NCCL's binary interface, as one header or the other gives them. */
#ifndef ROUNDEL_TESTS_NCCL_FACTS_H
#define ROUNDEL_TESTS_NCCL_FACTS_H

typedef struct fact {
    const char *name;
    long long value;
} fact;

/* Each is ended by a NULL name. Theirs stops early if their header is older than a structure. */
extern const fact our_facts[];
extern const fact their_facts[];

/* The bytes of NCCL_CONFIG_INITIALIZER. */
extern const void *const our_defaults;
extern const void *const their_defaults;

#endif

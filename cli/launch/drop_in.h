/* Preloads Roundel's libnccl, and its library for yielding a shared GPU, for every program that
 * this process starts. */
#ifndef ROUNDEL_CLI_DROP_IN_H
#define ROUNDEL_CLI_DROP_IN_H

#include <stdbool.h>

enum {
    YIELD_AUTO,
    YIELD_ON,
    YIELD_OFF
};

extern const char *const drop_in_yield_names[];

typedef struct drop_in_options {
    bool nccl;
    int gpus; /* how many the ranks are dealt to, or 0 for all that there are */
    int yield;
} drop_in_options;

/* `ranks` is 0 if the program starts them. */
void drop_in_set_environment(drop_in_options options, int ranks);

#endif

/* Gives a benchmark its ranks: processes that it starts, threads, or one thread that drives a
 * group. Under a launcher, this process is one of the ranks. */
#ifndef ROUNDEL_CLI_CREW_H
#define ROUNDEL_CLI_CREW_H

#include "measure/player.h"

typedef struct crew {
    plan wanted;
    int bind;
    /* Runs on each member of the team. */
    void (*work)(bench *part, void *context);
    void *context;
    /* The work makes and retires its own player, and gets only its rank. Processes only. */
    bool bare;
} crew;

crew crew_defaults(void);

/* Takes the next argument if it is an option of the plan's, or `--bind`. */
bool crew_read_option(crew *all, args *line);

extern const char crew_help[];

/* Returns the program's exit status. Nothing may have touched CUDA before, since this forks. */
int crew_run(crew *all);

#endif

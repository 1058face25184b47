/* Training scripts choose their GPU with set_device(LOCAL_RANK), which fails when ranks outnumber
 * GPUs. `roundel run --nccl` therefore says in ROUNDEL_GPUS how many there are, and each process
 * that preloads this library folds its LOCAL_RANK into that range before its main() starts. Doing
 * it here and not in the launcher also reaches the ranks that torchrun starts. */
#include <stdio.h>
#include <stdlib.h>

#include "config.h"

__attribute__((constructor)) static void fold_local_rank(void)
{
    int gpus = 0;
    int rank = 0;
    config_override(&gpus, "ROUNDEL_GPUS", 1, INT_MAX);
    config_override(&rank, "LOCAL_RANK", 0, INT_MAX);
    if (gpus == 0 || rank < gpus)
        return;
    char text[16];
    (void)snprintf(text, sizeof text, "%d", rank % gpus);
    (void)setenv("LOCAL_RANK", text, 1);
}

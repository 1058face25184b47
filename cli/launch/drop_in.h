/* Puts Roundel's libnccl in the place of NVIDIA's, for every program that this process starts. */
#ifndef ROUNDEL_CLI_DROP_IN_H
#define ROUNDEL_CLI_DROP_IN_H

/* `gpus` is how many GPUs the ranks are dealt to, or 0 for all that there are. */
void drop_in_set_environment(int gpus);

#endif

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "common/fail.h"
#include "launch/drop_in.h"
#include "launch/launch.h"
#include "launch/placement.h"

static const char *const help[] = {
    "usage: roundel run -n N [OPTION...] PROGRAM [ARGUMENT...]\n"
    "       roundel run --nccl [--gpus N] PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts N copies of PROGRAM, with RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE,\n"
    "MASTER_ADDR, MASTER_PORT and ROUNDEL_TOKEN set. Rank 0 gets the standard input.\n"
    "The exit status is that of the first rank to fail.\n"
    "\n"
    "  -n N               the number of ranks\n"
    "  --bind auto|none   auto gives each rank its own cores, if there are enough (auto)\n"
    "  --grace TIME       how long ranks may go on after a failure or a signal to stop (3s)\n"
    "  --nccl             puts Roundel in the place of NCCL; without -n, PROGRAM runs once and\n"
    "                     may start ranks itself, as torchrun does\n"
    "  --gpus N           with --nccl, LOCAL_RANK is taken modulo N (the number of GPUs)\n",
    NULL};

static int become(char **command)
{
    execvp(command[0], command);
    return launch_explain_failure(command[0], errno);
}

int command_run(args *line)
{
    job work = {.grace = LAUNCH_DEFAULT_GRACE};
    int bind = true;
    bool nccl = false;
    int gpus = 0;
    while (args_at_option(line)) {
        if (strcmp(*line->next, "--") == 0) {
            line->next++;
            break;
        }
        args_answer_help(line, help);
        if (args_flag(line, "nccl"))
            nccl = true;
        else if (!args_rank_count(line, &work.ranks) &&
                 !args_integer(line, "gpus", 1, INT_MAX, &gpus) &&
                 !args_choice(line, "bind", placement_bind_names, &bind) &&
                 !args_duration(line, "grace", &work.grace))
            args_refuse_next(line);
    }
    if (gpus && !nccl)
        refuse("--gpus needs --nccl");
    if (!work.ranks && !nccl)
        refuse("the number of ranks must come before the program, as in `roundel run -n 4 %s`",
               *line->next ? *line->next : "PROGRAM");
    if (!*line->next)
        refuse("a program is needed, as in `roundel run -n %d PROGRAM`",
               work.ranks ? work.ranks : 4);
    if (nccl)
        drop_in_set_environment(gpus);
    if (!work.ranks)
        return become(line->next);
    work.bind = bind;
    work.command = line->next;
    return launch(&work);
}

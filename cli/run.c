#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "commands.h"
#include "common/fail.h"
#include "launch/drop_in.h"
#include "launch/environment.h"
#include "launch/launch.h"
#include "launch/placement.h"

static const char *const help[] = {
    "usage: roundel run -n N [OPTION...] PROGRAM [ARGUMENT...]\n"
    "       roundel run --nccl [--gpus N] PROGRAM [ARGUMENT...]\n"
    "       roundel run --yield on PROGRAM [ARGUMENT...]\n"
    "\n"
    "Starts N copies of PROGRAM, with RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE,\n"
    "MASTER_ADDR, MASTER_PORT and ROUNDEL_TOKEN set. Rank 0 gets the standard input.\n"
    "The exit status is that of the first rank to fail.\n"
    "\n"
    "  -n N               the number of ranks on this host\n"
    "  --bind auto|none   auto gives each rank its own cores, if there are enough (auto)\n"
    "  --grace TIME       how long ranks may go on after a failure or a signal to stop (3s)\n"
    "  --keep-going       lets the others go on when a rank fails; the exit status is 0 if they\n"
    "                     then succeed\n"
    "  --replace N        the same, and up to N times starts the failed rank's program again,\n"
    "                     to join the others when they call rdl_comm_grow()\n"
    "  --nccl             puts Roundel in NCCL's or RCCL's place; without -n, PROGRAM runs once\n"
    "                     and may start ranks itself, as torchrun does\n"
    "  --gpus N           with --nccl, LOCAL_RANK is taken modulo N (the number of GPUs)\n"
    "  --yield auto|on|off\n"
    "                     makes a process give up the GPU while it waits for a CUDA event; auto\n"
    "                     is on with --nccl if there is one GPU, or fewer than ranks (auto)\n"
    "\n"
    "For a job on several hosts, run it on each with the same -n and ROUNDEL_TOKEN. Without\n"
    "a token, anyone who can reach the first host during start-up can join.\n"
    "\n"
    "  --nnodes N                 the number of hosts (1)\n"
    "  --node-rank K              which of them this is, from 0\n"
    "  --rendezvous HOST[:PORT]   host 0, which listens on one of the 8 ports after PORT (29500)\n",
    NULL};

enum {
    MOST_HOSTS = 1 << 20,
    DEFAULT_PORT = 29500
};

typedef struct host_options {
    int count;
    int index; /* -1 until it is given */
    const char *rendezvous;
} host_options;

static bool read_host_option(args *line, host_options *typed)
{
    return args_integer(line, "nnodes", 1, MOST_HOSTS, &typed->count) ||
           args_integer(line, "node-rank", 0, MOST_HOSTS - 1, &typed->index) ||
           args_text(line, "rendezvous", &typed->rendezvous) ||
           args_text(line, "rdzv-endpoint", &typed->rendezvous);
}

static job_hosts hosts_from(host_options typed)
{
    job_hosts hosts = {.others = typed.count - 1, .port = DEFAULT_PORT};
    const char *source = "--rendezvous";
    if (typed.index >= typed.count)
        refuse("--node-rank is %d, but must be less than --nnodes, which is %d", typed.index,
               typed.count);
    if (hosts.others > 0) {
        if (typed.index < 0)
            refuse("--nnodes needs --node-rank, from 0 to %d", hosts.others);
        hosts.index = typed.index;
        if (!typed.rendezvous) {
            source = "ROUNDEL_RENDEZVOUS";
            if (!environment_has(source))
                refuse("--nnodes needs --rendezvous, with the name or address of host 0");
            typed.rendezvous = getenv(source);
        }
    }
    if (typed.rendezvous &&
        !parse_endpoint(typed.rendezvous, hosts.first, sizeof hosts.first, &hosts.port))
        refuse("%s is \"%s\", but must be HOST or HOST:PORT", source, typed.rendezvous);
    return hosts;
}

static int become(char **command)
{
    execvp(command[0], command);
    return launch_explain_failure(command[0], errno);
}

int command_run(args *line)
{
    job work = {.grace = LAUNCH_DEFAULT_GRACE};
    host_options hosts = {.count = 1, .index = -1};
    int bind = true;
    drop_in_options drop_in = {.yield = YIELD_AUTO};
    while (args_at_option(line)) {
        if (strcmp(*line->next, "--") == 0) {
            line->next++;
            break;
        }
        args_answer_help(line, help);
        if (args_flag(line, "nccl"))
            drop_in.nccl = true;
        else if (args_flag(line, "keep-going") ||
                 args_integer(line, "replace", 0, INT_MAX, &work.replacements))
            work.keep_going = true;
        else if (!args_rank_count(line, &work.ranks) && !read_host_option(line, &hosts) &&
                 !args_integer(line, "gpus", 1, INT_MAX, &drop_in.gpus) &&
                 !args_choice(line, "yield", drop_in_yield_names, &drop_in.yield) &&
                 !args_choice(line, "bind", placement_bind_names, &bind) &&
                 !args_duration(line, "grace", &work.grace))
            args_refuse_next(line);
    }
    if (work.keep_going && !work.ranks)
        refuse("--keep-going and --replace need -n, the number of ranks");
    if (drop_in.gpus && !drop_in.nccl)
        refuse("--gpus needs --nccl");
    if (!work.ranks && !drop_in.nccl && drop_in.yield != YIELD_ON)
        refuse("the number of ranks must come before the program, as in `roundel run -n 4 %s`",
               *line->next ? *line->next : "PROGRAM");
    if (!*line->next)
        refuse("a program is needed, as in `roundel run -n %d PROGRAM`",
               work.ranks ? work.ranks : 4);
    work.hosts = hosts_from(hosts);
    if (!work.ranks && *work.hosts.first)
        refuse("--nnodes and --rendezvous need -n, the number of ranks on each host");
    drop_in_set_environment(drop_in, work.ranks);
    if (!work.ranks)
        return become(line->next);
    work.bind = bind;
    work.command = line->next;
    return launch(&work);
}

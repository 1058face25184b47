#include "actors.h"
#include "base/parse.h"
#include "commands.h"
#include "common/fail.h"
#include "crew.h"
#include "measure/sweep.h"
#include "startup.h"

static const char *const help[] = {
    "usage: roundel bench [OPERATION...] [OPTION...]\n"
    "       roundel bench startup [OPERATION...] [-n N] [--device KIND] [--size SIZE] [--json]\n"
    "       roundel bench actors [--device KIND] [--time TIME] [--json]\n"
    "\n"
    "Times collectives and checks their results: by default on the host, from 8 B to 128 MiB\n"
    "by a factor of 4. `startup` measures the time to make a communicator, a rank's own memory\n"
    "and sockets after a large call of each kind, and the CPU that an idle communicator uses.\n"
    "\n",
    plan_call_help, plan_place_help, crew_help, NULL};

static void sweep_alone(bench *part, void *context)
{
    (void)context;
    sweep(part, NULL);
}

int command_bench(args *line)
{
    if (*line->next && parse_is_name(*line->next, "actors")) {
        line->next++;
        return bench_actors(line);
    }
    crew all = crew_defaults();
    bool startup = false;
    while (*line->next) {
        args_answer_help(line, help);
        if (parse_is_name(*line->next, "startup")) {
            startup = true;
            line->next++;
        } else if (!crew_read_option(&all, line)) {
            args_refuse_next(line);
        }
    }
    if (startup && all.wanted.cells_listed)
        refuse("startup takes no --cells");
    if (startup && !all.wanted.operations)
        all.wanted.operations = (1U << OPERATION_COUNT) - 1;
    if (startup && all.wanted.ranks_as != AS_PROCESSES)
        refuse("startup needs --ranks-as processes, to tell the ranks' memory apart");
    plan_finish(&all.wanted);
    all.bare = startup;
    all.work = startup ? startup_measure : sweep_alone;
    return crew_run(&all);
}

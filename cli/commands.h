/* The program's commands. Each takes the arguments after its name, and returns the exit status. */
#ifndef ROUNDEL_CLI_COMMANDS_H
#define ROUNDEL_CLI_COMMANDS_H

#include "common/args.h"

int command_run(args *line);
int command_bench(args *line);
int command_info(args *line);
int command_serve(args *line);
int command_trace(args *line);

#endif

#include <stddef.h>

#include "base/parse.h"
#include "commands.h"
#include "common/fail.h"

static const char *const help[] = {
    "usage: roundel COMMAND [OPTION...]\n"
    "\n"
    "  run     start a program as several ranks\n"
    "  bench   time and check the collectives\n"
    "  trace   say who is missing, late or calling something else\n"
    "  info    show the devices, features and settings\n"
    "  serve   run a federated server\n"
    "\n"
    "`roundel COMMAND --help` says more. `roundel --version` prints the version.\n",
    NULL};

static const struct {
    const char *name;
    const char *full_name;
    int (*run)(args *line);
} commands[] = {
    {"run", "roundel run", command_run},       {"bench", "roundel bench", command_bench},
    {"trace", "roundel trace", command_trace}, {"info", "roundel info", command_info},
    {"serve", "roundel serve", command_serve},
};

static int dispatch(const char *name, args *line)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (parse_is_name(name, commands[i].name)) {
            program_name = commands[i].full_name;
            return commands[i].run(line);
        }
    }
    refuse("there is no command \"%s\"; see `roundel --help`", name);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        refuse("a command is needed: run, bench, trace, info or serve; see `roundel --help`");
    args line = {.next = argv + 1};
    args as_option = {.next = (char *[]){"--help", NULL}};
    if (parse_is_name(argv[1], "help") && argc > 2)
        return dispatch(argv[2], &as_option);
    if (parse_is_name(argv[1], "version"))
        as_option.next[0] = "--version";
    if (parse_is_name(argv[1], "help") || parse_is_name(argv[1], "version"))
        line = as_option;
    args_answer_help(&line, help);
    if (args_at_option(&line))
        args_refuse_next(&line);
    line.next++;
    return dispatch(argv[1], &line);
}

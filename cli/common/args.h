/* Walks a command line as people type it: letter case, '-' against '_', and `--name value` against
 * `--name=value` never matter. A reader takes the next argument if it is the option `name` and
 * returns true, or leaves it and returns false. A bad value ends the program with the cause. */
#ifndef ROUNDEL_CLI_ARGS_H
#define ROUNDEL_CLI_ARGS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct args {
    char **next;     /* ends with NULL */
    char joined[96]; /* a number and its unit that came as two arguments */
} args;

bool args_at_option(const args *line);

bool args_flag(args *line, const char *name);
bool args_text(args *line, const char *name, const char **value);
bool args_integer(args *line, const char *name, int least, int most, int *value);
bool args_duration(args *line, const char *name, int64_t *nanoseconds);

/* Like args_text(), but "64" "KiB" is one value. It is valid until the next read. */
bool args_quantity(args *line, const char *name, const char **value);

/* `choices` ends with NULL. */
bool args_choice(args *line, const char *name, const char *const *choices, int *index);

/* `-n`, and the names that other launchers give it. */
bool args_rank_count(args *line, int *ranks);

/* Answers `--help` and `--version`, and ends the program if it did. `help` ends with NULL. */
void args_answer_help(args *line, const char *const *help);

_Noreturn void args_refuse_next(const args *line);

/* The index of `text` among `choices`, or an error about `what` that lists them. */
int choose(const char *what, const char *text, const char *const *choices);

#endif

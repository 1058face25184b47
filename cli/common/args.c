#include "common/args.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "common/fail.h"

enum {
    MOST_RANKS = 1024
};

bool args_at_option(const args *line)
{
    return *line->next && (*line->next)[0] == '-' && (*line->next)[1] != '\0';
}

static const char *dashes(const char *name)
{
    return strlen(name) == 1 ? "-" : "--";
}

/* If the next argument is the option `name`, takes it and yields the value attached, or NULL. */
static bool take_option(args *line, const char *name, const char **attached)
{
    if (!args_at_option(line))
        return false;
    const char *typed = *line->next;
    size_t length = isdigit((unsigned char)typed[2]) ? 2 : strcspn(typed, "=");
    char spelling[64];
    (void)snprintf(spelling, sizeof spelling, "%.*s", (int)length, typed);
    if (!parse_is_name(spelling, name))
        return false;
    *attached = typed[length] ? typed + length + (typed[length] == '=') : NULL;
    line->next++;
    return true;
}

bool args_flag(args *line, const char *name)
{
    const char *attached = NULL;
    if (!take_option(line, name, &attached))
        return false;
    if (attached)
        refuse("%s%s takes no value", dashes(name), name);
    return true;
}

bool args_text(args *line, const char *name, const char **value)
{
    if (!take_option(line, name, value))
        return false;
    if (!*value && *line->next && strncmp(*line->next, "--", 2) != 0)
        *value = *line->next++;
    if (!*value || parse_is_blank(*value))
        refuse("%s%s needs a value", dashes(name), name);
    return true;
}

bool args_integer(args *line, const char *name, int least, int most, int *value)
{
    const char *text = NULL;
    int64_t parsed = 0;
    if (!args_text(line, name, &text))
        return false;
    if (!parse_integer(text, least, most, &parsed))
        refuse("%s%s is \"%s\", but must be a whole number from %d to %d", dashes(name), name, text,
               least, most);
    *value = (int)parsed;
    return true;
}

bool args_quantity(args *line, const char *name, const char **value)
{
    if (!args_text(line, name, value))
        return false;
    if (!*line->next || !isalpha((unsigned char)**line->next))
        return true;
    uint64_t bytes = 0;
    int64_t nanoseconds = 0;
    (void)snprintf(line->joined, sizeof line->joined, "%s %s", *value, *line->next);
    if (parse_size(line->joined, &bytes) || parse_duration(line->joined, &nanoseconds)) {
        *value = line->joined;
        line->next++;
    }
    return true;
}

bool args_duration(args *line, const char *name, int64_t *nanoseconds)
{
    const char *text = NULL;
    if (!args_quantity(line, name, &text))
        return false;
    if (!parse_duration(text, nanoseconds))
        refuse("--%s is \"%s\", but must be a time such as 200ms or 5s", name, text);
    return true;
}

int choose(const char *what, const char *text, const char *const *choices)
{
    char listed[512] = "";
    for (int i = 0; choices[i]; i++) {
        if (parse_is_name(text, choices[i]))
            return i;
        size_t used = strlen(listed);
        (void)snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : "", choices[i]);
    }
    refuse("%s is \"%s\", but must be one of %s", what, text, listed);
}

bool args_choice(args *line, const char *name, const char *const *choices, int *index)
{
    const char *text = NULL;
    char option[64];
    if (!args_text(line, name, &text))
        return false;
    (void)snprintf(option, sizeof option, "--%s", name);
    *index = choose(option, text, choices);
    return true;
}

bool args_rank_count(args *line, int *ranks)
{
    static const char *const names[] = {"n", "np", "ranks", "nproc-per-node"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (args_integer(line, names[i], 1, MOST_RANKS, ranks))
            return true;
    return false;
}

void args_answer_help(args *line, const char *const *help)
{
    if (args_flag(line, "help") || args_flag(line, "h")) {
        for (; *help; help++)
            (void)fputs(*help, stdout);
    } else if (args_flag(line, "version")) {
        printf("roundel %s\n", rdl_version());
    } else {
        return;
    }
    finish_output();
    exit(0);
}

void args_refuse_next(const args *line)
{
    refuse("%s \"%s\"; see `%s --help`",
           args_at_option(line) ? "there is no option" : "cannot make sense of", *line->next,
           program_name);
}

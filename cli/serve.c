#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include <roundel/server.h>

#include "base/parse.h"
#include "commands.h"
#include "common/fail.h"

static const char *const help[] = {
    "usage: roundel serve --listen HOST:PORT --world-size N --cert FILE --key FILE\n"
    "                     --client-ca FILE [OPTION...]\n"
    "       roundel serve --listen HOST:PORT --world-size N --insecure [OPTION...]\n"
    "\n"
    "Runs the collectives of federated jobs, one job after another, for XGBoost's workers and\n"
    "for programs with ROUNDEL_SERVER set. It prints its address, logs to standard error, and\n"
    "stops on SIGTERM or SIGINT.\n"
    "\n"
    "  --listen HOST:PORT     0.0.0.0 or [::] is every interface; port 0 picks a free one\n"
    "  --world-size N         the number of workers, up to 1024\n"
    "  --cert, --key FILE     the server's certificate and its key, in PEM\n"
    "  --client-ca FILE       the authority that must have signed each worker's certificate\n"
    "  --rank-names A,B,...   the name that each rank's certificate must bear (any)\n"
    "  --insecure             plaintext, with no check of who connects\n"
    "  --grace TIME           how long a worker's connection may be gone (30s)\n"
    "  --timeout TIME         how long a round may wait for a worker, or never (30min)\n"
    "\n"
    "  --max-message SIZE     the largest payload of a request, up to 2047MiB (1GiB)\n"
    "  --max-connections N    (twice the world size, and 256)\n"
    "  --max-handshakes N     the unfinished ones among those (the world size, and 128)\n"
    "  --handshake-timeout TIME   (10s)\n",
    NULL};

static bool read_time(args *line, const char *name, int64_t *nanoseconds)
{
    if (!args_duration(line, name, nanoseconds))
        return false;
    /* Some mean "at once" by 0 and some "never", and to the library it is the default. */
    if (*nanoseconds < 1000000)
        refuse("--%s must be a time from 1ms up, or never", name);
    return true;
}

static bool read_message_limit(args *line, size_t *bytes)
{
    const char *text = NULL;
    uint64_t parsed = 0;
    if (!args_quantity(line, "max-message", &text))
        return false;
    if (!parse_size(text, &parsed) || parsed == 0)
        refuse("--max-message is \"%s\", but must be a size such as 64MiB", text);
    *bytes = parsed;
    return true;
}

static bool read_limit(args *line, rdl_server_options *o)
{
    return read_time(line, "grace", &o->grace_ns) || read_time(line, "timeout", &o->timeout_ns) ||
           read_time(line, "handshake-timeout", &o->handshake_timeout_ns) ||
           read_message_limit(line, &o->max_message_bytes) ||
           args_integer(line, "max-connections", 1, INT_MAX, &o->max_connections) ||
           args_integer(line, "max-handshakes", 1, INT_MAX, &o->max_handshakes);
}

/* One allocation holds the table and its texts. */
static const char **split_names(const char *list, int ranks)
{
    const char **names = allocate((size_t)ranks * sizeof *names + strlen(list) + 1, 1);
    char *rest = memcpy(names + ranks, list, strlen(list) + 1);
    int count = 0;
    for (char *name; (name = strsep(&rest, ",")); count++) {
        name += strspn(name, " \t\r\n");
        for (char *end = name + strlen(name); end > name && parse_is_blank(end - 1);)
            *--end = '\0';
        if (count < ranks)
            names[count] = name;
    }
    if (count != ranks)
        refuse("--rank-names has %d names, but --world-size is %d", count, ranks);
    return names;
}

static void read_options(args *line, rdl_server_options *o, const char **names)
{
    while (*line->next) {
        args_answer_help(line, help);
        if (args_flag(line, "insecure"))
            o->insecure = true;
        else if (!args_text(line, "listen", &o->listen) &&
                 !args_integer(line, "world-size", 1, INT_MAX, &o->world_size) &&
                 !args_text(line, "cert", &o->certificate) && !args_text(line, "key", &o->key) &&
                 !args_text(line, "client-ca", &o->client_ca) &&
                 !args_text(line, "rank-names", names) && !read_limit(line, o))
            args_refuse_next(line);
    }
    if (!o->listen || !o->world_size)
        refuse("%s is needed; see `roundel serve --help`",
               o->listen ? "--world-size N" : "--listen HOST:PORT");
    if (o->insecure && (o->certificate || o->key || o->client_ca || *names))
        refuse("--insecure cannot go with --cert, --key, --client-ca or --rank-names");
    if (!o->insecure && !(o->certificate && o->key && o->client_ca))
        refuse("mutual TLS needs --cert, --key and --client-ca; for plaintext, give --insecure");
}

static void print_line(void *context, const char *line)
{
    char when[32];
    struct tm parts;
    time_t now = time(NULL);
    (void)context;
    (void)strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &parts));
    (void)fprintf(stderr, "%s %s\n", when, line);
}

/* The usual soft limit is below the connections of a large job. */
static void allow_more_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }
}

int command_serve(args *line)
{
    rdl_server_options options = {.struct_size = sizeof options, .log = print_line};
    const char *list = NULL;
    read_options(line, &options, &list);
    const char **names = list ? split_names(list, options.world_size) : NULL;
    options.rank_names = names;

    sigset_t stops;
    (void)sigemptyset(&stops);
    (void)sigaddset(&stops, SIGTERM);
    (void)sigaddset(&stops, SIGINT);
    (void)pthread_sigmask(SIG_BLOCK, &stops, NULL);
    allow_more_files();

    rdl_server *server = NULL;
    rdl_status status = rdl_server_start(&options, &server);
    free(names);
    if (status == RDL_INVALID_ARGUMENT)
        refuse("%s", rdl_last_error());
    must(status);
    printf("%s\n", rdl_server_address(server));
    finish_output();
    int received = 0;
    (void)sigwait(&stops, &received);
    rdl_server_stop(server);
    return 0;
}

#include "launch/replacement.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fail.h"
#include "launch/environment.h"

/* Long enough for the Ctrl-C that has killed a rank to reach the supervisor too. */
#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)

typedef struct vacancy {
    int socket; /* while a newcomer has not been heard; else -1 */
    int64_t due;
    int64_t pause; /* doubles with each start that gets no communicator */
} vacancy;

/* Given no name, the kernel picks an abstract one of five hexadecimal digits. */
static int listen_for_word(void)
{
    struct sockaddr any = {.sa_family = AF_UNIX};
    int made = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0 || bind(made, &any, sizeof any.sa_family) != 0)
        fail("cannot make a socket for the ranks: %s", strerror(errno));
    return made;
}

static void forget(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

static bool is_unheard(int *socket)
{
    char unused = 0;
    if (*socket >= 0 && recv(*socket, &unused, sizeof unused, 0) >= 0)
        forget(socket);
    return *socket >= 0;
}

replacements replacements_open(const job *work)
{
    replacements r = {work->ranks, work->replacements, work->replacements ? listen_for_word() : -1,
                      allocate((size_t)work->ranks, sizeof(vacancy))};
    for (int rank = 0; rank < r.ranks; rank++)
        r.vacancies[rank] = (vacancy){.socket = -1, .due = INT64_MAX};
    return r;
}

void replacements_close(replacements *r)
{
    forget(&r->founders);
    for (int rank = 0; rank < r->ranks; rank++)
        forget(&r->vacancies[rank].socket);
    free(r->vacancies);
}

void replacements_set_environment(const replacements *r, int rank)
{
    int own = r->vacancies[rank].socket;
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    socklen_t length = sizeof name;
    if (own >= 0)
        environment_set("ROUNDEL_JOIN", "on");
    if (getsockname(own >= 0 ? own : r->founders, (struct sockaddr *)&name, &length) == 0)
        environment_set("ROUNDEL_NOTIFY", name.sun_path + 1);
}

bool replacements_is_outside(replacements *r, int rank)
{
    return is_unheard(&r->vacancies[rank].socket);
}

void replacements_order(replacements *r, int rank, bool wanted)
{
    vacancy *v = &r->vacancies[rank];
    bool in_vain = is_unheard(&v->socket) || is_unheard(&r->founders);
    forget(&v->socket);
    if (!wanted || r->left == 0)
        return;
    r->left--;
    v->pause = in_vain && v->pause ? 2 * v->pause : FIRST_PAUSE;
    v->pause = v->pause < LONGEST_PAUSE ? v->pause : LONGEST_PAUSE;
    v->due = now() + v->pause;
}

int64_t replacements_next(const replacements *r)
{
    int64_t next = INT64_MAX;
    for (int rank = 0; rank < r->ranks; rank++)
        next = r->vacancies[rank].due < next ? r->vacancies[rank].due : next;
    return next;
}

int replacements_take_due(replacements *r)
{
    for (int rank = 0; rank < r->ranks; rank++) {
        vacancy *v = &r->vacancies[rank];
        if (v->due > now())
            continue;
        v->due = INT64_MAX;
        v->socket = is_unheard(&r->founders) ? -1 : listen_for_word();
        return rank;
    }
    return -1;
}

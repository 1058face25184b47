#include "launch/environment.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/fail.h"

/* Below the range from which Linux numbers outgoing connections, so that none of those takes the
 * port before rank 0 listens on it. */
enum {
    FIRST_PORT = 20000,
    PORT_COUNT = 9000,
    TOKEN_BYTES = 16
};

void environment_set(const char *name, const char *value)
{
    if (setenv(name, value, 1) != 0)
        fail("cannot set %s: %s", name, strerror(errno));
}

void environment_set_number(const char *name, int value)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", value);
    environment_set(name, text);
}

static void fill_randomly(void *bytes, size_t count)
{
    if (getrandom(bytes, count, 0) != (ssize_t)count)
        fail("cannot get random bytes: %s", strerror(errno));
}

/* Returns -1 if the address is taken. */
static int bound_socket(const void *address, socklen_t length)
{
    int bound =
        socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bound >= 0 && bind(bound, address, length) == 0)
        return bound;
    if (errno != EADDRINUSE)
        fail("cannot look for a free port: %s", strerror(errno));
    close(bound);
    return -1;
}

/* Holding the port itself would keep rank 0 off it too. So launchers claim its number as an
 * abstract socket name, which has a port's scope and vanishes with its owner. */
static int claim_port(int port)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    (void)snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "roundel-run-port-%d", port);
    int claim = bound_socket(&name, sizeof name);
    if (claim < 0)
        return -1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    int probe = bound_socket(&address, sizeof address);
    close(probe < 0 ? claim : probe);
    return probe < 0 ? -1 : claim;
}

static int set_port(void)
{
    uint16_t start = 0;
    fill_randomly(&start, sizeof start);
    for (int tried = 0; tried < PORT_COUNT; tried++) {
        int port = FIRST_PORT + (start + tried) % PORT_COUNT;
        int claim = claim_port(port);
        if (claim >= 0) {
            environment_set_number("MASTER_PORT", port);
            return claim;
        }
    }
    fail("every port from %d to %d is in use", FIRST_PORT, FIRST_PORT + PORT_COUNT - 1);
}

bool environment_has(const char *name)
{
    const char *value = getenv(name);
    return value && !parse_is_blank(value);
}

static void set_token(void)
{
    if (environment_has("ROUNDEL_TOKEN"))
        return;
    unsigned char secret[TOKEN_BYTES];
    char hex[2 * TOKEN_BYTES + 1];
    fill_randomly(secret, sizeof secret);
    for (size_t i = 0; i < sizeof secret; i++)
        (void)snprintf(hex + 2 * i, 3, "%02x", secret[i]);
    environment_set("ROUNDEL_TOKEN", hex);
}

/* Settings that a shell's profile holds for the cluster must not open a program to the network. A
 * benchmark, which has no command, must measure the interface that it was given. */
static void keep_to_loopback(const job *work)
{
    environment_set("MASTER_ADDR", "127.0.0.1");
    if (work->command && environment_has("ROUNDEL_INTERFACE"))
        environment_set("ROUNDEL_INTERFACE", "lo");
}

int environment_set_job(const job *work)
{
    const job_hosts *hosts = &work->hosts;
    environment_set_number("WORLD_SIZE", work->ranks * (hosts->others + 1));
    environment_set_number("LOCAL_WORLD_SIZE", work->ranks);
    environment_set_number("GROUP_RANK", hosts->index);
    unsetenv("ROUNDEL_RENDEZVOUS");
    /* A token drawn here would differ from host to host. */
    if (hosts->others == 0)
        set_token();
    if (!*hosts->first) {
        keep_to_loopback(work);
        return set_port();
    }
    environment_set("MASTER_ADDR", hosts->first);
    environment_set_number("MASTER_PORT", hosts->port);
    return -1;
}

void environment_set_rank(const job *work, int local_rank)
{
    environment_set_number("RANK", job_rank(work, local_rank));
    environment_set_number("LOCAL_RANK", local_rank);
}

#include "network.h"

#include <ctype.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

static const char *placement;
static bool used;

static bool export_setting(char *setting)
{
    char name[64];
    char *equals = strchr(setting, '=');
    if (!equals)
        return false;
    (void)snprintf(name, sizeof name, "ROUNDEL_%.*s", (int)(equals - setting), setting);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return setenv(name, equals + 1, 1) == 0;
}

bool network_choose(const char *settings, const char *hosts)
{
    char text[256];
    char *rest = text;
    placement = hosts;
    used = settings || hosts;
    (void)snprintf(text, sizeof text, "interface=%s %s", hosts ? "" : "lo",
                   settings ? settings : "");
    for (char *setting; (setting = strtok_r(rest, " ", &rest));)
        if (!export_setting(setting))
            return false;
    return !hosts || (*hosts == '0' && !hosts[strspn(hosts, "0123456789")]);
}

bool network_is_used(void)
{
    return used;
}

int network_seats(void)
{
    return placement ? (int)strspn(placement, "0") : 0;
}

bool network_has_rows(int size)
{
    int seats = network_seats();
    if (seats < 2 || size <= seats || size % seats != 0 || (size_t)size > strlen(placement))
        return false;
    for (int index = 0; index < size; index++)
        if (placement[index] - '0' != index / seats)
            return false;
    return true;
}

static bool is_refused(void)
{
    rdl_comm *pair[2];
    if (rdl_comm_create_all(2, NULL, NULL, pair) != RDL_UNSUPPORTED)
        return false;
    printf("skipped: %s\n", rdl_last_error());
    return true;
}

bool network_is_supported(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(is_refused());
    }
    return waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != 1;
}

void network_enter_host(int index)
{
    char path[32];
    if (!placement)
        return;
    (void)snprintf(path, sizeof path, "/run/netns/host%c",
                   placement[(size_t)index % strlen(placement)]);
    int host = open(path, O_RDONLY | O_CLOEXEC);
    if (host < 0 || setns(host, CLONE_NEWNET) != 0)
        FAIL("cannot enter %s: run this under bench/hosts.sh, with enough hosts", path);
    close(host);
}

const char *network_first_host(void)
{
    return placement ? "host0" : "127.0.0.1";
}

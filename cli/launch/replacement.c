#include "launch/replacement.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fail.h"
#include "launch/environment.h"

/* Given no name, the kernel picks an abstract one of five hexadecimal digits. */
int replacement_listen(void)
{
    struct sockaddr any = {.sa_family = AF_UNIX};
    int made = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0 || bind(made, &any, sizeof any.sa_family) != 0)
        fail("cannot make a socket for a replacement: %s", strerror(errno));
    return made;
}

void replacement_set_environment(int socket)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    socklen_t length = sizeof name;
    (void)getsockname(socket, (struct sockaddr *)&name, &length);
    environment_set("ROUNDEL_NOTIFY", name.sun_path + 1);
    environment_set("ROUNDEL_JOIN", "on");
}

void replacement_check_admission(int *socket)
{
    char unused = 0;
    if (*socket >= 0 && recv(*socket, &unused, sizeof unused, 0) >= 0)
        replacement_forget(socket);
}

void replacement_forget(int *socket)
{
    if (*socket >= 0)
        close(*socket);
    *socket = -1;
}

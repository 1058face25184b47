#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file reads "PID (NAME) STATE PARENT ...", and a name may hold anything. */
process_facts process_facts_of(int pid)
{
    char text[160];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (process_facts){.gone = errno == ENOENT};
    ssize_t length = read(fd, text, sizeof text - 1);
    (void)close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < strlen(") S 1"))
        return (process_facts){.gone = false};
    char state = name_end[2];
    return (process_facts){state == 'Z', state == 'T' || state == 't',
                           (int)strtol(name_end + strlen(") S"), NULL, 10)};
}

uint64_t process_namespace(void)
{
    struct stat facts = {.st_ino = 0};
    (void)stat("/proc/self/ns/pid", &facts);
    return facts.st_ino;
}

#include "proc.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

enum {
    LINE_BYTES = 1024
};

/* The text after `key` on the line that starts with it, or NULL. */
static const char *find_field(const char *path, const char *key, char line[LINE_BYTES])
{
    const char *value = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    while (!value && fgets(line, LINE_BYTES, file))
        if (strncmp(line, key, strlen(key)) == 0)
            value = line + strlen(key);
    (void)fclose(file);
    return value;
}

static long number_field(const char *path, const char *key)
{
    char line[LINE_BYTES];
    const char *value = find_field(path, key, line);
    return value ? strtol(value, NULL, 10) : -1;
}

/* The next entry of a folder whose entries are numbers, or -1 at its end. */
static long next_number(DIR *folder)
{
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (entry->d_name[0] != '.')
            return strtol(entry->d_name, NULL, 10);
    return -1;
}

static DIR *open_folder(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder);
    return folder;
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = open_folder(path);
    while (next_number(folder) >= 0)
        count++;
    closedir(folder);
    return count;
}

bool process_is_stopped(pid_t process)
{
    char path[64];
    char line[LINE_BYTES];
    bool stopped = true;
    (void)snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *folder = open_folder(path);
    for (long thread = next_number(folder); thread >= 0; thread = next_number(folder)) {
        (void)snprintf(path, sizeof path, "/proc/%d/task/%ld/status", process, thread);
        const char *state = find_field(path, "State:", line);
        stopped = stopped && (!state || strchr(state, 'T'));
    }
    closedir(folder);
    return stopped;
}

int open_descriptors(void)
{
    return count_entries("/proc/self/fd");
}

int running_threads(void)
{
    return count_entries("/proc/self/task");
}

size_t peak_resident_bytes(void)
{
    struct rusage usage;
    CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
    return (size_t)usage.ru_maxrss * KIB;
}

double processor_seconds(void)
{
    struct timespec used;
    CHECK_EQUAL(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

size_t available_memory_bytes(void)
{
    long kibibytes = number_field("/proc/meminfo", "MemAvailable:");
    return kibibytes > 0 ? (size_t)kibibytes * KIB : 0;
}

long other_threads_switches(void)
{
    long total = 0;
    if (number_field("/proc/self/status", "voluntary_ctxt_switches:") <= 0)
        return -1;
    DIR *folder = open_folder("/proc/self/task");
    for (long thread = next_number(folder); thread >= 0; thread = next_number(folder)) {
        char path[64];
        (void)snprintf(path, sizeof path, "/proc/self/task/%ld/status", thread);
        if (thread != gettid())
            total += number_field(path, "voluntary_ctxt_switches:") +
                     number_field(path, "nonvoluntary_ctxt_switches:");
    }
    closedir(folder);
    return total;
}

/* Lines look like "7f00-7f80 rw-s 00000000 00:01 42   /memfd:name (deleted)". */
static size_t sum_shared_mappings(bool named_only)
{
    char line[LINE_BYTES];
    size_t total = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        char *rest = NULL;
        size_t start = strtoull(line, &rest, 16);
        size_t end = strtoull(rest + 1, &rest, 16);
        bool named = strstr(rest, "/SYSV") || (strchr(rest, '/') && !strstr(rest, "(deleted)"));
        if (rest[4] == 's' && (!named_only || (named && rest[2] == 'w')))
            total += end - start;
    }
    (void)fclose(maps);
    return total;
}

size_t shared_mapping_bytes(void)
{
    return sum_shared_mappings(false);
}

bool maps_named_shared_memory(void)
{
    return sum_shared_mappings(true) > 0;
}

static bool socket_option(int fd, int name, int *value)
{
    socklen_t length = sizeof *value;
    return getsockopt(fd, SOL_SOCKET, name, value, &length) == 0;
}

bool find_own_listener(const char *prefix, listener *found)
{
    bool matches = false;
    DIR *folder = open_folder("/proc/self/fd");
    for (int fd = (int)next_number(folder); fd >= 0 && !matches; fd = (int)next_number(folder)) {
        int listening = 0;
        *found = (listener){.length = sizeof found->address};
        matches = socket_option(fd, SO_ACCEPTCONN, &listening) && listening &&
                  socket_option(fd, SO_TYPE, &found->type) &&
                  getsockname(fd, (struct sockaddr *)&found->address, &found->length) == 0 &&
                  found->address.sun_family == AF_UNIX && found->address.sun_path[0] == '\0' &&
                  strncmp(found->address.sun_path + 1, prefix, strlen(prefix)) == 0;
    }
    closedir(folder);
    return matches;
}

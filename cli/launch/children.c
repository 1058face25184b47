#include "launch/children.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/fail.h"

void children_adopt_orphans(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        complain("processes that ranks leave behind may outlive the job: %s", strerror(errno));
}

static bool has_children(void)
{
    siginfo_t ignored;
    return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static pid_t parent_of(pid_t id)
{
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", id);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    /* "ID (NAME) STATE PARENT ...", where NAME may hold any character. */
    const char *name_end = strrchr(text, ')');
    size_t skipped = strlen(") S ");
    return name_end && strlen(name_end) > skipped ? (pid_t)strtol(name_end + skipped, NULL, 10) : 0;
}

children children_list(void)
{
    children found = {0};
    DIR *processes = has_children() ? opendir("/proc") : NULL;
    if (!processes)
        return found;
    for (struct dirent *entry; (entry = readdir(processes));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id <= 0 || parent_of(id) != getpid())
            continue;
        found.ids = reallocarray(found.ids, found.count + 1, sizeof id);
        if (!found.ids)
            fail("out of memory for the list of processes");
        found.ids[found.count++] = id;
    }
    closedir(processes);
    return found;
}

static bool is_among(children list, pid_t id)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] == id)
            return true;
    return false;
}

/* Each round's deaths hand us the next generation. Only our own children are ever signalled, since
 * only their ids cannot pass to another process before we reap them. */
void children_end_all(children spared)
{
    size_t killed;
    do {
        children list = children_list();
        killed = 0;
        for (size_t i = 0; i < list.count; i++)
            if (!is_among(spared, list.ids[i]) && kill(list.ids[i], SIGKILL) == 0)
                list.ids[killed++] = list.ids[i];
        for (size_t i = 0; i < killed; i++)
            waitpid(list.ids[i], NULL, 0);
        free(list.ids);
    } while (killed > 0);
}

#include "launch/drop_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/parse.h"
#include "common/fail.h"
#include "launch/environment.h"

const char *const drop_in_yield_names[] = {"auto", "on", "off", NULL};
static const char yield_library[] = "libroundel-yield.so";

static char *joined(const char *first, const char *between, const char *second)
{
    char *text = NULL;
    if (asprintf(&text, "%s%s%s", first, between, second) < 0)
        fail("out of memory");
    return text;
}

/* It lies beside the libroundel that this program runs on, wherever that has been put. */
static char *find_folder(const char *name)
{
    Dl_info core;
    char *path = dladdr(rdl_version(), &core) ? realpath(core.dli_fname, NULL) : NULL;
    if (!path)
        fail("cannot tell where libroundel is");
    char *folder = joined(dirname(path), "/", name);
    free(path);
    return folder;
}

static void put_first(const char *name, const char *entry)
{
    const char *rest = getenv(name);
    char *list = joined(entry, rest && *rest ? ":" : "", rest ? rest : "");
    environment_set(name, list);
    free(list);
}

/* In a child, because the driver starts threads and does not survive a fork. */
static int count_gpus(rdl_device_kind kind)
{
    int status = 0;
    (void)signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        _exit(rdl_device_count(kind));
    if (child < 0 || waitpid(child, &status, 0) != child)
        fail("cannot count the GPUs: %s", strerror(errno));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

static void preload(const char *folder_name, const char *name)
{
    char *folder = find_folder(folder_name);
    char *library = joined(folder, "/", name);
    if (access(library, R_OK) != 0)
        fail("cannot read %s: %s", library, strerror(errno));
    if (strpbrk(folder, ":;"))
        fail("the loader cannot use %s: there is a colon or a semicolon in it", folder);
    /* This serves programs that open libnccl.so, and paths that LD_PRELOAD would split. */
    put_first("LD_LIBRARY_PATH", folder);
    put_first("LD_PRELOAD", strchr(library, ' ') ? name : library);
    free(library);
    free(folder);
}

/* An outer `roundel run` may have preloaded it. The loader splits its list at colons and spaces. */
static void stop_preloading(const char *name)
{
    const char *given = getenv("LD_PRELOAD");
    if (!given)
        return;
    char *list = joined(given, "", "");
    char *kept = joined("", "", "");
    for (char *rest = list, *entry; (entry = strsep(&rest, ": "));) {
        const char *slash = strrchr(entry, '/');
        if (!*entry || strcmp(slash ? slash + 1 : entry, name) == 0)
            continue;
        char *longer = joined(kept, *kept ? ":" : "", entry);
        free(kept);
        kept = longer;
    }
    environment_set("LD_PRELOAD", kept);
    free(kept);
    free(list);
}

/* Returns the number of NVIDIA's GPUs. */
static int replace_nccl(int gpus)
{
    int nvidia = count_gpus(RDL_DEVICE_CUDA);
    int amd = nvidia > 0 ? 0 : count_gpus(RDL_DEVICE_HIP);
    /* The two libraries have the same names in them, so a process gets one. */
    preload("roundel", amd > 0 ? "librccl.so.1" : "libnccl.so.2");
    const char *given = getenv("ROUNDEL_GPUS");
    if (gpus == 0 && (!given || parse_is_blank(given)))
        gpus = nvidia + amd;
    if (gpus > 0)
        environment_set_number("ROUNDEL_GPUS", gpus);
    return nvidia;
}

void drop_in_set_environment(drop_in_options options, int ranks)
{
    int nvidia = options.nccl ? replace_nccl(options.gpus) : 0;
    const char *dealt_to = getenv("ROUNDEL_GPUS");
    int64_t used = 0;
    if (!dealt_to || !parse_integer(dealt_to, 1, nvidia, &used))
        used = nvidia;
    bool shared = used == 1 || (used > 1 && ranks > used);
    if (options.yield == YIELD_ON || (options.yield == YIELD_AUTO && shared))
        preload("roundel/yield", yield_library);
    else if (options.yield == YIELD_OFF)
        stop_preloading(yield_library);
}

/* Opens libfabric, once, and for good. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "link/fabric_state.h"

fabric_functions libfabric;

static char absence[ERROR_TEXT_BYTES];

static bool find(void *library, const char *name, void *function)
{
    void *found = dlsym(library, name);
    memcpy(function, &found, sizeof found);
    return found != NULL;
}

static void load(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library || !find(library, "fi_getinfo", &libfabric.getinfo) ||
        !find(library, "fi_dupinfo", &libfabric.dupinfo) ||
        !find(library, "fi_freeinfo", &libfabric.freeinfo) ||
        !find(library, "fi_fabric", &libfabric.fabric) ||
        !find(library, "fi_strerror", &libfabric.strerror)) {
        (void)snprintf(absence, sizeof absence, "libfabric cannot be loaded (%s)", dlerror());
        return;
    }
    /* Providers that are libraries of their own are loaded by the first query. */
    struct fi_info *providers = NULL;
    if (libfabric.getinfo(FI_VERSION(1, 5), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers) == 0)
        libfabric.freeinfo(providers);
}

/* The PSM libraries, which distributions link into libfabric, take SIGINT, SIGTERM, SIGSEGV and
 * others as they load. Signals belong to the application, so it gets them back. */
static void load_and_keep_signals(void)
{
    struct sigaction before[NSIG] = {0};
    for (int number = 1; number < NSIG; number++)
        (void)sigaction(number, NULL, &before[number]);
    load();
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            (void)sigaction(number, &before[number], NULL);
    }
}

const char *fabric_absence(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, load_and_keep_signals);
    return absence[0] ? absence : NULL;
}

/* What a process learns about itself and its host, and its standard error. */
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/hash.h"
#include "file.h"

enum {
    DIGEST_BYTES = 32,
    CACHE_BYTES = 256 * 1024 /* small, so that some calls use streaming stores */
};

static char *no_variables[] = {NULL};
char **simulated_environ = no_variables;

char *simulated_getenv(void)
{
    return NULL;
}

pid_t simulated_getpid(void)
{
    return this_process()->id;
}

uid_t simulated_geteuid(void)
{
    return USER_ID;
}

unsigned long simulated_getauxval(void)
{
    return (uintptr_t)this_process()->entropy;
}

int simulated_getentropy(unsigned char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)kernel_random(256);
    return 0;
}

int simulated_gethostname(char *name, size_t capacity)
{
    (void)snprintf(name, capacity, "host%d", this_process()->host);
    return 0;
}

long simulated_sysconf(int name)
{
    if (name != _SC_PAGESIZE && name != _SC_LEVEL3_CACHE_SIZE)
        kernel_fail("sysconf(%d) is not simulated", name);
    return name == _SC_PAGESIZE ? PAGE_BYTES : CACHE_BYTES;
}

int simulated_sysinfo(struct sysinfo *machine)
{
    *machine = (struct sysinfo){.totalram = 1 << 20, .mem_unit = PAGE_BYTES};
    return 0;
}

int simulated_sched_getaffinity(pid_t id, size_t bytes, cpu_set_t *cores)
{
    (void)id;
    memset(cores, kernel.weather.crowded ? 0 : 0xff, bytes);
    CPU_SET(0, cores);
    return 0;
}

int simulated_getifaddrs(struct ifaddrs **all)
{
    struct sockaddr_in *at = kernel_allocate(sizeof *at);
    *at = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {host_ip(this_process()->host)}};
    *all = kernel_allocate(sizeof **all);
    **all = (struct ifaddrs){
        .ifa_name = "eth0", .ifa_flags = IFF_UP | IFF_RUNNING, .ifa_addr = (struct sockaddr *)at};
    return 0;
}

void simulated_freeifaddrs(void)
{
}

/* The boot id is the only file that a host has. */
int simulated_open(const char *path, int flags, ...)
{
    (void)flags;
    if (!strstr(path, "/boot_id"))
        return fail_with(ENOENT);
    static const file_kind text = {0};
    return file_install(file_create(&text, sizeof(file)));
}

ssize_t simulated_read(int fd, char *to, size_t capacity)
{
    if (file_at(fd, NULL)->kind->events)
        kernel_fail("read() is simulated for the boot id alone");
    return snprintf(to, capacity, "boot%d", kernel.weather.crowded ? 0 : this_process()->host);
}

int simulated_stat(void)
{
    return fail_with(ENOENT);
}

/* So the recorder takes its snapshot, and then finds no place for it. */
int simulated_mkdir(void)
{
    return fail_with(EROFS);
}

FILE *simulated_fopen(void)
{
    errno = ENOENT;
    return NULL;
}

int simulated_fprintf(FILE *stream, const char *format, ...)
{
    (void)stream;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    kernel_note("%.*s", (int)strcspn(text, "\n"), text);
    return length;
}

/* The real HMAC would take a good part of a run, and nobody here forges one. */
unsigned char *simulated_HMAC(const void *method, const unsigned char *key, int key_bytes,
                              const unsigned char *text, size_t bytes, unsigned char *digest)
{
    (void)method;
    uint64_t hash = 1;
    for (int i = 0; i < key_bytes; i++)
        hash = hash_add(hash, key[i]);
    for (size_t i = 0; i < bytes; i++)
        hash = hash_add(hash, text[i]);
    for (int i = 0; i < DIGEST_BYTES; i++)
        digest[i] = (unsigned char)hash_add(hash, (uint64_t)i);
    return digest;
}

const void *simulated_EVP_sha256(void)
{
    return NULL;
}

int simulated_OPENSSL_init_crypto(void)
{
    return 1;
}

int simulated_CRYPTO_memcmp(const void *a, const void *b, size_t bytes)
{
    return memcmp(a, b, bytes);
}

void simulated_OPENSSL_cleanse(void *secret, size_t bytes)
{
    memset(secret, 0, bytes);
}

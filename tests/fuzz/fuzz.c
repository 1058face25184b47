#include "fuzz.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"

enum {
    LONGEST_SEED = 1 << 16,
    WATCHED_DESCRIPTORS = 64
};

static const char *seed_folder;
static char seed[LONGEST_SEED];
static size_t seed_size;
static bool succeeded;
static char scratch_folder[] = "/tmp/roundel-fuzz-XXXXXX";
static char scratch[sizeof scratch_folder + 8];

void fuzz_fail(const char *what, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: not true: %s (last error: %s)\n", file, line, what,
                  rdl_last_error());
    abort();
}

bool is_ok(rdl_status status)
{
    CHECK(strcmp(rdl_status_text(status), rdl_status_text((rdl_status)-1)) != 0);
    CHECK(status == RDL_OK || *rdl_last_error());
    return status == RDL_OK;
}

void fuzz_succeeded(void)
{
    succeeded = true;
}

unsigned take_byte(input *in)
{
    if (in->size == 0)
        return 0;
    in->size--;
    return (unsigned char)*in->bytes++;
}

input take_until(input *in, const char *separator)
{
    const char *end = memmem(in->bytes, in->size, separator, strlen(separator));
    input piece = {in->bytes, end ? (size_t)(end - in->bytes) : in->size};
    size_t used = end ? piece.size + strlen(separator) : piece.size;
    *in = (input){in->bytes + used, in->size - used};
    return piece;
}

char *take_text(input *in)
{
    input piece = take_until(in, NEXT_MESSAGE);
    char *text = strndup(piece.bytes, piece.size);
    CHECK(text);
    return text;
}

settings quiet_settings(void)
{
    static settings resolved;
    if (!resolved.timeout)
        CHECK(settings_resolve(NULL, &resolved) == RDL_OK);
    resolved.log = LOG_OFF;
    return resolved;
}

static void write_file(const char *path, input contents)
{
    FILE *file = fopen(path, "wbe");
    CHECK(file);
    CHECK(fwrite(contents.bytes, 1, contents.size, file) == contents.size);
    CHECK(fclose(file) == 0);
}

static void remove_scratch(void)
{
    (void)unlink(scratch);
    (void)rmdir(scratch_folder);
}

const char *scratch_path(void)
{
    if (!*scratch) {
        CHECK(mkdtemp(scratch_folder) && atexit(remove_scratch) == 0);
        (void)snprintf(scratch, sizeof scratch, "%s/file", scratch_folder);
    }
    (void)unlink(scratch); /* some file systems flush a file that replaces another */
    return scratch;
}

const char *scratch_write_archive(input in, const archive_format *format)
{
    archive file = {.format = format};
    const char *path = scratch_path();
    if (take_byte(&in) % 2 == 0 || in.size == 0)
        write_file(path, in);
    else
        CHECK(archive_add(&file, in.bytes, in.size) == RDL_OK &&
              archive_save(&file, path) == RDL_OK);
    free(file.bytes);
    return path;
}

void seed_add(const void *bytes, size_t size)
{
    CHECK(size <= sizeof seed - seed_size);
    memcpy(seed + seed_size, bytes, size);
    seed_size += size;
}

void seed_byte(unsigned value)
{
    seed_add(&(unsigned char){(unsigned char)value}, 1);
}

void seed_text(const char *text)
{
    seed_add(text, strlen(text));
}

static void seed_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    CHECK(file);
    seed_size += fread(seed + seed_size, 1, sizeof seed - seed_size, file);
    CHECK(feof(file) && fclose(file) == 0);
}

void seed_end(bool succeeds)
{
    static int count;
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/seed-%d", seed_folder, count++);
    write_file(path, (input){seed, seed_size});
    succeeded = false;
    fuzz_one((input){seed, seed_size});
    if (succeeded != succeeds)
        fuzz_fail(succeeds ? "the seed succeeds" : "the seed fails", path, 0);
    seed_size = 0;
}

void seed_archive(const char *path, const archive_format *format)
{
    archive file = {.format = format};
    CHECK(archive_load(&file, path) == RDL_OK);
    seed_byte(0);
    seed_file(path);
    seed_end(true);
    seed_byte(1);
    seed_add(file.bytes, file.size);
    seed_end(true);
    free(file.bytes);
}

static int open_descriptors(void)
{
    struct pollfd all[WATCHED_DESCRIPTORS];
    int count = 0;
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        all[fd] = (struct pollfd){.fd = fd};
    (void)poll(all, WATCHED_DESCRIPTORS, 0);
    for (int fd = 0; fd < WATCHED_DESCRIPTORS; fd++)
        count += !(all[fd].revents & POLLNVAL);
    return count;
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    int kept_for_good = -1;
    (void)argc;
    (void)argv;
    CHECK(arena_file(&kept_for_good) == RDL_OK);
    if ((seed_folder = getenv("FUZZ_SEEDS")))
        fuzz_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int before = open_descriptors();
    fuzz_one((input){(const char *)bytes, size});
    CHECK(open_descriptors() <= before);
    return 0;
}

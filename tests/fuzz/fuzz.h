/* What the fuzz targets share. A target defines the first two functions. */
#ifndef ROUNDEL_TESTS_FUZZ_H
#define ROUNDEL_TESTS_FUZZ_H

#include "base/archive.h"
#include "base/settings.h"

typedef struct input {
    const char *bytes;
    size_t size;
} input;

void fuzz_one(input in);

/* Writes valid inputs with the seed_ functions, for the fuzzer to start from. */
void fuzz_seeds(void);

/* Separators survive a mutation better than lengths do. */
#define NEXT_PART "\n==\n"
#define NEXT_MESSAGE "\n--\n"

/* An input that is used up gives zeros and empty pieces. */
unsigned take_byte(input *in);
input take_until(input *in, const char *separator);

/* The next message as a string, which the caller frees. */
char *take_text(input *in);

void seed_add(const void *bytes, size_t size);
void seed_byte(unsigned value);
void seed_text(const char *text);

/* `succeeds` is checked: such a seed must get past every checksum, secret and test of sense. */
void seed_end(bool succeeds);

/* For fuzz_one() to say that the parser took the whole input as valid. */
void fuzz_succeeded(void);

_Noreturn void fuzz_fail(const char *what, const char *file, int line);

#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

/* Returns whether `status` is RDL_OK. Any other must be a known one, and have a text. */
bool is_ok(rdl_status status);

/* Of idle_time.c: may make something ready for a poll() that would wait, and says if it did. */
extern bool (*when_idle)(void);

/* The defaults, with no log. */
settings quiet_settings(void);

/* A path with no file, in a folder that goes when the process ends. */
const char *scratch_path(void);

/* Makes a file there. After its first byte, the input is the whole file or, if that byte is odd, a
 * body that is given the right header and checksum. */
const char *scratch_write_archive(input in, const archive_format *format);

/* Two seeds for that, one of each kind. */
void seed_archive(const char *path, const archive_format *format);

#endif

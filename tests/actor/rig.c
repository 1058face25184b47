#include "rig.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef HAVE_IMAGES
extern const char handlers_fatbin[];
extern const size_t handlers_fatbin_bytes;
#endif
#ifdef HAVE_HIP_IMAGES
extern const char handlers_bundle[];
extern const size_t handlers_bundle_bytes;
#endif

rdl_backend backend;
rdl_runtime *runtime;
rdl_handler *probe_handler;
char checkpoint_path[4200];

static struct CMUnitTest tests[64];
static size_t test_count;

void check_status(rdl_status found, rdl_status wanted, const char *text, const char *call, int line)
{
    if (found != wanted || !strstr(found ? rdl_last_error() : "", text))
        fail_msg("line %d: %s gave %d (%s), not %d (%s)", line, call, found,
                 found ? rdl_last_error() : "", wanted, text);
}

rdl_handler *handler_for(const char *name, rdl_handler_function *function)
{
    rdl_handler_code code = {.struct_size = sizeof code, .name = name, .function = function};
#ifdef HAVE_IMAGES
    code.image = handlers_fatbin;
    code.image_bytes = handlers_fatbin_bytes;
#endif
#ifdef HAVE_HIP_IMAGES
    if (backend == RDL_BACKEND_HIP) {
        code.image = handlers_bundle;
        code.image_bytes = handlers_bundle_bytes;
    }
#endif
    rdl_handler *handler = NULL;
    assert_ok(rdl_handler_create(runtime, &code, &handler));
    return handler;
}

void restart(rdl_runtime_options options)
{
    if (runtime)
        assert_ok(rdl_runtime_shutdown(runtime, PATIENCE));
    options.struct_size = sizeof options;
    options.backend = options.backend ? options.backend : backend;
    assert_ok(rdl_runtime_create(&options, &runtime));
    probe_handler = HANDLER(probe);
}

static int set_up(void **state)
{
    (void)state;
    restart((rdl_runtime_options){0});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rdl_status status = runtime ? rdl_runtime_shutdown(runtime, PATIENCE) : RDL_OK;
    runtime = NULL;
    (void)unlink(checkpoint_path);
    return status;
}

void enlist(const char *name, CMUnitTestFunction test)
{
    if (test_count == LENGTH(tests))
        abort();
    tests[test_count++] = (struct CMUnitTest){name, test, set_up, tear_down, NULL};
}

rdl_actor *launch(const char *name, rdl_actor_options options)
{
    rdl_actor *actor = NULL;
    options.state_bytes = options.state_bytes ? options.state_bytes : sizeof(uint32_t);
    assert_ok(rdl_actor_launch(runtime, name, probe_handler, &options, &actor));
    return actor;
}

rdl_actor *activated(rdl_actor *actor)
{
    assert_ok(rdl_actor_activate(actor));
    return actor;
}

rdl_status try_send(rdl_actor *actor, uint32_t tag, uint32_t word)
{
    return rdl_actor_send(actor, &(rdl_message){&word, sizeof word, .tag = tag}, 0);
}

uint64_t send_word(rdl_actor *actor, uint32_t tag, uint32_t word)
{
    rdl_message message = {&word, sizeof word, .tag = tag};
    assert_ok(rdl_actor_send(actor, &message, PATIENCE));
    return message.id;
}

uint32_t receive_word(rdl_actor *actor)
{
    uint32_t word = 0;
    assert_ok(rdl_actor_receive(actor, &(rdl_message){&word, .capacity = sizeof word}, PATIENCE));
    return word;
}

uint32_t call_word(rdl_actor *actor, uint32_t tag, uint32_t word)
{
    uint32_t answer = 0;
    assert_ok(rdl_actor_call(actor, &(rdl_message){&word, sizeof word, .tag = tag},
                             &(rdl_message){&answer, .capacity = sizeof answer}, PATIENCE));
    return answer;
}

rdl_status try_receive(rdl_actor *actor, int64_t timeout)
{
    char data[64];
    return rdl_actor_receive(actor, &(rdl_message){data, .capacity = sizeof data}, timeout);
}

rdl_actor_info info_of(const rdl_actor *actor)
{
    rdl_actor_info info = {.struct_size = sizeof info};
    assert_ok(rdl_actor_get_info(actor, &info));
    return info;
}

rdl_runtime_metrics metrics(void)
{
    rdl_runtime_metrics found = {.struct_size = sizeof found};
    assert_ok(rdl_runtime_get_metrics(runtime, &found));
    return found;
}

rdl_buffer *buffer_of(const void *contents, size_t bytes)
{
    rdl_device *device = NULL;
    rdl_buffer *buffer = NULL;
    assert_ok(rdl_runtime_device(runtime, &device));
    assert_ok(rdl_buffer_create(device, bytes, &buffer));
    assert_ok(rdl_buffer_write(buffer, 0, contents, bytes));
    return buffer;
}

rdl_message reference_to(const rdl_buffer *buffer, uint32_t tag)
{
    return (rdl_message){rdl_buffer_address(buffer), rdl_buffer_size(buffer), .tag = tag,
                         .flags = RDL_MESSAGE_REFERENCE};
}

int64_t now(void)
{
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

void nap(int64_t duration)
{
    (void)usleep((useconds_t)(duration / 1000));
}

uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return *seed ^ *seed >> 32;
}

int main(int argc, char **argv)
{
    size_t chosen = 0;
    for (size_t i = 0; i < test_count && argc == 3; i++)
        if (fnmatch(argv[2], tests[i].name, FNM_EXTMATCH) == 0)
            tests[chosen++] = tests[i];
    if (chosen == 0) {
        (void)fprintf(stderr, "usage: %s cpu|cuda|hip PATTERN, which must match a test\n", argv[0]);
        return 2;
    }
    backend = strcmp(argv[1], "cpu") == 0   ? RDL_BACKEND_CPU
              : strcmp(argv[1], "hip") == 0 ? RDL_BACKEND_HIP
                                            : RDL_BACKEND_CUDA;
    if (!rdl_backend_available(backend)) {
        printf("skipped: %s\n", rdl_last_error());
        return 77;
    }
    char folder[4096];
    const char *temporary = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/roundel-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return 1;
    (void)snprintf(checkpoint_path, sizeof checkpoint_path, "%s/checkpoint", folder);
    int failures = _cmocka_run_group_tests("actors", tests, chosen, NULL, NULL);
    /* This fails if a checkpoint has left a draft behind. */
    return rmdir(folder) != 0 || failures != 0;
}

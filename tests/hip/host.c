/* What is particular to the hip back end, against the TEST DOUBLE of the runtime. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <roundel/actor.h>

#include "double/double.h"
#include "nccl/rccl.h"

#include <cmocka.h>

#define assert_status(call, wanted, text)                                                          \
    do {                                                                                           \
        rdl_status found = (call);                                                                 \
        if (found != (wanted) || !strstr(found ? rdl_last_error() : "", text))                     \
            fail_msg("%s gave %d: %s", #call, found, rdl_last_error());                            \
    } while (0)
#define assert_ok(call) assert_status(call, RDL_OK, "")

extern const char plus_one_source[], plus_one_bundle[];
extern const size_t plus_one_bundle_bytes;

static rdl_device *gpu(int ordinal)
{
    rdl_device *device = NULL;
    assert_ok(rdl_device_get(RDL_DEVICE_HIP, ordinal, &device));
    return device;
}

static void gpus_are_told_apart(void **state)
{
    (void)state;
    assert_string_equal(gpu(DOUBLE_GFX90A)->info.architecture, "gfx90a");
    assert_memory_not_equal(gpu(0)->uuid, gpu(1)->uuid, sizeof gpu(0)->uuid);
    for (int ordinal = 0; ordinal < DOUBLE_GFX1100; ordinal++)
        assert_ok(rdl_stream_synchronize(gpu(ordinal), NULL));
    assert_status(rdl_stream_synchronize(gpu(DOUBLE_GFX1100), NULL), RDL_UNSUPPORTED, "is gfx1100");
}

static void the_thread_is_left_as_it_was(void **state)
{
    (void)state;
    rdl_buffer *buffer = NULL;
    device_pointer where;
    int ordinal = -1;
    int mode = 0;
    assert_int_equal(hipSetDevice(DOUBLE_GFX906), HIP_OK);
    assert_status(rdl_buffer_create(gpu(1), SIZE_MAX / 2, &buffer), RDL_OUT_OF_MEMORY, "allocate");
    assert_ok(rdl_buffer_create(gpu(1), 64, &buffer));
    gpu(1)->ops->describe(gpu(1), rdl_buffer_address(buffer), &where);
    assert_int_equal(where.kind, DEVICE_MEMORY_OWN);
    gpu(0)->ops->describe(gpu(0), rdl_buffer_address(buffer), &where);
    assert_int_equal(where.kind, DEVICE_MEMORY_FOREIGN);
    gpu(0)->ops->describe(gpu(0), &where, &where);
    assert_int_equal(where.kind, DEVICE_MEMORY_PAGEABLE);
    assert_ok(rdl_buffer_destroy(buffer));
    assert_int_equal(hipGetDevice(&ordinal) | hipThreadExchangeStreamCaptureMode(&mode), HIP_OK);
    assert_int_equal(ordinal, DOUBLE_GFX906);
    assert_int_equal(mode, 0);
    assert_int_equal(hipGetLastError(), HIP_OK);
}

static void a_capture_is_refused(void **state)
{
    (void)state;
    rdl_comm *comm = NULL;
    rdl_stream stream = NULL;
    int word = 1;
    assert_ok(rdl_comm_create_all(1, (rdl_device *[]){gpu(0)}, NULL, &comm));
    assert_ok(rdl_stream_create(gpu(0), &stream));
    double_captured_stream = stream;
    assert_status(rdl_all_reduce(comm, &word, &word, 1, RDL_INT32, RDL_SUM, stream),
                  RDL_UNSUPPORTED, "HIP graph");
    double_captured_stream = NULL;
    (void)rdl_comm_destroy(comm);
    assert_ok(rdl_stream_destroy(gpu(0), stream));
}

static rdl_status load(int ordinal, rdl_handler_code code)
{
    rdl_runtime_options options = {
        .struct_size = sizeof options, .backend = RDL_BACKEND_HIP, .ordinal = ordinal};
    rdl_runtime *runtime = NULL;
    rdl_handler *handler = NULL;
    assert_ok(rdl_runtime_create(&options, &runtime));
    code.struct_size = sizeof code;
    code.name = code.name ? code.name : "plus_one";
    rdl_status status = rdl_handler_create(runtime, &code, &handler);
    assert_ok(rdl_runtime_shutdown(runtime, RDL_FOREVER));
    return status;
}

static void images_are_checked(void **state)
{
    (void)state;
    rdl_handler_code code = {.image = plus_one_bundle, .image_bytes = plus_one_bundle_bytes};
    for (int ordinal = 0; ordinal < DOUBLE_GFX1100; ordinal++)
        assert_ok(load(ordinal, code));
    code.name = "absent";
    assert_status(load(0, code), RDL_NOT_FOUND, "RDL_HANDLER(absent)");
    for (code.image_bytes /= 2; code.image_bytes >= 24; code.image_bytes /= 2)
        assert_status(load(0, code), RDL_INVALID_ARGUMENT, "cut short");
    assert_status(load(0, code), RDL_INVALID_ARGUMENT, "no code object");
}

static rdl_status launch(rdl_device *device, device_shape shape)
{
    device_kernel *kernel = NULL;
    uint32_t most = 0;
    assert_ok(device->ops->activate(device));
    assert_ok(device->ops->kernel_load(device, plus_one_bundle, plus_one_bundle_bytes,
                                       "rdl_actor_v1_plus_one", &kernel));
    rdl_status status = device->ops->kernel_fit(device, kernel, shape, &most);
    if (status == RDL_OK) {
        assert_ok(device->ops->kernel_launch(device, kernel, shape, &most, NULL));
        assert_memory_equal(&double_latest_launch.shape, &shape, sizeof shape);
        assert_int_equal(double_latest_launch.cooperative, shape.blocks > 1);
        assert_int_equal(most, 2 * DOUBLE_MULTIPROCESSORS);
    }
    device->ops->kernel_unload(device, kernel);
    return status;
}

static void several_blocks_cooperate(void **state)
{
    (void)state;
    assert_ok(launch(gpu(0), (device_shape){3, 64, 30000}));
    assert_ok(launch(gpu(DOUBLE_GFX906), (device_shape){1, 1024, 0}));
    assert_status(launch(gpu(DOUBLE_GFX906), (device_shape){2, 64, 0}), RDL_UNSUPPORTED,
                  "cooperative");
    assert_status(launch(gpu(0), (device_shape){1, 64, DOUBLE_SHARED_BYTES}), RDL_INVALID_ARGUMENT,
                  "shared memory");
}

static void rccl_uses_the_current_gpu(void **state)
{
    (void)state;
    ncclComm_t comm = NULL;
    ncclUniqueId id;
    int ordinal = -1;
    assert_int_equal(hipSetDevice(1), HIP_OK);
    assert_int_equal(ncclGetUniqueId(&id), ncclSuccess);
    assert_int_equal(ncclCommInitRank(&comm, 1, id, 0), ncclSuccess);
    assert_int_equal(ncclCommCuDevice(comm, &ordinal), ncclSuccess);
    assert_int_equal(ordinal, 1);
    assert_int_equal(ncclCommDestroy(comm), ncclSuccess);
}

static void rccl_trades_blocks(void **state)
{
    (void)state;
    static const int sent[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
    static const int wanted[2][8] = {{1, 2, 5, 6, 1, 5, 6, 0}, {3, 4, 7, 8, 2, 3, 4, 7}};
    static const size_t counts[2][2][2] = {{{1, 3}, {1, 2}}, {{2, 1}, {3, 1}}};
    ncclComm_t comms[2];
    int *memory[2];
    assert_int_equal(hipSetDevice(0), HIP_OK);
    assert_int_equal(ncclCommInitAll(comms, 2, (int[]){0, 0}), ncclSuccess);
    for (int r = 0; r < 2; r++) {
        assert_int_equal(hipMalloc((void **)&memory[r], sizeof *sent + sizeof *wanted), HIP_OK);
        memcpy(memory[r], sent[r], sizeof *sent);
        memset(memory[r] + 4, 0, sizeof *wanted);
    }
    assert_int_equal(ncclGroupStart(), ncclSuccess);
    for (int r = 0; r < 2; r++)
        assert_int_equal(ncclAllToAll(memory[r], memory[r] + 4, 2, ncclInt32, comms[r], NULL),
                         ncclSuccess);
    assert_int_equal(ncclGroupEnd() | ncclGroupStart(), ncclSuccess);
    size_t offsets[2][2][2] = {{{0, 1}, {0, 1}}, {{0, 2}, {0, 3}}};
    for (int r = 0; r < 2; r++)
        assert_int_equal(ncclAllToAllv(memory[r], counts[r][0], offsets[r][0], memory[r] + 8,
                                       counts[r][1], offsets[r][1], ncclInt32, comms[r], NULL),
                         ncclSuccess);
    assert_int_equal(ncclGroupEnd(), ncclSuccess);
    assert_int_equal(hipStreamSynchronize(NULL), HIP_OK);
    for (int r = 0; r < 2; r++) {
        assert_memory_equal(memory[r] + 4, wanted[r], sizeof *wanted);
        assert_int_equal(ncclCommDestroy(comms[r]), ncclSuccess);
        assert_int_equal(hipFree(memory[r]), HIP_OK);
    }
}

static const char *path_between(int first, int second)
{
    rdl_comm *comms[2];
    const char *path = "";
    int words[2] = {3, 4};
    assert_ok(rdl_comm_create_all(2, (rdl_device *[]){gpu(first), gpu(second)}, NULL, comms));
    assert_ok(rdl_comm_algorithm(comms[0], RDL_ALL_REDUCE, 1, RDL_INT32, &path));
    assert_ok(rdl_group_start());
    for (int r = 0; r < 2; r++)
        assert_ok(rdl_all_reduce(comms[r], &words[r], &words[r], 1, RDL_INT32, RDL_SUM, NULL));
    assert_ok(rdl_group_end());
    for (int r = 0; r < 2; r++) {
        assert_ok(rdl_comm_destroy(comms[r]));
        assert_int_equal(words[r], 7);
    }
    return path;
}

static void peer_access_is_used_where_it_is_allowed(void **state)
{
    (void)state;
    device_link link = DEVICE_LINK_BUS;
    assert_string_equal(path_between(DOUBLE_GFX90A, DOUBLE_GFX942), "peer_one_shot");
    assert_string_equal(path_between(DOUBLE_GFX90A, DOUBLE_GFX906), "leader");
    assert_ok(gpu(0)->ops->reach_peer(gpu(0), gpu(1)->uuid, true, &link));
    assert_int_equal(link, DEVICE_LINK_FABRIC);
    assert_int_equal(hipGetLastError(), HIP_OK);
    assert_ok(gpu(0)->ops->reach_peer(gpu(0), (unsigned char[16]){1}, false, &link));
    assert_int_equal(link, DEVICE_LINK_HIDDEN);
}

static rdl_status note_ordinal(void *ordinal)
{
    assert_int_equal(hipGetDevice(ordinal), HIP_OK);
    return RDL_TIMEOUT;
}

static void other_libraries_see_the_gpu_as_current(void **state)
{
    (void)state;
    int ordinal = -1;
    assert_int_equal(hipSetDevice(0), HIP_OK);
    assert_int_equal(gpu(1)->ops->as_current(gpu(1), note_ordinal, &ordinal), RDL_TIMEOUT);
    assert_int_equal(ordinal, 1);
    assert_int_equal(hipGetDevice(&ordinal), HIP_OK);
    assert_int_equal(ordinal, 0);
}

/* This program links our librccl.so.1, so the loader knows that name. */
static void the_vendor_is_rccl(void **state)
{
    (void)state;
    rdl_config *config = NULL;
    rdl_comm *comm = NULL;
    const char *algorithm = "";
    assert_ok(rdl_config_create(&config));
    assert_ok(rdl_config_set(config, "backend", "nccl"));
    assert_ok(rdl_config_set(config, "vendor_library", "auto"));
    assert_ok(rdl_comm_create_all(1, (rdl_device *[]){gpu(1)}, config, &comm));
    assert_ok(rdl_comm_algorithm(comm, RDL_ALL_REDUCE, 1, RDL_FLOAT32, &algorithm));
    assert_string_equal(algorithm, "vendor");
    assert_null(dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD));
    assert_ok(rdl_comm_destroy(comm));
    rdl_config_destroy(config);
}

/* With AMD's real hiprtc, which needs no GPU. */
static void source_compiles(void **state)
{
    (void)state;
    char log[4096] = "";
    rdl_handler_code code = {.source = plus_one_source, .log = log, .log_bytes = sizeof log};
    for (int ordinal = 0; ordinal < DOUBLE_GFX1100; ordinal++)
        assert_ok(load(ordinal, code));
    assert_string_equal(log, "");
    code.compile_options = (const char *[]){"-DSTEP=undeclared", NULL};
    assert_status(load(0, code), RDL_INVALID_ARGUMENT, "undeclared");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "hiprtc") == 0) {
        if (load(0, (rdl_handler_code){.source = ""}) == RDL_UNSUPPORTED) {
            printf("skipped: %s\n", rdl_last_error());
            return 77;
        }
        const struct CMUnitTest compiling[] = {cmocka_unit_test(source_compiles)};
        return cmocka_run_group_tests(compiling, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpus_are_told_apart),
        cmocka_unit_test(the_thread_is_left_as_it_was),
        cmocka_unit_test(a_capture_is_refused),
        cmocka_unit_test(peer_access_is_used_where_it_is_allowed),
        cmocka_unit_test(images_are_checked),
        cmocka_unit_test(several_blocks_cooperate),
        cmocka_unit_test(rccl_uses_the_current_gpu),
        cmocka_unit_test(rccl_trades_blocks),
        cmocka_unit_test(other_libraries_see_the_gpu_as_current),
        cmocka_unit_test(the_vendor_is_rccl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

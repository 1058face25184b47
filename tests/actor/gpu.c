/* What only a GPU has: code in several forms, neighbours, and faults. */
#include "rig.h"

extern const char plus_one_source[], plus_one_cubin[], plus_one_ptx[];
extern const size_t plus_one_cubin_bytes, plus_one_ptx_bytes;

static rdl_status load(rdl_handler_code code)
{
    code.struct_size = sizeof code;
    code.name = code.name ? code.name : "plus_one";
    return rdl_handler_create(runtime, &code, &probe_handler);
}

ACTOR_TEST(gpu_loads_images)
{
    assert_ok(load((rdl_handler_code){.image = plus_one_ptx, .image_bytes = plus_one_ptx_bytes}));
    assert_int_equal(call_word(START("ptx", PLAIN), 0, 1), 2);
    rdl_handler_code cubin = {.image = plus_one_cubin, .image_bytes = plus_one_cubin_bytes / 2};
    assert_status(load(cubin), RDL_INVALID_ARGUMENT, "cut short");
    assert_status(load((rdl_handler_code){.image = "junk", .image_bytes = 4}), RDL_DEVICE_ERROR,
                  "image");
    assert_status(load((rdl_handler_code){
                      .name = "absent", .image = plus_one_ptx, .image_bytes = plus_one_ptx_bytes}),
                  RDL_NOT_FOUND, "RDL_HANDLER(absent)");
    cubin.image_bytes = plus_one_cubin_bytes;
    if (load(cubin) != RDL_OK && strstr(rdl_last_error(), "NO_BINARY_FOR_GPU"))
        skip();
    assert_int_equal(call_word(START("cubin", PLAIN), 0, 1), 2);
}

ACTOR_TEST(gpu_compiles_source)
{
    char log[4096];
    rdl_handler_code code = {.source = plus_one_source,
                             .compile_options = (const char *[]){"-DSTEP=5", NULL},
                             .log = log,
                             .log_bytes = sizeof log};
    if (load(code) == RDL_UNSUPPORTED)
        skip();
    assert_string_equal(log, "");
    assert_int_equal(call_word(START("source", PLAIN), 0, 1), 6);
    code.compile_options = (const char *[]){"-DSTEP=undeclared", NULL};
    assert_status(load(code), RDL_INVALID_ARGUMENT, "undeclared");
    assert_contains(log, "undeclared");
}

/* Each of these waits for every kernel, and this actor never leaves by itself. */
ACTOR_TEST(gpu_serves_the_application_beside_a_resident_actor)
{
    restart((rdl_runtime_options){.idle_ns = RDL_FOREVER});
    rdl_actor *actor = START("resident", PLAIN);
    assert_int_equal(call_word(actor, COUNT, 1), 1);
    assert_ok(rdl_buffer_destroy(buffer_of("", 1)));
    assert_ok(load((rdl_handler_code){.image = plus_one_ptx, .image_bytes = plus_one_ptx_bytes}));
    rdl_device *device = NULL;
    rdl_comm *comms[2];
    assert_ok(rdl_runtime_device(runtime, &device));
    assert_ok(rdl_comm_create_all(2, (rdl_device *[]){device, device}, NULL, comms));
    for (int i = 0; i < 2; i++)
        assert_ok(rdl_comm_destroy(comms[i]));
    assert_int_equal(call_word(actor, COUNT, 1), 2);
    uint32_t pageable = 0;
    assert_status(
        rdl_actor_send(actor, &(rdl_message){&pageable, 4, .flags = RDL_MESSAGE_REFERENCE}, 0),
        RDL_INVALID_ARGUMENT, "cannot reach");
}

/* It spoils the process, so it runs alone. */
ACTOR_TEST(fault_fails_every_actor)
{
    rdl_actor *bystander = START("bystander", PLAIN);
    rdl_actor *culprit = START("culprit", PLAIN);
    send_word(culprit, FAULT, 16);
    assert_status(try_receive(culprit, PATIENCE), RDL_DEVICE_ERROR, "restart the process");
    assert_status(try_send(bystander, ECHO, 0), RDL_DEVICE_ERROR, "restart the process");
    assert_int_equal(metrics().live, 0);
}

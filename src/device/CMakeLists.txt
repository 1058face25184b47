roundel_layer(device buffer.c registry.c stream.c cpu/device.c cpu/event.c cpu/exchange.c
              cpu/memory.c cpu/stream.c cpu/team.c cuda/absent.c)
target_compile_definitions(roundel_device PRIVATE "CUDA_ABSENCE=\"it has no cuda back end\"")

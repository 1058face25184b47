include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

roundel_layer(actor checkpoint.c control.c cpu_engine.c cpu_runner.c edges.c fibers.c
              gpu_runner.c handles.c keeper.c launch.c lease.c lifecycle.c pool.c receive.c
              runtime.c send.c topics.c)

# The headers that a handler's source can include when it is compiled at run time.
foreach(header roundel actor handler engine/amdgcn engine/cuda engine/fold engine/hip
               engine/kernel engine/layout engine/loop engine/post engine/seat engine/team)
  cmake_path(GET header FILENAME name)
  roundel_embed(roundel_actor header_${name} ${PROJECT_SOURCE_DIR}/include/roundel/${header}.h)
endforeach()

add_executable(example-all-reduce all_reduce.c)
target_link_libraries(example-all-reduce PRIVATE roundel)

add_library(example_train_objects OBJECT train/main.c train/model.c train/text.c)
target_link_libraries(example_train_objects PUBLIC roundel m)

add_executable(example-train)
target_link_libraries(example-train PRIVATE example_train_objects)

add_executable(example-elastic train/elastic.c train/model.c train/text.c)
target_link_libraries(example-elastic PRIVATE roundel m)

foreach(example scoring solver)
  add_executable(example-${example} actors/${example}.c)
  roundel_add_handlers(example-${example} actors/${example}_handler.c)
  target_link_libraries(example-${example} PRIVATE roundel m)
endforeach()

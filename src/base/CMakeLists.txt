roundel_layer(base arena.c error.c thread.c wait.c)

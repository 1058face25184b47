roundel_layer(base arena.c error.c log.c parse.c settings.c text.c thread.c wait.c)

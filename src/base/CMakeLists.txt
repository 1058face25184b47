roundel_layer(base archive.c arena.c error.c log.c parse.c settings.c text.c thread.c wait.c)

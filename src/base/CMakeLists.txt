roundel_layer(base archive.c arena.c error.c log.c parse.c process.c settings.c sized.c text.c
              thread.c wait.c)

roundel_layer(link link.c)

roundel_layer(algo all_gather.c call.c choose.c direct.c tree.c two_shot.c)

roundel_layer(algo all_gather.c broadcast.c call.c call_kinds.c choose.c cost.c cube.c direct.c doubling.c
              halving.c placement.c relay.c slice.c tree.c two_shot.c)

roundel_layer(reduce scalar.c types.c units.c)

roundel_layer(comm about.c assembly.c check.c collectives.c communicator.c create.c federated.c
              group.c grow.c handle.c lifetime.c lineage.c newcomer.c operators.c recorder.c
              shrink.c split.c vendor.c watchdog.c)

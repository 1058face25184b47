roundel_layer(comm about.c assembly.c check.c collectives.c communicator.c create.c federated.c
              group.c handle.c lifetime.c operators.c recorder.c split.c watchdog.c)

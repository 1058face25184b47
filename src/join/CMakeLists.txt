roundel_layer(join invitation.c journal.c rendezvous.c rendezvous_host.c roster.c segment.c
              socket.c)

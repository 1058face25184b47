roundel_layer(join invitation.c journal.c rendezvous.c rendezvous_host.c roster.c segment.c
              socket.c)
target_sources(roundel_join PRIVATE address.c address_choice.c launcher.c launcher_kinds.c)

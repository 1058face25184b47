roundel_layer(join address.c address_choice.c attendance.c call_text.c council.c endpoint.c
              invitation.c journal.c launcher.c launcher_kinds.c ledger.c protocol.c rendezvous.c
              rendezvous_host.c roster.c segment.c snapshot.c socket.c)

if(TARGET OpenSSL::SSL)
  target_sources(roundel_join PRIVATE net/door.c net/gossip.c net/greeting.c net/line.c net/lobby.c
                 net/muster_guest.c net/muster_host.c net/network.c net/operator.c
                 net/reception.c net/switchboard.c)
  target_link_libraries(roundel_join PUBLIC OpenSSL::Crypto)
else()
  target_sources(roundel_join PRIVATE net/absent.c)
endif()

# The same scenarios over each network. `make test` has a sample, and `make test-slow` has more.

if(NOT TARGET OpenSSL::SSL)
  return() # this build has no network
endif()

set(tcp ranks --with transport=tcp)
set(tls ranks --with "transport=tcp tls=on")
set(fabric ranks --with transport=fabric)
set(on_hosts ${on_four_hosts} $<TARGET_FILE:ranks>)
set(uneven ${on_hosts} --hosts 0001222223)
set(interleaved ${on_hosts} --hosts 012)
set(in_twos ${on_hosts} --hosts 00112233)
set(in_fours ${on_hosts} --hosts 000011112222)
set(ipv6 ${on_hosts} --hosts 0011 --with "interface=fd77::/64 sockets=3")

set(failures deaths.* mismatches.* timeouts.* aborts.*)
set(only_processes ^*/threads/* ^*/mixed/* ^*/group/* ^*/cpus/*)
# A hundred start-ups, and two scenarios whose rank 0 need not be on the host that made the id.
set(left_out ^deaths.all_killed* ^startup.a_rank_joins_twice/rank0* ^communicators.an_id_made*)
set(property property.random_calls)
set(failure_sample deaths.killed_in_a_collective/rank2/* deaths.*forked_child_alive/*
                   mismatches.count/large/* mismatches.message/type/* timeouts.a_stopped_rank*
                   aborts.queued_collectives/by_rank1/* ${only_processes})

roundel_add_test(net.tcp.property ${tcp} ${property}/host/processes/[25] ${property}/host/threads/3
                 ${property}/host/group/4 ${property}/cpu/processes/3)
roundel_add_test(net.tls.property ${tls} ${property}/host/processes/3)
roundel_add_test(net.uneven.property ${uneven} ${property}/host/processes/7
                 ${property}/cpu/processes/5)
roundel_add_test(net.interleaved.property ${interleaved} ${property}/host/processes/5)
roundel_add_test(net.tcp.failures ${tcp} ${failures} startup.*/host/* ${only_processes}
                 ^deaths.all_killed* ^timeouts.*/cpu/*)
roundel_add_test(net.tls.failures ${tls} ${failure_sample})
roundel_add_test(net.uneven.failures ${on_hosts} --hosts 0011 ${failure_sample})
set(recovery shrinks.* growth.* ${only_processes})
roundel_add_test(net.interleaved.recovery ${interleaved} ${recovery} ^*/cpu/* ^shrinks.differing*)
roundel_add_test(net.tiers ${in_twos} tiers.*/cpus/*/4 tiers.pageable*/4
                 property.in_tiers/as_placed/cpus/processes/4)
roundel_add_test(net.fabric.sample ${fabric} spec.all_reduce/twos/host/processes/*
                 deaths.killed_in_a_collective/rank2/host/* mismatches.count/large/host/processes/2)

roundel_add_slow_test(net.tcp.everything ${tcp} * ${only_processes} ^property.*
                      ^deaths.* ^mismatches.* ^aborts.* ^startup.* ^timeouts.*/host/*
                      ^resources.more_ranks_than_cores/long/*)
# From nine ranks, fp8 has its widest first round, and a reduce goes on after halving.
roundel_add_slow_test(net.tcp.nine ${tcp} ${property}/host/processes/9)
roundel_add_slow_test(net.tls.more ${tls} ${failures} startup.*/host/* ${property}/cpu/processes/3
                      ${only_processes} ${left_out})
roundel_add_slow_test(net.tls.recovery ${tls} ${recovery})
roundel_add_slow_test(net.uneven.recovery ${on_hosts} --hosts 0011 ${recovery})
# The ways in which such libraries have failed their users, on the networks that have only samples.
set(known_cases results.bfloat16_rounds_once/*/processes/* results.min_and* results.unsigned*
                results.a_row* groups.all_to_all_with_zero* startup.a_rank_exits*
                deaths.a_forked_child_exits* aborts.two_communicators*/in_order/*
                mismatches.type/*/2 mismatches.operator/*/2 mismatches.root/reduce/*/2
                mismatches.collective/barrier/*/2 shrinks.a_killed*/rank2/* shrinks.one_aborts*
                growth.the_address*/id/* ${only_processes})
roundel_add_slow_test(net.tls.known_cases ${tls} ${known_cases})
roundel_add_slow_test(net.uneven.known_cases ${on_hosts} --hosts 0011 ${known_cases})
roundel_add_slow_test(net.fabric.known_cases ${fabric} ${known_cases})
# An endpoint takes a quarter of a second to open.
roundel_add_slow_test(net.fabric.more ${fabric} ${property}/host/processes/[23]
                      ${property}/cpu/processes/3 ${failure_sample})
roundel_add_slow_test(net.uneven.more ${uneven} ${property}/host/processes/16
                      ${property}/host/mixed/8 ${property}/cpus/processes/9)
roundel_add_slow_test(net.interleaved.more ${interleaved} ${property}/host/processes/8
                      ${property}/cpu/processes/7 ${failures} ${only_processes} ${left_out})
roundel_add_slow_test(net.ipv6 ${ipv6} ${property}/host/processes/4 communicators.*/host/*
                      ${failure_sample} ${left_out})
roundel_add_slow_test(net.tiers.more ${in_fours} tiers.*/processes/* property.in_tiers/*/mixed/8
                      property.in_tiers/*/cpus/processes/12)
roundel_add_slow_test(net.tiers.three_hosts ${in_twos} property.in_tiers/*/cpu/processes/6)
set(always_tiered ${on_hosts} --hosts 0011 --with algorithm=two_shot)
set(tier_failures ${failures} shrinks.* streams.* groups.* ${left_out} ^*/threads/* ^*/group/*
                  ^*/host/* ^*/[1235-9] ^*/16)
roundel_add_slow_test(net.tiers.failures ${always_tiered} ${tier_failures})

roundel_add_test(net.tiers.cuda ${in_twos} --cuda tiers.*/4 property.in_tiers/*/4)
roundel_add_test(net.tiers.failures.cuda ${always_tiered} --cuda ${tier_failures})
set_tests_properties(net.tiers.cuda net.tiers.failures.cuda PROPERTIES LABELS cuda RESOURCE_LOCK gpu)
set_tests_properties(net.tiers.cuda PROPERTIES ENVIRONMENT ${queues})
foreach(network tcp tls fabric uneven)
  roundel_add_test(net.${network}.cuda ${${network}} --cuda ${property}/cuda/processes/5
                   ${failure_sample} ${known_cases})
  set_tests_properties(net.${network}.cuda PROPERTIES LABELS cuda RESOURCE_LOCK gpu)
endforeach()

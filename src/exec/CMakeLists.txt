roundel_layer(exec batch.c
  bridge/bridge.c bridge/copies.c bridge/enqueue.c bridge/jobs.c bridge/mates.c bridge/rounds.c
  bridge/tier_stream.c bridge/tiers.c bridge/worker.c
  host/brief.c host/collective.c host/far.c host/host.c host/message.c host/parcel.c host/queue.c
  device/connect.c device/device_executor.c device/enqueue.c device/exchange.c device/exports.c
  device/gate.c device/graphs.c device/handover.c device/keeper.c device/linger.c device/messages.c
  device/order.c device/part.c device/peer_round.c device/peer_start.c device/peer_trial.c
  device/release.c device/round.c device/routes.c device/team.c device/watch.c)

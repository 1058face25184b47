#!/bin/sh
# Usage: on_all_hosts.sh HOSTS RANKS PROGRAM [ARGUMENT...]
#
# Runs one job of RANKS ranks on each of HOSTS hosts (see hosts.sh). BUILD_DIR names the build tree.
set -eu
here=$(dirname "$0")
roundel=${BUILD_DIR:-$here/../build}/bin/roundel

if [ "${1:-}" != --inside ]; then
    if [ $# -lt 3 ] || [ ! -x "$roundel" ]; then
        echo "usage: on_all_hosts.sh HOSTS RANKS PROGRAM...   (after make, which builds $roundel)" >&2
        exit 2
    fi
    exec "$here/hosts.sh" "$1" "$0" --inside "$@"
fi

hosts=$2
ranks=$3
shift 3
launchers=
for index in $(seq 0 $((hosts - 1))); do
    ROUNDEL_INTERFACE=eth0 "$here/on_host.sh" "host$index" "$roundel" run -n "$ranks" --bind none \
        --nnodes "$hosts" --node-rank "$index" --rendezvous host0 "$@" &
    launchers="$launchers $!"
done
status=0
for launcher in $launchers; do
    wait "$launcher" || status=$?
done
exit "$status"

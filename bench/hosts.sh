#!/bin/sh
# Usage: hosts.sh COUNT COMMAND...
#
# Makes COUNT hosts out of namespaces, and runs COMMAND on the first. They reach only each other,
# and go when COMMAND ends, with whatever runs on them. Without the right to make them, the status
# is 77. on_host.sh runs a command on another of them.
#
#   host0 (10.77.0.1, and as host0-v6 fd77::1)   eth0 ---- port0 \
#   host1 (10.77.0.2, and as host1-v6 fd77::2)   eth0 ---- port1 -- the bridge in "switch"
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "${1:-}" != --inside ]; then
    if [ $# -lt 2 ] || ! { [ "$1" -ge 1 ] && [ "$1" -le 250 ]; } 2>/dev/null; then
        echo "usage: hosts.sh COUNT COMMAND...   (COUNT is from 1 to 250)" >&2
        exit 2
    fi
    apart="unshare --net --mount --pid --fork --kill-child --mount-proc"
    [ "$(id -u)" = 0 ] || apart="$apart --map-root-user"
    if ! $apart sh -ec 'mount -t tmpfs run /run; ip netns add a; ip link add type veth
                        ip link add type bridge'; then
        echo "hosts.sh: cannot make network namespaces here; it takes iproute2, and root" >&2
        exit 77
    fi
    exec $apart "$0" --inside "$@"
fi

count=$2
shift 2
mount -t tmpfs run /run
mkdir /run/uts
printf '127.0.0.1 localhost\n::1 localhost-v6\n' >/run/hosts
ip netns add switch
ip -n switch link add name bridge0 up type bridge

index=0
while [ "$index" -lt "$count" ]; do
    host=host$index
    number=$((index + 1))
    printf '10.77.0.%d %s\nfd77::%d %s-v6\n' "$number" "$host" "$number" "$host" >>/run/hosts
    touch "/run/uts/$host"
    unshare --uts="/run/uts/$host" hostname "$host"
    ip netns add "$host"
    ip -n switch link add name "port$index" up master bridge0 type veth peer name eth0 netns "$host"
    ip -n "$host" -batch - <<END
link set lo up
link set eth0 up
address add 10.77.0.$number/24 dev eth0
address add fd77::$number/64 dev eth0 nodad
END
    index=$number
done
mount --bind /run/hosts /etc/hosts

# The kernel may take a second to notice that a link has come up.
until [ "$(bridge -n switch link | grep -c forwarding)" -eq "$count" ] &&
    [ "$(ip -all netns exec ip -brief link show eth0 2>/dev/null | grep -c ' UP ')" -eq "$count" ]; do
    sleep 0.05
done

# This shell stays, to collect orphans as the first process of a namespace must.
status=0
"$(dirname "$0")/on_host.sh" host0 "$@" || status=$?
exit "$status"

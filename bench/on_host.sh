#!/bin/sh
# Usage: on_host.sh HOST COMMAND...   runs COMMAND on one of the hosts of hosts.sh, such as host1
PATH=$PATH:/usr/sbin:/sbin
exec nsenter --uts="/run/uts/${1:?usage: on_host.sh HOST COMMAND...}" ip netns exec "$@"

#!/bin/sh
# Usage: with_delay.sh TIME COMMAND...
#
# Runs COMMAND on a host of its own (see hosts.sh), where ROUNDEL_INTERFACE names an interface on
# which every packet takes TIME, such as 1ms. A round trip takes twice that. BUILD_DIR names the
# build tree. Unlike tc's netem, which many kernels lack, this needs only TUN interfaces.
set -eu
PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$0")
line=${BUILD_DIR:-$here/../build}/bin/roundel-delay-line
address=10.78.0.1

if [ "${1:-}" != --inside ]; then
    if [ $# -lt 2 ] || [ ! -x "$line" ]; then
        echo "usage: with_delay.sh TIME COMMAND...   (after make, which builds $line)" >&2
        exit 2
    fi
    "$line" "$1"
    exec "$here/hosts.sh" 1 "$0" --inside "$@"
fi

# The kernel would hand packets for its own address straight back. Now only those that have been
# through the line go by the local table.
if ! ip -batch - <<END; then
tuntap add mode tun name slow0
link set slow0 up mtu 65520 txqueuelen 10000
address add $address/24 dev slow0
route add $address dev slow0 table 100
rule add preference 10 iif slow0 lookup local
rule add preference 20 to $address lookup 100
rule add preference 30 lookup local
rule delete preference 0
END
    echo "with_delay.sh: this needs /dev/net/tun, and routing rules in the kernel" >&2
    exit 77
fi
echo 1 >/proc/sys/net/ipv4/conf/slow0/accept_local
echo 0 | tee /proc/sys/net/ipv4/conf/all/rp_filter >/proc/sys/net/ipv4/conf/slow0/rp_filter

"$line" "$2" slow0 &
until ip -brief link show slow0 | grep -q ' UP '; do
    kill -0 $!
    sleep 0.05
done
shift 2
ROUNDEL_INTERFACE=slow0 "$@"

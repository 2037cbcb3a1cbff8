#!/bin/sh
# Left in place, the network that the kernel arguments made would pass for the keyfiles' work.

systemctl stop nm-initrd.service
for link in /sys/class/net/*; do
    name=${link##*/}
    if [ -e "$link/device" ]; then
        ip address flush dev "$name"
        ip link set "$name" down
    elif [ -d "$link" ] && [ "$name" != lo ]; then
        ip link delete "$name"
    fi
done
rm -rf /run/NetworkManager

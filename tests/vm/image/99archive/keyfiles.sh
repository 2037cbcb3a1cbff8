#!/bin/sh
# The archive's keyfiles replace all that the kernel arguments made.

if [ -d /etc/coreos-firstboot-network ]; then
    rm -f /run/NetworkManager/system-connections/*
    cp -p /etc/coreos-firstboot-network/* /run/NetworkManager/system-connections/
fi

#!/bin/sh
# CoreOS brings the network up when Ignition asks for it, and this guest must be told.

if [ -e /config.ign ]; then
    mkdir -p /usr/lib/ignition /etc/cmdline.d
    cp /config.ign /usr/lib/ignition/user.ign
    echo rd.neednet=1 >/etc/cmdline.d/archive.conf
fi

#!/bin/sh
# Runs in the booted guest. Each line of its output is "TOPIC: TEXT", and the last is "end: of report".

report() {
    topic=$1
    shift
    "$@" 2>&1 | sed "s/^/$topic: /"
}

chronyc -n waitsync 180 0 0 1 >/dev/null
# This joins the job that the boot queued, and returns when that is done.
systemctl start kubelet.service

report hostname cat /proc/sys/kernel/hostname /etc/hostname
report addresses ip -json -4 address
report links ip -json -details link
report profiles nmcli --terse --fields DEVICE,FILENAME connection show --active
report tracking chronyc -n tracking
report ntpdata chronyc -n ntpdata
report kubelet cat /run/clock-at-kubelet-start
echo 'end: of report'

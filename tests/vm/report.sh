#!/bin/sh
# Runs in the booted guest. Each line of its output is "TOPIC: TEXT", and the last is "end: of report".

tell() {
    topic=$1
    shift
    "$@" 2>&1 | sed "s/^/$topic: /"
}

chronyc -n waitsync 180 0 0 1 >/dev/null
# This joins the job that the boot queued, and returns when that is done.
systemctl start kubelet.service

tell hostname cat /proc/sys/kernel/hostname /etc/hostname
tell addresses ip -json -4 address
tell links ip -json -details link
tell profiles nmcli --terse --fields DEVICE,FILENAME connection show --active
tell tracking chronyc -n tracking
tell ntpdata chronyc -n ntpdata
tell kubelet cat /run/clock-at-kubelet-start
echo 'end: of report'

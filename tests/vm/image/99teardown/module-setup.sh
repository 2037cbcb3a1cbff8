#!/usr/bin/env bash
# A dracut module that takes the initramfs's network down before the real root starts, as CoreOS does.

install() {
    inst_multiple ip rm
    inst_hook pre-pivot 99 "${moddir:?}/teardown.sh"
}

#!/usr/bin/env bash
# A dracut module that takes the config and the keyfiles from an appended archive, as CoreOS's live initramfs does.

install() {
    inst_multiple cp mkdir rm
    inst_hook cmdline 00 "${moddir:?}/config.sh"
    inst_hook pre-udev 99 "${moddir:?}/keyfiles.sh"
}

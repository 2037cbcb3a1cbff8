variant: fcos
version: 1.7.0
ignition:
  config:
    merge: [{inline: '{"ignition": {"version": "3.6.0"}}'}, {local: child.ign}]
boot_device:
  layout: aarch64
  luks: {tpm2: true, tang: [{url: "http://tang.test", thumbprint: a}], threshold: 2}
  mirror: {devices: [/dev/sda, /dev/sdb]}
grub:
  users: [{name: root, password_hash: grub.pbkdf2.sha512.1.A}]
passwd:
  users: [{name: core, ssh_authorized_keys_local: [key.pub]}]
storage:
  disks:
  - {device: /dev/sda, partitions: [{label: root-1, size_mib: 8192}, {label: var-1, number: 0}]}
  files:
  - {path: /etc/app/a/b, mode: 0600}
  - {path: /etc/motd, contents: {inline: hello}, append: [{local: motd}]}
  filesystems:
  - {device: /dev/mapper/data, path: /var/data, format: xfs, mount_options: [ro], with_mount_unit: true}
  - {device: /dev/sdc, format: swap, with_mount_unit: true}
  luks:
  - {name: data, device: /dev/sdd, key_file: {local: key}, clevis: {tang: [{url: "http://tang.test", thumbprint: a}]}}
  trees:
  - {local: app, path: /etc/app, user: {name: core}, dir_mode: 0750}
systemd:
  units:
  - {name: var-data.mount, dropins: [{name: a.conf, contents_local: a.conf}]}
---
variant: openshift
version: 4.19.0
metadata:
  name: 99-worker
  labels: {machineconfiguration.openshift.io/role: worker}
openshift: {fips: true, kernel_arguments: [rd.luks.key=/etc/luks/cex.key], extensions: [usbguard], kernel_type: realtime}
boot_device:
  layout: s390x-eckd
  luks: {device: /dev/dasda, cex: {enabled: true}}
---
variant: flatcar
version: 1.1.0
kernel_arguments: {should_exist: [quiet]}
storage:
  links: [{path: /c, overwrite: true}]
  trees: [{local: .}]

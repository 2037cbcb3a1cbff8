ignition:
  version: 3.6.0
  config: {merge: [{source: "https://example.com/a", httpHeaders: [{name: A, value: b}]}]}
  proxy: {httpsProxy: "https://proxy:3128", noProxy: [example.com]}
  security: {tls: {certificateAuthorities: [{source: "https://example.com/ca"}]}}
  timeouts: {httpTotal: 5}
kernelArguments: {shouldExist: [a], shouldNotExist: [b]}
---
ignition: {version: 3.6.0}
storage:
  disks:
  - {device: /dev/sda, wipeTable: true, partitions: [{number: 1, label: a, sizeMiB: 8, startMiB: 1}, {label: b}]}
  raid: [{name: md, level: raid1, devices: [/dev/sdb, /dev/sdc], spares: 1}]
  filesystems: [{device: /dev/md/md, format: xfs, path: /var, label: var, options: [-f], wipeFilesystem: true}]
  files: [{path: /var/a, contents: {source: "data:,a"}}]
---
ignition: {version: 3.6.0}
storage:
  luks:
  - {name: a, device: /dev/sda, discard: true, clevis: {tpm2: true, threshold: 1, tang: [{url: "http://t", thumbprint: a}]}}
  - {name: b, device: /dev/sdb, keyFile: {source: "data:,k"}, clevis: {custom: {pin: sss, config: "{}"}}}
  - {name: c, device: /dev/sdc, cex: {enabled: true}}
---
ignition: {version: 3.4.0}
storage:
  files:
  - {path: /a, mode: 420, overwrite: true, user: {name: core}, group: {id: 1}, contents: {source: "data:,a"}}
  - {path: /b, append: [{source: "data:;base64,H4sIAAAAAAAAAwMAAAAAAAAAAAA=", compression: gzip}]}
  - path: /c
    contents: {source: "data:,", verification: {hash: sha256-e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855}}
  directories: [{path: /d, mode: 1023}]
  links: [{path: /e, target: /a, hard: false}]
---
ignition: {version: 3.2.0}
systemd:
  units:
  - {name: a.service, enabled: true, contents: "[Install]\nWantedBy=b.target\n", dropins: [{name: a.conf, contents: "[Unit]\n"}]}
  - {name: b.timer, mask: true}
passwd:
  users: [{name: core, uid: 1000, groups: [wheel], sshAuthorizedKeys: [a], passwordHash: x, shouldExist: true}]
  groups: [{name: a, gid: 5, system: true}]
---
ignition: {version: 2.2.0, config: {append: [{source: "https://example.com/a"}]}}
storage:
  disks: [{device: /dev/sda, wipeTable: true}]
  raid: [{name: md, level: raid1, devices: [/dev/sdb, /dev/sdc]}]
---
ignition: {version: 2.2.0}
storage:
  files:
  - {filesystem: root, path: /a, mode: 420, contents: {source: "data:,a"}}
  - {filesystem: root, path: /b, mode: 420, append: true, contents: {source: "data:,b"}}
  directories: [{filesystem: root, path: /d, mode: 493}]
  links: [{filesystem: root, path: /e, target: /a}]
systemd: {units: [{name: a.service, enable: true}, {name: a.service, dropins: [{name: a.conf, contents: ""}]}]}
passwd: {users: [{name: core, sshAuthorizedKeys: [a]}, {name: core, sshAuthorizedKeys: [b]}]}
networkd: {units: []}

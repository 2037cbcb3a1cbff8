# What the property test of keyfiles draws from: every supported type of interface, and every option of NMState.
#
# A group has a state that renders clean, and values for places in it, both good and bad. A place that does not
# start with a slash is in the first interface. An index past a list's end adds an item, and FIRST stands for
# the first interface's name. A group with `is-type` also takes the options of `every interface`.

every interface:
  options:
    description: [uplink, " a;b\\c #", "ü"]
    profile-name: [Wired 1, "a;b"]
    state: [up, down]
    identifier: [name, mac-address, pci-address]
    pci-address: ["0000:00:1f.6"]
    mac-address: ["52:54:00:aa:bb:cc", "00:00:00:00:00:00"]
    mtu: [0, 67, 1279, 9000, 65536]
    wait-ip: [any, ipv4, ipv6, ipv4+ipv6]
    accept-all-mac-addresses: [true, false]
    controller: ["", missing]
    lldp/enabled: [true, false]
    ipv4: [{dhcp: true}, {enabled: true}, {address: [{ip: 192.0.2.10, prefix-length: 24}]}]
    ipv6: [{dhcp: true, autoconf: true}, {enabled: true}, {address: [{ip: "2001:db8::10", prefix-length: 64}]}]
    ethtool/feature: [{rx-gro: false}]
    ovs-db/external_ids: [{a: b}]
    802.1x: [{identity: me, eap-methods: [md5], password: x}]
    /interfaces/9:
    - {name: top, type: bond, link-aggregation: {mode: active-backup, port: [FIRST]}}
    - {name: top, type: linux-bridge, bridge: {port: [{name: FIRST}]}}
    - {name: top, type: ovs-bridge, bridge: {port: [{name: FIRST}]}}
    - {name: top, type: vrf, vrf: {route-table-id: 7, port: [FIRST]}}
    - {name: top, type: vlan, vlan: {id: 7, base-iface: FIRST}}

ethernet:
  is-type: true
  state: {interfaces: [{name: e1}]}
  options:
    ethernet/auto-negotiation: [true, false]
    ethernet/speed: [0, 1000]
    ethernet/duplex: [full, half]
    ethernet:
    - {auto-negotiation: false, speed: 1000}
    - {auto-negotiation: false, duplex: half}
    - {auto-negotiation: false, speed: 0, duplex: full}
    - {auto-negotiation: false, speed: 100, duplex: half}
    ethernet/sr-iov/drivers-autoprobe: [true, false]
    veth/peer: [e2]
    /interfaces/0:
    - {name: e1, identifier: mac-address, mac-address: "52:54:00:00:00:01"}
    - {name: e1, identifier: pci-address, pci-address: "0000:00:1f.6"}

sr-iov:
  state: {interfaces: [{name: e1, ethernet: {sr-iov: {total-vfs: 2, vfs: [{id: 1}]}}}]}
  options:
    ethernet/sr-iov/total-vfs: [0, 1, 8, null]
    ethernet/sr-iov/vfs: [[], [{id: 0, trust: true}, {id: 0, trust: false}]]
    ethernet/sr-iov/vfs/0/id: [0, 2]
    ethernet/sr-iov/vfs/0/mac-address: ["52:54:00:aa:bb:01"]
    ethernet/sr-iov/vfs/0/spoof-check: [true, false]
    ethernet/sr-iov/vfs/0/trust: [true]
    ethernet/sr-iov/vfs/0/min-tx-rate: [0, 200]
    ethernet/sr-iov/vfs/0/max-tx-rate: [0, 100]
    ethernet/sr-iov/vfs/0/vlan-id: [0, 7]
    ethernet/sr-iov/vfs/0/qos: [0, 5, 4294967295]
    ethernet/sr-iov/vfs/0/vlan-proto: [802.1q, 802.1ad]

ethtool:
  state: {interfaces: [{name: e1}]}
  options:
    ethtool/feature: [{tso: false, rx-checksum: true, highdma: true}, {no-such-feature: true}]
    ethtool/pause: [{autoneg: true, rx: true}, {autoneg: false, rx: true, tx: false}, {tx: true}]
    ethtool/ring: [{rx: 4096, tx: 0, rx-jumbo: 1, rx-mini: 1}, {rx-max: 8192}]
    ethtool/fec: [{auto: true}, {auto: false, mode: rs}]
    ethtool/coalesce:
    - {adaptive-rx: true, adaptive-tx: false}
    - {pkt-rate-high: 1, pkt-rate-low: 2, sample-interval: 3, stats-block-usecs: 4}
    - {rx-frames: 1, rx-frames-high: 2, rx-frames-irq: 3, rx-frames-low: 4}
    - {rx-usecs: 1, rx-usecs-high: 2, rx-usecs-irq: 3, rx-usecs-low: 4}
    - {tx-frames: 1, tx-frames-high: 2, tx-frames-irq: 3, tx-frames-low: 4}
    - {tx-usecs: 1, tx-usecs-high: 2, tx-usecs-irq: 3, tx-usecs-low: 4294967295}

802.1x with a certificate:
  state:
    interfaces:
    - name: e1
      802.1x: {identity: me, eap-methods: [tls], client-cert: /etc/pki/me.crt, private-key: /etc/pki/me.key}
  options: &eap
    802.1x/identity: ["", null, " a\\b"]
    802.1x/eap-methods: [[], null, [tls], [peap], [ttls], [leap], [md5], [pwd], [fast], [sim], [external], [TLS], [tls, peap]]
    802.1x/client-cert: ["", null, me.crt, "/a;b", /etc/pki/me.p12]
    802.1x/private-key: ["", null, me.key, /etc/pki/me.p12]
    802.1x/ca-cert: ["", /etc/pki/ca.crt, ca, "file:///etc/pki/ca.crt", "pkcs11:token=a"]
    802.1x/private-key-password: ["", secret]
    802.1x/password: ["", secret]
    802.1x/phase2-auth: ["", null, pap, chap, mschap, mschapv2, gtc, otp, md5, tls, MSCHAPV2]

802.1x with a password:
  state:
    interfaces: [{name: e1, 802.1x: {identity: me, eap-methods: [peap], phase2-auth: mschapv2, password: x}}]
  options: *eap

dynamic addresses:
  state: {interfaces: [{name: e1, ipv4: {dhcp: true}, ipv6: {dhcp: true, autoconf: true}}]}
  options:
    ipv4/dhcp-client-id: [ll, iaid+duid, "", mine, "01:02:03", "a;b"]
    ipv4/dhcp-send-hostname: [true, false]
    ipv4/dhcp-custom-hostname: ["", node, node.example.com, node.example.com.]
    ipv4/auto-dns: [true, false]
    ipv4/auto-gateway: [false]
    ipv4/auto-routes: [false]
    ipv4/auto-route-table-id: [0, 100, 4294967295]
    ipv4/auto-route-metric: [-1, 0, 4294967295]
    ipv4/prefix-route-metric: [-1, 100]
    ipv4/forwarding: [true, false]
    ipv4/allow-extra-address: [false]
    ipv4/address: [[{ip: 192.0.2.10, prefix-length: 32}]]
    ipv6/autoconf: [false]
    ipv6/dhcp: [false]
    ipv6/dhcp-duid: [ll, llt, en, uuid, "", mine, lease, stable-ll, "00:01", "00:03:00:01:52:54:00:aa:bb:cc"]
    ipv6/addr-gen-mode: [eui64, stable-privacy, default, "2", other]
    ipv6/token: ["::1", "::", "", "2001:db8::1", "::0.0.0.9", one]
    ipv6/dhcp-send-hostname: [false]
    ipv6/dhcp-custom-hostname: [node, node.example.com]
    ipv6/auto-dns: [false]
    ipv6/auto-gateway: [false]
    ipv6/auto-routes: [false]
    ipv6/auto-route-table-id: [100]
    ipv6/auto-route-metric: [0, 100]
    /dns-resolver/config: [{search: [example.com]}, {options: [rotate]}, {server: [192.0.2.53]}]

static addresses:
  state:
    interfaces:
    - name: e1
      ipv4: {address: [{ip: 192.0.2.10, prefix-length: 24}]}
      ipv6: {address: [{ip: "2001:db8::10", prefix-length: 64}]}
    dns-resolver: {config: {server: [192.0.2.53]}}
  options:
    ipv4/address/0/prefix-length: [1, 32]
    ipv4/address/0/ip: [127.0.0.2, 169.254.0.1, 255.255.255.255]
    ipv4/address/0/valid-life-time: [forever]
    ipv4/address/0/preferred-life-time: [forever, 30sec]
    ipv4/address/0/mptcp-flags: [[signal]]
    ipv4/address/1: [{ip: 192.0.2.10, prefix-length: 24}, {ip: 192.0.2.10, prefix-length: 25}]
    ipv6/address/0/ip: ["fe80::1", "::1", "::ffff:192.0.2.1"]
    ipv6/address/0/prefix-length: [128]
    ipv6/token: ["::1"]
    ipv6/addr-gen-mode: [stable-privacy]
    /dns-resolver/config/server:
    - []
    - ["2001:db8::53", 192.0.2.53]
    - [192.0.2.53, "2001:db8::53", 192.0.2.54]
    - [192.0.2.53, 192.0.2.53]
    - ["fe80::1%e1"]
    - [0.0.0.0]
    /dns-resolver/config/search: [[example.com, "~."], [a, a]]
    /dns-resolver/config/options:
    - [debug, edns0, inet6, ip6-bytestring, ip6-dotint, no-check-names, no-ip6-dotint, no-reload]
    - [no-tld-query, rotate, single-request, single-request-reopen, trust-ad, use-vc]
    - [no-aaaa]
    - ["ndots:2", "timeout:1", "attempts:3"]
    - ["ndots:x"]
    - ["ndots:"]
    - ["ndots:1", "ndots:2"]
    - [ndots]

only a link-local IPv6 address:
  state:
    interfaces: [{name: e1, ipv4: {dhcp: true}, ipv6: {address: [{ip: "fe80::2", prefix-length: 64}]}}]
  options:
    /dns-resolver/config: [{server: ["2001:db8::53"]}, {server: ["fe80::1%e1"]}, {search: [example.com]}, {options: [rotate]}]
    /routes/config: [[{destination: "::/0", next-hop-address: "fe80::1", next-hop-interface: e1}]]

routes:
  state:
    interfaces:
    - name: e1
      ipv4: {address: [{ip: 192.0.2.10, prefix-length: 24}]}
      ipv6: {address: [{ip: "2001:db8::10", prefix-length: 64}]}
    routes:
      config:
      - {destination: 198.51.100.0/24, next-hop-address: 192.0.2.1, next-hop-interface: e1}
      - {destination: "2001:db8:5::/48", next-hop-address: "2001:db8::1", next-hop-interface: e1}
  options:
    /routes/config/0/destination: [0.0.0.0/0, 198.51.100.7/24, 198.51.100.7, 0.0.0.0/8]
    /routes/config/0/next-hop-address: [null, 0.0.0.0]
    /routes/config/0/metric: [-1, 0, 4294967295]
    /routes/config/0/table-id: [0, 255, 4294967295]
    /routes/config/0/weight: [0, 1, 256, 257]
    /routes/config/0/route-type: [blackhole, unreachable, prohibit]
    /routes/config/0/source: [192.0.2.10, 0.0.0.0]
    /routes/config/0/cwnd: [0, 10]
    /routes/config/0/initcwnd: [0, 10]
    /routes/config/0/initrwnd: [10]
    /routes/config/0/mtu: [0, 1400]
    /routes/config/0/lock-mtu: [true, false]
    /routes/config/0/quickack: [true]
    /routes/config/0/advmss: [0, 1300]
    /routes/config/0/vrf-name: [missing]
    /routes/config/1/destination: ["::/0"]
    /routes/config/1/next-hop-address: [null, "::", "fe80::1"]
    /routes/config/1/metric: [0]
    /routes/config/1/weight: [2]
    /routes/config/1/source: ["2001:db8::10"]
    /routes/config/2:
    - {destination: 203.0.113.0/24, route-type: blackhole}
    - {destination: "2001:db8:6::/48", route-type: prohibit, next-hop-interface: lo}
    - {destination: 203.0.113.0/24, route-type: unreachable, weight: 2}

route rules:
  state:
    interfaces: [{name: e1, ipv4: {dhcp: true}, ipv6: {dhcp: true, autoconf: true}}]
    route-rules: {config: [{ip-from: 192.0.2.0/24}]}
  options:
    /route-rules/config/0: [{family: ipv4}, {family: ipv6}, {ip-to: "2001:db8::/32"}, {family: unknown}]
    /route-rules/config/1: [{family: ipv4, action: prohibit, suppress-prefix-length: 0}]
    /route-rules/config/0/family: [ipv4, ipv6]
    /route-rules/config/0/ip-from: [0.0.0.0/0, 192.0.2.7/24, 192.0.2.7, 192.0.2.7/0]
    /route-rules/config/0/ip-to: [198.51.100.0/24, 0.0.0.0/0]
    /route-rules/config/0/priority: [-1, 0, 2147483647]
    /route-rules/config/0/route-table: [0, 100, 4294967295]
    /route-rules/config/0/fwmark: [0, 16, "0xff"]
    /route-rules/config/0/fwmask: [0, 255]
    /route-rules/config/0/action: [blackhole, unreachable, prohibit]
    /route-rules/config/0/iif: [e1]
    /route-rules/config/0/suppress-prefix-length: [0, 32, 33, 129, 4294967295]

bond:
  is-type: true
  state: {interfaces: [{name: b0, type: bond, link-aggregation: {mode: active-backup, port: [e1, e2]}}]}
  options: &bond
    link-aggregation/mode: [balance-rr, active-backup, balance-xor, broadcast, 802.3ad, balance-tlb, balance-alb, lacp, 1, unknown]
    link-aggregation/ports-config:
    - [{name: e1, priority: -5}, {name: e2, queue-id: 1}]
    - [{name: e1, queue-id: 65535}, {name: e2}]
    link-aggregation/options/ad_actor_sys_prio: [0, 65535]
    link-aggregation/options/ad_actor_system: ["52:54:00:aa:bb:cc", "00:00:00:00:00:00", "", x]
    link-aggregation/options/ad_select: [stable, 2]
    link-aggregation/options/ad_user_port_key: [0, 1023, 1024]
    link-aggregation/options/all_slaves_active: [dropped, delivered]
    link-aggregation/options/arp_all_targets: [any, all]
    link-aggregation/options/arp_interval: [0, 100, 2147483648]
    link-aggregation/options/arp_ip_target: ["", 192.0.2.1, "192.0.2.1,192.0.2.2", "192.0.2.1 192.0.2.2", gateway, "2001:db8::1"]
    link-aggregation/options/arp_missed_max: [0, 2, 5]
    link-aggregation/options/arp_validate: [none, active, filter_backup]
    link-aggregation/options/balance-slb: [true, false]
    link-aggregation/options/downdelay: [0, 200, 2147483648]
    link-aggregation/options/fail_over_mac: [none, active, follow]
    link-aggregation/options/lacp_active: [true, false]
    link-aggregation/options/lacp_rate: [slow, fast]
    link-aggregation/options/lp_interval: [0, 1, 2147483648]
    link-aggregation/options/miimon: [0, 100, 2147483648]
    link-aggregation/options/min_links: [0, 1, 2147483648]
    link-aggregation/options/ns_ip6_target: [["2001:db8::1"]]
    link-aggregation/options/num_grat_arp: [1, 255]
    link-aggregation/options/num_unsol_na: [1, 5]
    link-aggregation/options/packets_per_slave: [1, 65535, 65536]
    link-aggregation/options/primary: [e1, "", "a b", sixteen-letters-]
    link-aggregation/options/primary_reselect: [always, failure]
    link-aggregation/options/resend_igmp: [1, 255, 256]
    link-aggregation/options/tlb_dynamic_lb: [true, false]
    link-aggregation/options/updelay: [0, 200, 2147483648]
    link-aggregation/options/use_carrier: [true, false]
    link-aggregation/options/xmit_hash_policy: [layer2, layer3+4, vlan+srcmac]

bond with LACP:
  state: {interfaces: [{name: b0, type: bond, link-aggregation: {mode: 802.3ad, port: [e1, e2]}}]}
  options: *bond

bond with ARP monitoring:
  state:
    interfaces:
    - name: b0
      type: bond
      link-aggregation: {mode: balance-xor, port: [e1, e2], options: {arp_interval: 100, arp_ip_target: 192.0.2.1}}
  options: *bond

vlan:
  is-type: true
  state: {interfaces: [{name: v7, type: vlan, vlan: {id: 7, base-iface: e1}}]}
  options:
    vlan/id: [0, 4094, "0x10"]
    vlan/protocol: [802.1q, 802.1ad]
    vlan/registration-protocol: [gvrp, mvrp, none]
    vlan/reorder-headers: [true, false]
    vlan/loose-binding: [true, false]
    vlan/ingress-qos-map: [[{from: 1, to: 2}, {from: 7, to: 9}], [{from: 8, to: 1}], [{from: 1, to: 0}]]
    vlan/egress-qos-map: [[{from: 9, to: 7}], [{from: 1, to: 8}], [{from: 1, to: 2}, {from: 1, to: 3}]]
    /interfaces/1: [{name: e1, identifier: mac-address, mac-address: "52:54:00:00:00:01"}]

linux-bridge:
  is-type: true
  state: {interfaces: [{name: br0, type: linux-bridge, bridge: {port: [{name: e1}]}}]}
  options:
    bridge/options/gc-timer: [5]
    bridge/options/hello-timer: [0]
    bridge/options/group-addr: ["01:80:C2:00:00:00", "01:80:c2:00:00:0e", "01:80:C2:00:00:01", "52:54:00:00:00:01", "", x]
    bridge/options/group-forward-mask: [0, 1, 8, 65528]
    bridge/options/group-fwd-mask: [0, 4, 16384]
    bridge/options/hash-max: [0, 1, 512, 1000, 4096]
    bridge/options/mac-ageing-time: [0, 1000000, 1000001]
    bridge/options/multicast-last-member-count: [0, 4294967295]
    bridge/options/multicast-last-member-interval: [0, 100]
    bridge/options/multicast-membership-interval: [26000]
    bridge/options/multicast-querier: [true]
    bridge/options/multicast-querier-interval: [25500]
    bridge/options/multicast-query-interval: [1, 9223372036854775807]
    bridge/options/multicast-query-response-interval: [1]
    bridge/options/multicast-query-use-ifaddr: [true]
    bridge/options/multicast-router: [auto, disabled, enabled, 1]
    bridge/options/multicast-snooping: [true, false]
    bridge/options/multicast-startup-query-count: [3]
    bridge/options/multicast-startup-query-interval: [3124]
    bridge/options/stp/enabled: [true, false]
    bridge/options/stp/forward-delay: [0, 1, 2, 30, 31]
    bridge/options/stp/hello-time: [0, 1, 10, 11]
    bridge/options/stp/max-age: [0, 5, 6, 40, 41]
    bridge/options/stp/priority: [0, 65535]
    bridge/options/vlan-protocol: [802.1q, 802.1ad]
    bridge/options/vlan-default-pvid: [0, 1, 4094, 4095]
    bridge/port/0/stp-hairpin-mode: [true]
    bridge/port/0/stp-path-cost: [0, 1, 65535, 65536]
    bridge/port/0/stp-priority: [0, 63, 64]
    bridge/port/0/vlan: &port-vlans
    - {}
    - {mode: access, tag: 7}
    - {mode: access, tag: 0}
    - {mode: access}
    - {tag: 7}
    - {mode: trunk, trunk-tags: [{id: 7}, {id-range: {min: 10, max: 20}}]}
    - {mode: trunk, trunk-tags: [{id: 0}]}
    - {mode: trunk, trunk-tags: [{id-range: {min: 20, max: 10}}]}
    - {mode: trunk, trunk-tags: [{id: 15}, {id-range: {min: 10, max: 20}}]}
    - {mode: trunk, enable-native: true, tag: 5, trunk-tags: [{id: 7}]}
    - {mode: trunk, enable-native: true, tag: 7, trunk-tags: [{id-range: {min: 2, max: 9}}]}
    - {mode: trunk, enable-native: false, tag: 0, trunk-tags: [{id: 7}]}
    /interfaces/1: [{name: e1, identifier: mac-address, mac-address: "52:54:00:00:00:01"}]

vrf:
  is-type: true
  state: {interfaces: [{name: vrf0, type: vrf, vrf: {route-table-id: 100, port: [e1]}}]}
  options:
    vrf/route-table-id: [0, 254, 4294967295]
    vrf/port: [[], null]

vxlan:
  is-type: true
  state: {interfaces: [{name: vx0, type: vxlan, vxlan: {id: 7, base-iface: e1, remote: 192.0.2.1}}]}
  options:
    vxlan/id: [0, 16777215]
    vxlan/base-iface: ["", null]
    vxlan/remote: [null, 239.1.1.1, "2001:db8::1", 0.0.0.0]
    vxlan/local: [192.0.2.10, "2001:db8::10"]
    vxlan/learning: [true, false]
    vxlan/destination-port: [0, 4789]

dummy:
  is-type: true
  state: {interfaces: [{name: d0, type: dummy}]}

loopback:
  is-type: true
  state: {interfaces: [{name: lo, type: loopback, ipv4: {address: [{ip: 192.0.2.10, prefix-length: 32}]}}]}
  options:
    name: [lo1]
    type: [ethernet]
    ipv6: [{enabled: false}, {address: [{ip: "2001:db8::10", prefix-length: 128}, {ip: "fe80::2", prefix-length: 64}]}]
    /interfaces/0:
    - {name: lo, ipv4: {enabled: false}, ipv6: {address: [{ip: "2001:db8::10", prefix-length: 128}]}}
    - {name: lo, ipv6: {address: [{ip: "fe80::2", prefix-length: 64}]}}

veth:
  is-type: true
  state: {interfaces: [{name: ve0, type: veth, veth: {peer: ve1}}]}
  options:
    veth/peer: [ve0]
    /interfaces/1: [{name: ve1, type: veth, veth: {peer: ve0}}]

infiniband:
  is-type: true
  state: {interfaces: [{name: ib0, type: infiniband, infiniband: {mode: datagram, pkey: "0xffff"}}]}
  options:
    infiniband/mode: [connected]
    infiniband/pkey: [1, null]
    infiniband/base-iface: ["", ib1]
    mac-address: ["80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:0f:65"]
    /interfaces/1: [{name: b0, type: bond, link-aggregation: {mode: 802.3ad, port: [ib0]}}]

infiniband partition:
  state: {interfaces: [{name: ib0.8001, type: infiniband, infiniband: {mode: connected, base-iface: ib0, pkey: "0x8001"}}]}
  options:
    name: [storage, ib0.0001]
    infiniband/pkey: [0, 1, "0x8000", "0xffff", null]
    infiniband/base-iface: [null, "a b"]
    mtu: [65520, 65521]

mac-vlan:
  is-type: true
  state: {interfaces: [{name: mv0, type: mac-vlan, mac-vlan: {base-iface: e1, mode: bridge}}]}
  options:
    mac-vlan/mode: [vepa, private, passthru, source, unknown]
    mac-vlan/promiscuous: [true, false]

mac-vtap:
  is-type: true
  state: {interfaces: [{name: mv0, type: mac-vtap, mac-vtap: {base-iface: e1, mode: passthru}}]}
  options:
    mac-vtap/mode: [vepa, private, bridge, source, unknown]
    mac-vtap/promiscuous: [true, false]

macsec:
  is-type: true
  state:
    interfaces:
    - name: ms0
      type: macsec
      macsec:
        base-iface: e1
        encrypt: true
        mka-cak: 50b71a8ef0bd5751ea76de6d6c98c03a
        mka-ckn: f2b4297d39da7330910a74abc0449feb45b5c0b9fc23df1430e1898fcf1c4550
        port: 0
        validation: strict
        send-sci: true
  options:
    macsec/encrypt: [false]
    macsec/mka-cak: [null, "", zzb71a8ef0bd5751ea76de6d6c98c03a, 50b71a8ef0bd5751ea76de6d6c98c03a50b71a8ef0bd5751ea76de6d6c98c03a]
    macsec/mka-ckn: [null, "", ab, abc, zz]
    macsec/port: [1, 65534, 65535, 4294967295]
    macsec/validation: [disabled, check]
    macsec/send-sci: [false]
    macsec/offload: ["off", mac]

ovs-bridge:
  is-type: true
  state: {interfaces: [{name: ovs0, type: ovs-bridge, bridge: {port: [{name: e1}]}}, {name: e1}]}
  options:
    bridge/options/stp: [true, {enabled: false}]
    bridge/options/rstp: [true]
    bridge/options/mcast-snooping-enable: [true]
    bridge/options/fail-mode: ["", secure, standalone, open]
    bridge/options/datapath: ["", system, netdev, other]
    bridge/allow-extra-patch-ports: [true]
    bridge/port: [[], [{name: "a b"}], [{name: sixteen-letters-}]]
    bridge/port/0/vlan: *port-vlans
    bridge/port/1:
    - {name: ovs0}
    - {name: bond1, link-aggregation: {mode: active-backup, port: [{name: e2}, {name: e3}]}}
    - {name: bond1, link-aggregation: {mode: balance-slb, bond-updelay: 1, bond-downdelay: 2, port: [{name: e2}, {name: e3}]}}
    - {name: bond1, link-aggregation: {mode: balance-tcp, ovs-db: {other_config: {a: b}}, port: [{name: e2}, {name: e3}]}}
    - {name: bond1, link-aggregation: {mode: lacp, port: [{name: e2}, {name: e3}]}}
    ovs-db/other_config: [{a: b}, {"a:b": c}, {"a..b": c}]
    ovs-db/external_ids: [{"NM.a": b}, {"a+b": c}, {a: null}]
    /interfaces/1/ipv4: [{dhcp: true}]
    /interfaces/1/ovs-db: [{external_ids: {a: b}}]

ovs-interface:
  is-type: true
  state: {interfaces: [{name: in0, type: ovs-interface}, {name: ovs0, type: ovs-bridge, bridge: {port: [{name: in0}]}}]}
  options:
    name: [alone]
    patch/peer: [in1, "", "a b", 192.0.2.1]
    dpdk:
    - {devargs: "0000:af:00.1"}
    - {devargs: ""}
    - {devargs: "0000:af:00.1", rx-queue: 2, n_rxq_desc: 1024, n_txq_desc: 4096}
    - {devargs: "0000:af:00.1", n_rxq_desc: 1000}
    - {devargs: "0000:af:00.1", n_txq_desc: 8192}
    - {devargs: "0000:af:00.1", lsc-interrupt: true}

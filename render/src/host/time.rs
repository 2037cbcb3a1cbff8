//! Time sources, the config of chrony or timesyncd that names them, and the wait for synchronisation.

use std::net::IpAddr;

use itertools::Itertools;
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::ignition::{self, types};
use kindling_schemas::resolve::{Given, HostSettings, Origin, Report, ResolvedMachine};
use kindling_schemas::{Reason, lifetime};

use super::part::Part;
use super::syntax::is_dns_name;

const HEADER: &str = "# Written by Kindling at first boot.\n";

/// Flatcar's own `.network` files that use DHCP. They configure the interfaces that the settings leave out.
const FLATCAR_NETWORKS: [&str; 4] = ["yy-netroot", "yy-pxe", "yy-vmware", "zz-default"];

/// Where the time comes from.
struct Sources<'a> {
    /// The `time` of the last layer that has a say in that.
    origin: Origin,
    servers: &'a [String],
    pools: &'a [String],
    use_dhcp: bool,
    /// The field that turns NTS on.
    nts: Option<&'a Origin>,
}

pub(super) fn render(machine: &ResolvedMachine, report: &mut Report) -> Option<Part> {
    let host = machine.host();
    let flatcar = host.is_flatcar();
    check_names(machine, report);
    let sources = Sources::of(host);
    let files = match &sources {
        None => Vec::new(),
        Some(sources) => {
            sources.check(flatcar, report);
            if flatcar {
                timesyncd_files(sources)
            } else {
                vec![file("/etc/chrony.conf", &chrony_conf(sources))]
            }
        }
    };
    let wait = host
        .time
        .wait_for_sync
        .as_ref()
        .and_then(|given| Some((&given.origin, seconds(given, report)?)));
    let origins = sources
        .iter()
        .map(|sources| &sources.origin)
        .chain(wait.map(|(origin, _)| origin));
    let mut part = Part::new(origins.max_by_key(|origin| origin.layer)?.at("time"), files);
    if let Some((_, seconds)) = wait {
        part.add_unit(
            "kindling-wait-for-sync.service",
            wait_unit(seconds, flatcar),
        );
    }
    Some(part)
}

impl<'a> Sources<'a> {
    /// Returns `None` if no layer says where the time comes from, in which case the image's config stays.
    fn of(host: &'a HostSettings) -> Option<Self> {
        let time = &host.time;
        let nts = time
            .nts
            .as_ref()
            .filter(|nts| nts.value)
            .map(|nts| &nts.origin);
        let lists = time
            .servers
            .iter()
            .chain(&time.pools)
            .map(|list| &list.origin);
        let origins = lists
            .chain(time.use_dhcp.iter().map(|given| &given.origin))
            .chain(nts);
        Some(Self {
            origin: origins.max_by_key(|origin| origin.layer)?.at("time"),
            servers: time.servers.as_ref().map_or(&[], |list| &list.value),
            pools: time.pools.as_ref().map_or(&[], |list| &list.value),
            use_dhcp: time.uses_dhcp(),
            nts,
        })
    }

    fn check(&self, flatcar: bool, report: &mut Report) {
        let error =
            |origin: &Origin, message, hint| origin.error(Reason::InvalidTime, message, hint);
        let has_names = !self.servers.is_empty() || !self.pools.is_empty();
        report.add(match self.nts {
            Some(nts) if flatcar => error(
                nts,
                "Flatcar's timesyncd has no NTS",
                "set nts to false for this machine",
            ),
            _ if has_names => return,
            Some(nts) => {
                let hint =
                    "add servers or pools that offer NTS, since those from DHCP cannot use it";
                error(nts, "there is no server to authenticate", hint)
            }
            None if self.use_dhcp => {
                let message =
                    "this removes the image's time sources, and leaves only those that DHCP offers";
                let hint = "add servers or pools, or remove these fields to keep the image's";
                self.origin.warning(Reason::DoubtfulTime, message, hint)
            }
            None => error(
                &self.origin,
                "the machine would have no source of time",
                "add servers or pools, or set useDHCP to true",
            ),
        });
    }
}

/// Checks the names of every layer, even those that a later layer replaces.
fn check_names(machine: &ResolvedMachine, report: &mut Report) {
    for layer in machine.layers() {
        let Some(time) = &layer.settings().time else {
            continue;
        };
        for (field, names) in [("time.servers", &time.servers), ("time.pools", &time.pools)] {
            for (index, name) in names.iter().flatten().enumerate() {
                if name.parse::<IpAddr>().is_err() && !is_dns_name(name) {
                    let message =
                        format!("{} is neither a DNS name nor an IP address", quoted(name));
                    let hint = "give one name or address in each item, with no port or options";
                    report.add(layer.origin.at(field).index(index).error(
                        Reason::InvalidTime,
                        message,
                        hint,
                    ));
                }
            }
        }
    }
}

/// Returns the length of a wait, unless it is zero or malformed.
fn seconds(wait: &Given<String>, report: &mut Report) -> Option<i64> {
    match lifetime::duration(&wait.value) {
        Ok(span) => (!span.is_zero()).then_some(span.as_secs()),
        Err(hint) => {
            let message = format!("{} is not a span of time", quoted(&wait.value));
            report.add(
                wait.origin
                    .error(Reason::InvalidTime, message, hint.to_string()),
            );
            None
        }
    }
}

fn file(path: &str, text: &str) -> types::File {
    ignition::file(path, 0o644, format!("{HEADER}{text}").as_bytes())
}

fn chrony_conf(sources: &Sources<'_>) -> String {
    let mut text = String::new();

    let options = if sources.nts.is_some() {
        "iburst nts"
    } else {
        "iburst"
    };
    for (directive, names) in [("server", sources.servers), ("pool", sources.pools)] {
        for name in names.iter().unique() {
            text += &format!("{directive} {name} {options}\n");
        }
    }
    if sources.use_dhcp {
        text.push_str("sourcedir /run/chrony-dhcp\n");
    }
    if sources.nts.is_some() {
        // In the mode `mix`, DHCP's servers count only while they agree with an authenticated one.
        // A wrong clock would reject every certificate, so their dates are ignored until it is first set.
        text.push_str("authselectmode mix\nnocerttimecheck 1\nntsdumpdir /var/lib/chrony\n");
    }
    // Without makestep, a clock that is hours wrong takes days to correct, and certificates fail meanwhile.
    text + "driftfile /var/lib/chrony/drift\nmakestep 1.0 3\nrtcsync\nlogdir /var/log/chrony\n"
}

fn timesyncd_files(sources: &Sources<'_>) -> Vec<types::File> {
    // An empty value clears the image's list.
    let mut text = String::from("[Time]\nFallbackNTP=\nNTP=\n");

    for name in sources.servers.iter().chain(sources.pools).unique() {
        text.extend(["NTP=", name, "\n"]);
    }
    let mut files = vec![file(
        "/etc/systemd/timesyncd.conf.d/50-kindling.conf",
        &text,
    )];
    if !sources.use_dhcp {
        // timesyncd takes whatever networkd passes on, so the switch is there.
        files.extend(FLATCAR_NETWORKS.map(|name| {
            let path = format!("/etc/systemd/network/{name}.network.d/50-kindling.conf");
            file(&path, "[DHCPv4]\nUseNTP=no\n\n[DHCPv6]\nUseNTP=no\n")
        }));
    }
    files
}

/// Returns the unit that waits. It orders itself before the kubelet, since the Machine Config Operator takes a
/// change to that unit as drift.
fn wait_unit(seconds: i64, flatcar: bool) -> String {
    let (daemon, wait) = if flatcar {
        let wait =
            "/bin/sh -c 'until test -e /run/systemd/timesync/synchronized; do sleep 1; done'";
        ("systemd-timesyncd.service", wait)
    } else {
        // chronyc asks every second, with no limit on tries, correction or skew. Debian names the unit chrony.
        (
            "chronyd.service chrony.service",
            "/usr/bin/chronyc -n -h 127.0.0.1,::1 waitsync 0 0 0 1",
        )
    };
    // The hyphen before the command keeps the unit from failing when the time is up.
    format!(
        "{HEADER}[Unit]
Description=Wait up to {seconds} seconds for the clock to be synchronised
Wants=network-online.target
After=network-online.target {daemon}
Before=kubelet.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=-/usr/bin/timeout {seconds} {wait}

[Install]
WantedBy=multi-user.target kubelet.service
"
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::host::testing::rendered;

    #[test]
    fn dhcp_as_the_only_source_gets_a_warning() {
        let host = rendered([json!({"time": {"useDHCP": true}})]);
        assert_eq!(host.warnings(), ["0 spec.time"]);
        assert!(host.files["/etc/chrony.conf"].1.contains("sourcedir"));
    }

    #[test]
    fn fields_merge_and_lists_are_replaced() {
        let host = rendered([
            json!({"time": {"servers": ["old.example.com"], "pools": ["pool.example.com"]}}),
            json!({"time": {"servers": ["ntp.example.com", "2001:db8::1", "ntp.example.com"]}}),
        ]);
        let (mode, text) = &host.files["/etc/chrony.conf"];
        assert_eq!(*mode, 0o644);
        let sources = "\nserver ntp.example.com iburst\nserver 2001:db8::1 iburst\npool pool.example.com iburst\n";
        assert!(text.contains(sources) && !text.contains("old"), "{text}");
        assert!(
            text.contains("\nmakestep ") && text.contains("\nsourcedir /run/chrony-dhcp\n"),
            "{text}"
        );
    }

    #[test]
    fn dhcp_servers_can_be_turned_off() {
        let host = rendered([
            json!({"time": {"servers": ["192.0.2.1"]}}),
            json!({"time": {"useDHCP": false}}),
        ]);
        let text = &host.files["/etc/chrony.conf"].1;
        assert!(
            !text.contains("sourcedir") && !text.contains("pool"),
            "{text}"
        );
        assert_eq!(
            rendered([json!({"time": {"useDHCP": false}})]).errors(),
            ["0 spec.time"]
        );
    }

    #[test]
    fn a_setting_that_nobody_gives_writes_no_file() {
        assert_eq!(
            rendered([
                json!({}),
                json!({"time": {}, "network": {}, "sshAuthorizedKeys": []})
            ])
            .parts,
            []
        );
    }

    #[test]
    fn every_bad_name_is_reported_in_its_own_layer() {
        let host = rendered([
            json!({"time": {"servers": ["ok", "a\nallow all", "192.0.2.300"]}}),
            json!({"time": {"pools": ["p iburst"]}}),
        ]);
        assert_eq!(
            host.errors(),
            [
                "0 spec.time.servers[1]",
                "0 spec.time.servers[2]",
                "1 spec.time.pools[0]"
            ]
        );
        assert_eq!(host.parts, []);
    }

    #[test]
    fn nts_needs_a_named_source_and_chrony() {
        let nts = || json!({"time": {"nts": true}});
        assert_eq!(rendered([nts()]).errors(), ["0 spec.time.nts"]);
        let flatcar = || json!({"os": "Flatcar", "time": {"servers": ["ntp.example.com"]}});
        assert_eq!(rendered([flatcar(), nts()]).errors(), ["1 spec.time.nts"]);
        assert_eq!(
            rendered([flatcar(), nts(), json!({"time": {"nts": false}})]).problems,
            []
        );
    }

    #[test]
    fn a_wait_alone_keeps_the_images_sources_and_a_later_layer_can_end_it() {
        let wait = |span| json!({"time": {"waitForSync": span}});
        let host = rendered([wait("2m")]);
        assert_eq!((host.parts.len(), host.files.len()), (1, 0));
        assert_eq!(rendered([wait("2m"), wait("0s")]).parts, []);
        assert_eq!(
            rendered([wait("2m\nExecStart=x")]).errors(),
            ["0 spec.time.waitForSync"]
        );
    }

    #[test]
    fn flatcar_gets_timesyncd_in_place_of_chrony() {
        let time = json!({"servers": ["192.0.2.1"], "pools": ["pool.example.com"]});
        let host = rendered([json!({"os": "Flatcar"}), json!({"time": time})]);
        assert_eq!(host.files.len(), 1);
        let text = &host.files["/etc/systemd/timesyncd.conf.d/50-kindling.conf"].1;
        assert!(
            text.ends_with("[Time]\nFallbackNTP=\nNTP=\nNTP=192.0.2.1\nNTP=pool.example.com\n"),
            "{text}"
        );
        let host = rendered([
            json!({"os": "Flatcar", "time": time}),
            json!({"time": {"useDHCP": false}}),
        ]);
        assert!(
            host.files["/etc/systemd/network/zz-default.network.d/50-kindling.conf"]
                .1
                .contains("UseNTP=no")
        );
    }
}

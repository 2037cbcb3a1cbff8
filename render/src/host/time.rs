//! Time sources, the config of chrony or timesyncd that names them, and the wait for synchronisation.

use std::collections::HashSet;
use std::net::IpAddr;

use kindling_schemas::ignition::{self, types};
use kindling_schemas::kinds::settings::Time;
use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, lifetime};

use super::{Part, Report, config_of, flatcar, is_dns_name, quoted};

const REASON: &str = "InvalidTime";
const HEADER: &str = "# Written by Kindling at first boot.\n";

/// Flatcar's own `.network` files that use DHCP. They configure the interfaces that the settings leave out.
const FLATCAR_NETWORKS: [&str; 4] = ["yy-netroot", "yy-pxe", "yy-vmware", "zz-default"];

/// The time settings of all layers, merged and checked.
struct Sources<'a> {
    /// The last layer that says where the time comes from. With none, the image's config stays.
    layer: Option<usize>,
    servers: &'a [String],
    pools: &'a [String],
    use_dhcp: bool,
    nts: bool,
}

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let sources = merge(layers, report);
    let wait = wait_for_sync(layers, report);
    let layer = sources.layer.max(wait.map(|(layer, _)| layer))?;
    let flatcar = flatcar(layers).is_some();
    let mut config = match sources.layer {
        None => ignition::empty(),
        Some(_) if flatcar => config_of(timesyncd_files(&sources)),
        Some(_) => config_of(vec![file("/etc/chrony.conf", &chrony_conf(&sources))]),
    };
    if let Some((_, seconds)) = wait {
        config.systemd.get_or_insert_default().units = Some(vec![wait_unit(seconds, flatcar)]);
    }
    Some(Part::new(layers, layer, "time", config))
}

/// Whether the time servers that DHCP offers are kept.
pub(super) fn uses_dhcp(layers: &[Layer<'_>]) -> bool {
    last(layers, |time| time.use_dhcp).is_none_or(|(_, given)| given)
}

/// The last layer that gives a field, and its value.
fn last<'a, T>(layers: &[Layer<'a>], field: impl Fn(&'a Time) -> Option<T>) -> Option<(usize, T)> {
    let given =
        |(index, layer): (usize, &Layer<'a>)| Some((index, field(layer.settings.time.as_ref()?)?));
    layers.iter().enumerate().rev().find_map(given)
}

fn merge<'a>(layers: &[Layer<'a>], report: &mut Report<'_>) -> Sources<'a> {
    check_names(layers, report);
    let nts = last(layers, |time| time.nts)
        .filter(|(_, on)| *on)
        .map(|(layer, _)| layer);
    let speaks =
        |time: &Time| time.servers.is_some() || time.pools.is_some() || time.use_dhcp.is_some();
    let sources = Sources {
        layer: last(layers, |time| speaks(time).then_some(()))
            .map(|(layer, ())| layer)
            .max(nts),
        servers: last(layers, |time| time.servers.as_deref())
            .unwrap_or_default()
            .1,
        pools: last(layers, |time| time.pools.as_deref())
            .unwrap_or_default()
            .1,
        use_dhcp: uses_dhcp(layers),
        nts: nts.is_some(),
    };
    let mut refuse = |layer, field: &str, message: &str, mend: &str| {
        report.add(layer, Diagnostic::error(REASON, field, message, mend));
    };
    let is_empty = sources.servers.is_empty() && sources.pools.is_empty();
    match (nts, sources.layer) {
        (Some(layer), _) if flatcar(layers).is_some() => {
            refuse(
                layer,
                "time.nts",
                "Flatcar's timesyncd has no NTS",
                "set nts to false for this machine",
            );
        }
        (Some(layer), _) if is_empty => {
            let mend = "add servers or pools that offer NTS, since those from DHCP cannot use it";
            refuse(
                layer,
                "time.nts",
                "there is no server to authenticate",
                mend,
            );
        }
        (_, Some(layer)) if is_empty && !sources.use_dhcp => {
            let mend = "add servers or pools, or set useDHCP to true";
            refuse(
                layer,
                "time",
                "the machine would have no source of time",
                mend,
            );
        }
        (_, Some(layer)) if is_empty => {
            let message =
                "this removes the image's time sources, and leaves only those that DHCP offers";
            let mend = "add servers or pools, or remove these fields to keep the image's";
            report.add(
                layer,
                Diagnostic::warning("DoubtfulTime", "time", message, mend),
            );
        }
        _ => {}
    }
    sources
}

fn check_names(layers: &[Layer<'_>], report: &mut Report<'_>) {
    for (index, layer) in layers.iter().enumerate() {
        let Some(time) = &layer.settings.time else {
            continue;
        };
        for (field, given) in [("servers", &time.servers), ("pools", &time.pools)] {
            for (position, name) in given.iter().flatten().enumerate() {
                if name.parse::<IpAddr>().is_err() && !is_dns_name(name) {
                    let field = format!("time.{field}[{position}]");
                    let message =
                        format!("{} is neither a DNS name nor an IP address", quoted(name));
                    let mend = "give one name or address in each item, with no port or options";
                    report.add(index, Diagnostic::error(REASON, field, message, mend));
                }
            }
        }
    }
}

/// The layer that asks for a wait, and its length in seconds.
fn wait_for_sync(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<(usize, i64)> {
    let (layer, text) = last(layers, |time| time.wait_for_sync.as_deref())?;
    match lifetime::duration(text) {
        Ok(span) => (!span.is_zero()).then_some((layer, span.as_secs())),
        Err(mend) => {
            let message = format!("{} is not a span of time", quoted(text));
            report.add(
                layer,
                Diagnostic::error(REASON, "time.waitForSync", message, mend.to_string()),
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
    let mut seen = HashSet::new();
    for (directive, names) in [("server", sources.servers), ("pool", sources.pools)] {
        for name in names.iter().filter(|name| seen.insert((directive, *name))) {
            text.extend([
                directive,
                " ",
                name,
                if sources.nts {
                    " iburst nts\n"
                } else {
                    " iburst\n"
                },
            ]);
        }
    }
    if sources.use_dhcp {
        text.push_str("sourcedir /run/chrony-dhcp\n");
    }
    if sources.nts {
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
    let mut seen = HashSet::new();
    for name in sources
        .servers
        .iter()
        .chain(sources.pools)
        .filter(|name| seen.insert(*name))
    {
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

/// Orders itself before the kubelet, since the Machine Config Operator takes a change to that unit as drift.
fn wait_unit(seconds: i64, flatcar: bool) -> types::Unit {
    let (daemon, wait) = if flatcar {
        let wait =
            "/bin/sh -c 'until test -e /run/systemd/timesync/synchronized; do sleep 1; done'";
        ("systemd-timesyncd.service", wait)
    } else {
        // Asks every second, with no limit on tries, correction or skew. Debian names the unit chrony.
        (
            "chronyd.service chrony.service",
            "/usr/bin/chronyc -n -h 127.0.0.1,::1 waitsync 0 0 0 1",
        )
    };
    // The hyphen before the command keeps the unit from failing when the time is up.
    let contents = format!(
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
    );
    let name = "kindling-wait-for-sync.service".into();
    types::Unit {
        name,
        contents: Some(contents),
        enabled: Some(true),
        dropins: None,
        mask: None,
    }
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

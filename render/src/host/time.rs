//! Time sources, and the chrony config that names them.

use std::collections::HashSet;
use std::net::IpAddr;

use kindling_schemas::world::Layer;
use kindling_schemas::{Diagnostic, ignition};

use super::{Part, Report, config_of, is_dns_name, quoted};

const REASON: &str = "InvalidTime";

/// The time settings of all layers, merged and checked.
struct Sources<'a> {
    layer: usize,
    servers: &'a [String],
    pools: &'a [String],
    use_dhcp: bool,
}

pub(super) fn render(layers: &[Layer<'_>], report: &mut Report<'_>) -> Option<Part> {
    let sources = merge(layers, report)?;
    let file = ignition::file("/etc/chrony.conf", 0o644, chrony_conf(&sources).as_bytes());
    Some(Part::new(layers, sources.layer, "time", config_of(vec![file])))
}

fn merge<'a>(layers: &[Layer<'a>], report: &mut Report<'_>) -> Option<Sources<'a>> {
    let (mut last, mut servers, mut pools, mut use_dhcp) = (None, &[][..], &[][..], true);
    for (index, layer) in layers.iter().enumerate() {
        let Some(time) = &layer.settings.time else { continue };
        for (field, given, merged) in
            [("servers", &time.servers, &mut servers), ("pools", &time.pools, &mut pools)]
        {
            let Some(given) = given else { continue };
            for (position, name) in given.iter().enumerate() {
                if name.parse::<IpAddr>().is_err() && !is_dns_name(name) {
                    let message = format!("{} is neither a DNS name nor an IP address", quoted(name));
                    let mend = "give one name or address in each item, with no port or options";
                    report.add(
                        index,
                        Diagnostic::error(REASON, format!("time.{field}[{position}]"), message, mend),
                    );
                }
            }
            *merged = given;
            last = Some(index);
        }
        if let Some(given) = time.use_dhcp {
            use_dhcp = given;
            last = Some(index);
        }
    }
    let layer = last?;
    if servers.is_empty() && pools.is_empty() && !use_dhcp {
        let mend = "add servers or pools, or set useDHCP to true";
        report
            .add(layer, Diagnostic::error(REASON, "time", "the machine would have no source of time", mend));
    }
    Some(Sources { layer, servers, pools, use_dhcp })
}

fn chrony_conf(sources: &Sources<'_>) -> String {
    let mut text = String::from("# Written by Kindling at first boot.\n");
    let mut seen = HashSet::new();
    for (directive, names) in [("server", sources.servers), ("pool", sources.pools)] {
        for name in names.iter().filter(|name| seen.insert((directive, *name))) {
            text.extend([directive, " ", name, " iburst\n"]);
        }
    }
    if sources.use_dhcp {
        text.push_str("sourcedir /run/chrony-dhcp\n");
    }
    // Without makestep, a clock that is hours wrong takes days to correct, and certificates fail meanwhile.
    text + "driftfile /var/lib/chrony/drift\nmakestep 1.0 3\nrtcsync\nlogdir /var/log/chrony\n"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::host::testing::rendered;

    #[test]
    fn fields_merge_and_lists_are_replaced() {
        let host = rendered([
            json!({"time": {"servers": ["old.example.com"], "pools": ["pool.example.com"]}}),
            json!({"time": {"servers": ["ntp.example.com", "2001:db8::1", "ntp.example.com"]}}),
        ]);
        let (mode, text) = &host.files["/etc/chrony.conf"];
        assert_eq!(*mode, 0o644);
        let sources =
            "\nserver ntp.example.com iburst\nserver 2001:db8::1 iburst\npool pool.example.com iburst\n";
        assert!(text.contains(sources) && !text.contains("old"), "{text}");
        assert!(text.contains("\nmakestep ") && text.contains("\nsourcedir /run/chrony-dhcp\n"), "{text}");
    }

    #[test]
    fn dhcp_servers_can_be_turned_off() {
        let host =
            rendered([json!({"time": {"servers": ["192.0.2.1"]}}), json!({"time": {"useDHCP": false}})]);
        let text = &host.files["/etc/chrony.conf"].1;
        assert!(!text.contains("sourcedir") && !text.contains("pool"), "{text}");
        assert_eq!(rendered([json!({"time": {"useDHCP": false}})]).errors(), ["0 spec.time"]);
    }

    #[test]
    fn a_setting_that_nobody_gives_writes_no_file() {
        assert_eq!(
            rendered([json!({}), json!({"time": {}, "network": {}, "sshAuthorizedKeys": []})]).parts,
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
            ["0 spec.time.servers[1]", "0 spec.time.servers[2]", "1 spec.time.pools[0]"]
        );
        assert_eq!(host.parts, []);
    }
}

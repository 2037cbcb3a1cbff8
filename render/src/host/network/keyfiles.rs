//! Has the nmstate crate write keyfiles, and makes them the same bytes on every run.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::Itertools;
use kindling_schemas::Reason;
use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::keyfile::{self, KeyfileLine, KeyfileSetting};
use kindling_schemas::resolve::network::{NmState, StateEntry, is_plain_name};
use nmstate::NetworkState;
use serde_json::Value;

use super::{blame, decode};

/// The sections that hold what a bond or bridge says about one of its ports.
const PORT_SECTIONS: [&str; 2] = ["bond-port", "bridge-port"];

/// The text of each keyfile, by its name without the extension.
pub(super) type Keyfiles = BTreeMap<String, String>;

/// The file name and text of each keyfile, as the nmstate crate writes them.
type Generated = Vec<(String, String)>;

/// One `[section]` of a keyfile. Routes and rules are kept without their numbers, so that they can be sorted.
#[derive(Default)]
struct Section<'a> {
    name: &'a str,
    settings: Vec<(&'a str, &'a str)>,
    /// Each route, with its options.
    routes: Vec<(&'a str, &'a str)>,
    rules: Vec<&'a str>,
}

/// Returns the keyfiles, or reports the field that keeps them from being written.
pub(super) fn generate(
    network: &NmState,
    state: &NetworkState,
    report: &mut Report,
) -> Option<Keyfiles> {
    let message = match attempt(network, state) {
        Ok(files) => return Some(files),
        Err(message) => message,
    };
    let is_sound =
        |trial: &mut NmState| decoded(trial).is_some_and(|state| attempt(trial, &state).is_ok());
    let origin = blame::origin(network, &message, is_sound);
    // The crate ends some messages with a dump of its own types.
    let sentence = message.split(" RouteEntry {").next().unwrap_or_default();
    let sentence = sentence
        .split(" RouteRuleEntry {")
        .next()
        .unwrap_or_default();
    report.add(
        origin.error(
            Reason::InvalidNetwork,
            sentence
                .trim_end_matches([' ', ':', '.'])
                .chars()
                .take(400)
                .collect::<String>(),
            "correct it, here or in an earlier layer",
        ),
    );
    None
}

fn decoded(network: &mut NmState) -> Option<NetworkState> {
    let mut report = Report::default();
    let state = decode::state(network, &mut report);
    (!report.has_errors()).then_some(state)
}

fn attempt(network: &NmState, state: &NetworkState) -> Result<Keyfiles, String> {
    let mut generated = run_nmstate(state)?;
    restore_port_sections(network, &mut generated)?;
    normalise(network, &generated)
}

fn run_nmstate(state: &NetworkState) -> Result<Generated, String> {
    // The overflows that are known in the crate are refused earlier. One more must not stop other machines.
    match catch_unwind(AssertUnwindSafe(|| state.gen_conf())) {
        Ok(Ok(mut generated)) => Ok(generated.remove("NetworkManager").unwrap_or_default()),
        Ok(Err(error)) => Err(error.msg().to_owned()),
        Err(_) => Err("the nmstate library failed on this state".into()),
    }
}

/// The crate looks up a port's settings, such as its VLANs, by a name that it has left out if the port is matched by
/// an address. So they are taken from a second run, in which every interface is matched by name.
fn restore_port_sections(network: &NmState, generated: &mut Generated) -> Result<(), String> {
    let is_affected = |controller: &StateEntry, port: &String| {
        let name = controller.text(&format!("{port}/name"));
        let identifier = name.and_then(|name| network.interface(name)?.text("/identifier"));
        let fields = controller.get(port).and_then(Value::as_object);
        identifier.is_some_and(|it| it != "name") && fields.is_some_and(|it| it.len() > 1)
    };
    let is_needed = network.interfaces.iter().any(|entry| {
        let lists = ["/bridge/port", "/link-aggregation/ports-config"];
        (lists.iter().flat_map(|list| entry.items(list))).any(|port| is_affected(entry, &port))
    });
    if !is_needed {
        return Ok(());
    }
    let mut by_name = network.clone();
    for entry in by_name.interfaces.iter_mut() {
        entry.remove("/identifier");
    }
    let state = decoded(&mut by_name).ok_or("the ports' settings cannot be written")?;
    let complete: HashMap<_, _> = run_nmstate(&state)?.into_iter().collect();
    for (file_name, text) in generated {
        let has_them = keyfile::settings(text).any(|it| PORT_SECTIONS.contains(&it.section));
        let other = complete.get(file_name).filter(|_| !has_them);
        for section in other.into_iter().flat_map(|other| parse(other)) {
            if PORT_SECTIONS.contains(&section.name) && !section.settings.is_empty() {
                *text += &format!("\n[{}]\n", section.name);
                for (key, value) in section.settings {
                    *text += &format!("{key}={value}\n");
                }
            }
        }
    }
    Ok(())
}

/// Names each keyfile for its interface, and puts its lines in a fixed order.
fn normalise(network: &NmState, generated: &[(String, String)]) -> Result<Keyfiles, String> {
    let owners: HashMap<_, _> = network
        .interfaces
        .iter()
        .rev()
        .filter_map(|entry| Some((entry.text("/profile-name")?, entry)))
        .collect();
    let mut files = BTreeMap::new();
    for (file_name, text) in generated {
        // The crate names a file for its profile, which is free text.
        let profile = file_name.strip_suffix(".nmconnection").unwrap_or(file_name);
        let name = match owners.get(profile) {
            Some(entry) if entry.kind() == "ovs-bridge" => format!("{}-br", entry.name()),
            Some(entry) => entry.name().to_owned(),
            None => profile.to_owned(),
        };
        if !is_plain_name(&name, 128) {
            return Err(format!("{} cannot name a keyfile", quoted(&name)));
        }
        if files.insert(name, parse(text)).is_some() {
            return Err(format!(
                "{} would share its keyfile with another profile",
                quoted(profile)
            ));
        }
    }
    settle_rules(&mut files);
    files
        .into_iter()
        .map(|(name, sections)| write(&name, sections).map(|text| (name, text)))
        .collect()
}

fn parse(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section<'_>> = Vec::new();
    let mut routes = BTreeMap::new();
    for line in keyfile::lines(text) {
        if let KeyfileLine::Section(name) = line {
            sections.push(Section {
                name,
                ..Section::default()
            });
            routes.clear();
        }
        let (KeyfileLine::Setting(KeyfileSetting { key, value, .. }), Some(section)) =
            (line, sections.last_mut())
        else {
            continue;
        };
        let is_numbered = |key: &str, stem| {
            key.strip_prefix(stem)
                .is_some_and(|n: &str| n.parse::<u32>().is_ok())
        };
        if !matches!(section.name, "ipv4" | "ipv6") {
            section.settings.push((key, value));
        } else if is_numbered(key, "routing-rule") {
            section.rules.push(value);
        } else if is_numbered(key, "route") {
            routes.insert(key, value);
        } else if let Some(route) = key.strip_suffix("_options").and_then(|key| routes.get(key)) {
            // Keys are sorted, and every route has options.
            section.routes.push((route, value));
        } else {
            section.settings.push((key, value));
        }
    }
    sections
}

/// Of the interfaces with a route in a rule's table, the crate gives the rule to any. This picks the first.
fn settle_rules(files: &mut BTreeMap<String, Vec<Section<'_>>>) {
    let mut sections: Vec<_> = files.values_mut().flatten().collect();
    let (mut rules, mut first_in_table) = (Vec::new(), HashMap::new());
    for (index, section) in sections.iter_mut().enumerate() {
        for option in section
            .routes
            .iter()
            .flat_map(|(_, options)| options.split(','))
        {
            first_in_table
                .entry((section.name, option.strip_prefix("table=")))
                .or_insert(index);
        }
        for rule in section.rules.drain(..) {
            rules.push((index, section.name, rule));
        }
    }
    for (index, family, rule) in rules {
        let table = rule.split(' ').skip_while(|word| *word != "table").nth(1);
        let first = first_in_table.get(&(family, table)).copied();
        if let Some(section) =
            sections.get_mut(first.filter(|_| !rule.contains(" iif ")).unwrap_or(index))
        {
            section.rules.push(rule);
        }
    }
}

/// The crate writes `manual` for IPv6 with routes and only a link-local address, which NetworkManager refuses.
fn settle_method(section: &mut Section<'_>) {
    let has_address = section
        .settings
        .iter()
        .any(|(key, _)| key.starts_with("address"));
    if section.name == "ipv6" && !has_address {
        for setting in &mut section.settings {
            if *setting == ("method", "manual") {
                *setting = ("method", "link-local");
            }
        }
    }
}

fn write(name: &str, sections: Vec<Section<'_>>) -> Result<String, String> {
    let mut text = String::new();
    for mut section in sections {
        settle_method(&mut section);
        let has_dns = section
            .settings
            .iter()
            .any(|(key, _)| matches!(*key, "dns" | "dns-search"));
        let has_method = |method| section.settings.contains(&("method", method));
        if has_method("disabled")
            && (has_dns || !section.routes.is_empty() || !section.rules.is_empty())
            || has_method("link-local") && has_dns
        {
            return Err(format!(
                "{name} has no address in [{}], so it cannot hold DNS, routes or rules",
                section.name
            ));
        }
        text.extend([
            if text.is_empty() { "[" } else { "\n[" },
            section.name,
            "]\n",
        ]);
        for (key, value) in section.settings {
            // A keyfile reads a backslash as an escape, and skips spaces at the start.
            let value = match (section.name, key) {
                ("bridge", "group-address") => as_mac_address(value),
                _ => value.replace('\\', "\\\\"),
            };
            let (start, rest) = value
                .strip_prefix(' ')
                .map_or(("", value.as_str()), |rest| ("\\s", rest));
            text.extend([key, "=", start, rest, "\n"]);
        }
        section.routes.sort_unstable();
        for (number, (route, options)) in (1..).zip(section.routes) {
            text += &format!("route{number}={route}\nroute{number}_options={options}\n");
        }
        section.rules.sort_unstable();
        for (number, rule) in (1..).zip(section.rules) {
            text += &format!("routing-rule{number}={rule}\n");
        }
    }
    Ok(text)
}

/// Rewrites a list of decimal bytes, as the crate writes this one address and NetworkManager cannot read it.
fn as_mac_address(bytes: &str) -> String {
    bytes
        .split(';')
        .filter_map(|byte| byte.parse::<u8>().ok())
        .map(|byte| format!("{byte:02X}"))
        .join(":")
}

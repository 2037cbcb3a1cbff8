//! Has the nmstate crate write keyfiles, and makes them the same bytes on every run.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use kindling_schemas::diagnostic::quoted;
use kindling_schemas::resolve::Report;
use kindling_schemas::resolve::keyfile::{self, KeyfileLine, KeyfileSetting};
use kindling_schemas::resolve::network::{NmState, is_plain_name};
use kindling_schemas::{Diagnostic, Reason};
use nmstate::NetworkState;

/// One `[section]` of a keyfile. Routes and rules are kept without their numbers, so that they can be sorted.
#[derive(Default)]
struct Section<'a> {
    name: &'a str,
    settings: Vec<(&'a str, &'a str)>,
    /// Each route, with its options.
    routes: Vec<(&'a str, &'a str)>,
    rules: Vec<&'a str>,
}

/// Returns the text of each keyfile, by its name without the extension.
pub(super) fn generate(
    network: &NmState,
    state: &NetworkState,
    report: &mut Report,
) -> Option<BTreeMap<String, String>> {
    // The overflows that are known in the crate are refused earlier. One more must not stop other machines.
    let generated = match catch_unwind(AssertUnwindSafe(|| state.gen_conf())) {
        Ok(generated) => generated.map_err(|error| error.msg().to_owned()),
        Err(_) => Err("the nmstate library failed on this state".into()),
    };
    generated
        .and_then(|generated| {
            normalise(
                network,
                generated.get("NetworkManager").map_or(&[], Vec::as_slice),
            )
        })
        .map_err(|message| report.add(blame(network, &message)))
        .ok()
}

/// Places an error of the nmstate crate. Its messages have no path, but most name an interface or a section.
fn blame(network: &NmState, message: &str) -> Diagnostic {
    let mut words = message.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let entry = words.find_map(|word| match word {
        "DNS" | "nameserver" => network.dns.as_ref(),
        _ => network.interface(word.trim_end_matches('.')),
    });
    let origin = entry.map_or_else(|| network.origin.join("nmstate"), |entry| entry.origin(""));
    let message: String = message.chars().take(400).collect();
    origin.error(
        Reason::InvalidNetwork,
        message,
        "correct it, here or in an earlier layer",
    )
}

/// Names each keyfile for its interface, and puts its lines in a fixed order.
fn normalise(
    network: &NmState,
    generated: &[(String, String)],
) -> Result<BTreeMap<String, String>, String> {
    let interfaces = network.interfaces.iter().rev();
    let owners: HashMap<_, _> = interfaces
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
        rules.extend(
            std::mem::take(&mut section.rules)
                .into_iter()
                .map(|rule| (index, section.name, rule)),
        );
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

fn write(name: &str, sections: Vec<Section<'_>>) -> Result<String, String> {
    let mut text = String::new();
    for mut section in sections {
        let has_dns = section
            .settings
            .iter()
            .any(|(key, _)| matches!(*key, "dns" | "dns-search"));
        if section.settings.contains(&("method", "disabled"))
            && (has_dns || !section.routes.is_empty() || !section.rules.is_empty())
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
            let value = value.replace('\\', "\\\\");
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

//! Every keyfile that Kindling writes is one that NetworkManager takes, with each of its values.
//!
//! States are drawn from `tests/nmstate/options.yaml`. They are rendered in this process, since most draws are
//! thrown away. `PROPTEST_CASES` says how often each value is drawn; the default is once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{env, fs};

use kindling_render::early;
use kindling_schemas::kinds::Kind;
use kindling_schemas::resolve::keyfile;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Diagnostic, Key, World};
use kindling_tests::{manifests, nmcli_read, nmcli_try, repository};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::Deserialize;
use serde_json::{Value, json};

/// The most options in one state. More would hide each other.
const OPTIONS_IN_A_DRAW: usize = 6;

/// The values that nmcli does not print, because they are its defaults.
const DEFAULTS: &str = "autoconnect=true autoconnect-slaves=-1 auto-negotiate=false speed=0 mtu=0 may-fail=true \
    dhcp-send-hostname=true ignore-auto-dns=false ignore-auto-routes=false never-default=false route-table=0 \
    route-metric=-1 id=0 vlan-filtering=false group-forward-mask=0 multicast-hash-max=4096 stp=true \
    multicast-last-member-interval=100 multicast-membership-interval=26000 multicast-querier-interval=25500 \
    multicast-snooping=true vlan-default-pvid=1 learning=true tap=false promiscuous=true encrypt=true \
    send-sci=true validation=2 port=1 stp-enable=false tag=0 arp_interval=0 queue-id=0";

/// The keys that are newer than Debian 12's NetworkManager, which ignores them.
const NEWER: &str = "bond.arp_missed_max bond.lacp_active bond.ns_ip6_target bond-port.prio ethtool.fec-mode \
    ipv4.forwarding macsec.offload ovs-dpdk.lsc-interrupt";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Group {
    #[serde(default)]
    is_type: bool,
    #[serde(default)]
    state: Value,
    #[serde(default)]
    options: BTreeMap<String, Vec<Value>>,
}

/// A place in a state, and a value for it.
type Choice = (String, Value);

/// Returns each group's name, its state, and all that may be put into that.
fn groups() -> Vec<(String, Value, Vec<Choice>)> {
    let text = fs::read_to_string(repository().join("tests/nmstate/options.yaml")).unwrap();
    let mut groups =
        BTreeMap::<String, Group>::deserialize(manifests::parse(&text).remove(0)).unwrap();
    let common = groups.remove("every interface").unwrap().options;
    let expand = |(name, group): (String, Group)| {
        let options = group
            .options
            .iter()
            .chain(common.iter().filter(|_| group.is_type));
        let mut choices = Vec::new();
        for (at, values) in options {
            let first = if at.starts_with('/') {
                ""
            } else {
                "/interfaces/0/"
            };
            choices.extend(
                values
                    .iter()
                    .map(|value| (format!("{first}{at}"), value.clone())),
            );
        }
        (name, group.state, choices)
    };
    groups.into_iter().map(expand).collect()
}

fn with(state: &Value, (at, value): &Choice) -> Value {
    let mut state = state.clone();
    let first = state["interfaces"][0]["name"].to_string();
    let mut place = &mut state;
    for step in at.split('/').skip(1) {
        place = match place {
            Value::Array(items) => {
                let index = step.parse::<usize>().unwrap().min(items.len());
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[index]
            }
            map => &mut map[step],
        };
    }
    *place = serde_json::from_str(&value.to_string().replace("\"FIRST\"", &first)).unwrap();
    state
}

/// A state that renders with no error.
struct Draw {
    state: Value,
    keyfiles: BTreeMap<String, String>,
    warnings: usize,
}

fn render(state: Value) -> Result<Draw, Vec<Diagnostic>> {
    let mut world = World::new(PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    });
    let config = json!({"metadata": {"namespace": "a", "name": "m"}, "spec": {"network": {"nmstate": state}}});
    world.apply([Change::Put(Kind::BootConfig.decode(&config))]);
    match early::keyfiles(&world.inputs(world.get(&Key::new("a", "m")).unwrap())) {
        (Some(keyfiles), warnings) => Ok(Draw {
            state,
            keyfiles,
            warnings: warnings.len(),
        }),
        (None, problems) => Err(problems),
    }
}

/// Returns the parts of a value, whose order nmcli may change.
fn words(value: &str) -> BTreeSet<&str> {
    let words = value.trim_start_matches("\\s").split([',', ';', ' ']);
    words
        .filter(|word| !matches!(*word, "" | "0.0.0.0" | "::"))
        .collect()
}

/// Returns the lines of a keyfile that NetworkManager has dropped or changed.
fn lost(text: &str, read: &BTreeMap<String, String>) -> Vec<String> {
    let is_kept = |it: &keyfile::KeyfileSetting<'_>| {
        let name = match it
            .key
            .strip_prefix("address")
            .and_then(|n| n.parse::<u32>().ok())
        {
            Some(number) => format!("{}.address{}", it.section, number + 1),
            None => format!("{}.{}", it.section, it.key),
        };
        let line = format!("{}={}", it.key, it.value);
        let Some(found) = read.get(&name) else {
            // There is nothing to wait for where the IP version is off.
            let is_off = read
                .get(&format!("{}.method", it.section))
                .is_some_and(|it| it == "disabled");
            return DEFAULTS.split(' ').any(|it| it == line)
                || NEWER.split(' ').any(|it| it == name)
                || it.key == "may-fail" && is_off;
        };
        match (it.key, it.value) {
            ("type", "802-3-ethernet") => found == "ethernet",
            ("addr-gen-mode", "0") => found == "eui64",
            ("addr-gen-mode", "1") => found == "stable-privacy",
            ("ca-cert", path) => found == path.trim_start_matches("file://"),
            // nmcli spells the numbers in these in its own way, and drops a bad one whole.
            (key, _) if key.starts_with("routing-rule") || key.starts_with("vf.") => true,
            (_, value) => words(found) == words(value),
        }
    };
    let lost = keyfile::settings(text).filter(|it| !is_kept(it));
    lost.map(|it| format!("{}.{}={}", it.section, it.key, it.value))
        .collect()
}

/// Adds choices to a draw, each of which brings neither an error nor a warning. It returns all that the draw has.
fn fill<'a>(
    draw: &mut Draw,
    first: &'a Choice,
    others: impl Iterator<Item = &'a Choice>,
) -> Vec<&'a Choice> {
    let mut chosen = vec![first];
    for choice in others.take(2 * OPTIONS_IN_A_DRAW) {
        let overlaps = |(at, _): &&Choice| at.starts_with(&choice.0) || choice.0.starts_with(at);
        if chosen.len() < OPTIONS_IN_A_DRAW
            && !chosen.iter().any(overlaps)
            && let Ok(larger) = render(with(&draw.state, choice))
            && larger.warnings <= draw.warnings
        {
            *draw = larger;
            chosen.push(choice);
        }
    }
    chosen
}

#[test]
fn nmcli_takes_whatever_renders_and_keeps_its_values() {
    let rounds = env::var("PROPTEST_CASES").map_or(1, |text| text.parse().unwrap());
    let (mut runner, mut judged, mut failures) =
        (TestRunner::deterministic(), HashSet::new(), Vec::new());
    for (name, state, choices) in groups() {
        assert!(
            render(state.clone()).is_ok_and(|it| it.warnings == 0),
            "{name}"
        );
        for _ in 0..rounds {
            let mut drawn = HashSet::new();
            for first in &choices {
                if drawn.contains(first) {
                    continue;
                }
                let mut draw = match render(with(&state, first)) {
                    Ok(draw) => draw,
                    Err(problems) => {
                        let vague = problems
                            .iter()
                            .filter(|it| !it.field.starts_with("spec.network.nmstate."));
                        failures.extend(vague.map(|it| format!("{first:?} names no field: {it}")));
                        continue;
                    }
                };
                let shuffled = Just(Vec::from_iter(&choices)).prop_shuffle();
                let others = shuffled.new_tree(&mut runner).unwrap().current();
                let chosen = fill(&mut draw, first, others.into_iter());
                // A warning says that a value has no effect, so the others of that draw have yet to be compared.
                drawn.extend(chosen.into_iter().filter(|_| draw.warnings == 0));
                for text in draw
                    .keyfiles
                    .values()
                    .filter(|text| judged.insert((*text).clone()))
                {
                    let lost = match nmcli_try(text) {
                        Ok(read) if draw.warnings == 0 => lost(text, &read),
                        Ok(_) => Vec::new(),
                        Err(refusal) => vec![refusal],
                    };
                    failures.extend(
                        lost.iter()
                            .map(|what| format!("{} <- {}", what.trim(), draw.state)),
                    );
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(judged.len() > 300, "only {} keyfiles", judged.len());
}

#[test]
fn the_comparison_notices_a_value_that_nmcli_drops() {
    let text = "[connection]\nid=b\ntype=bond\ninterface-name=b\n[bond]\nmode=active-backup\nresend_igmp=256\n";
    assert_eq!(lost(text, &nmcli_read(text)), ["bond.resend_igmp=256"]);
}

//! Whatever a user types into a text setting is refused or stays text.

use std::collections::BTreeSet;

use kindling_render::Renderer;
use kindling_schemas::ignition::{self, Spec};
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::{Change, PoolAccess};
use kindling_schemas::{Key, World};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Every text setting, with a good value.
fn settings(os: &str) -> Value {
    let certificate = pem::encode(&pem::Pem::new(
        "CERTIFICATE",
        [&[0x30, 0x81, 128][..], &[0; 128]].concat(),
    ));
    let mut spec = json!({
        "hostname": "host",
        "time": {"servers": ["ntp.example.com"], "pools": ["pool.example.com"], "waitForSync": "2m"},
        "sshAuthorizedKeys": ["ssh-ed25519 AAAA name"],
        "proxy": {"httpProxy": "http://proxy:3128/", "httpsProxy": "http://u:p@proxy:3128/", "noProxy": [".example.com"]},
        "trustBundle": certificate,
        "kernelArguments": ["nosmt"],
        "network": {
            "interfaces": [{"name": "eno1", "macAddress": "52:54:00:aa:bb:01"}],
            "nmstate": {
                "interfaces": [
                    {"name": "bond0", "type": "bond", "description": "uplink",
                     "link-aggregation": {"mode": "active-backup", "port": ["eno1"]},
                     "ipv4": {"address": [{"ip": "192.0.2.10", "prefix-length": 24}]}},
                    {"name": "vlan7", "type": "vlan", "vlan": {"id": 7, "base-iface": "bond0"},
                     "ipv4": {"dhcp": true, "dhcp-custom-hostname": "name"}},
                ],
                "dns-resolver": {"config": {"server": ["192.0.2.1"], "search": ["example.com"]}},
                "routes": {"config": [{"destination": "0.0.0.0/0", "next-hop-address": "192.0.2.1", "next-hop-interface": "bond0"}]},
            },
        },
    });
    if os == "CoreOS" {
        spec["network"]["nmstate"]["interfaces"][0]["profile-name"] = "uplink".into();
        spec["network"]["keyfiles"] =
            json!({"own": "[connection]\nid=own\ntype=ethernet\ninterface-name=eno9\n"});
    }
    spec
}

/// The JSON pointer of every string.
fn places(value: &Value, at: String) -> Vec<String> {
    match value {
        Value::String(_) => vec![at],
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(i, item)| places(item, format!("{at}/{i}")))
            .collect(),
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, item)| places(item, format!("{at}/{key}")))
            .collect(),
        _ => Vec::new(),
    }
}

/// The folder of each file with the first word of each of its lines, and the lines of all else. `None` if refused.
fn shape(os: &str, mut spec: Value) -> Option<(BTreeSet<(String, String)>, usize)> {
    spec["os"] = os.into();
    let mut world = World::new(PoolAccess {
        namespaces: BTreeSet::new(),
        everywhere: true,
    });
    world.apply([Change::Put(Kind::BootConfig.decode(
        &json!({"metadata": {"name": "a", "namespace": "lab"}, "spec": spec}),
    ))]);
    let body = Renderer::default()
        .machine(&world.inputs(world.get(&Key::new("lab", "a"))?))
        .body(Spec::LATEST)
        .ok()?;
    let mut served: Value = serde_json::from_slice(&body.to_vec()).unwrap();
    let config = ignition::parse(&served)
        .config
        .expect("what is served is valid");
    let (mut keys, mut lines) = (BTreeSet::new(), 0);
    for file in config.storage?.files? {
        let folder = file.path.rsplit_once('/').unwrap().0;
        let text =
            String::from_utf8(ignition::decode(&file.contents.unwrap()).unwrap().unwrap()).unwrap();
        // The hostname is the whole of its file.
        for line in text
            .split(['\n', '\r', '\0'])
            .filter(|line| !line.is_empty())
        {
            let key = if file.path == "/etc/hostname" {
                ""
            } else {
                line.split(['=', ' ']).next().unwrap()
            };
            keys.insert((folder.to_owned(), key.to_owned()));
            lines += 1;
        }
    }
    served["storage"].take();
    let breaks = |place: String| {
        served
            .pointer(&place)
            .unwrap()
            .as_str()
            .unwrap()
            .matches(['\n', '\r'])
            .count()
    };
    Some((
        keys,
        lines
            + places(&served, String::new())
                .into_iter()
                .map(breaks)
                .sum::<usize>(),
    ))
}

fn hostile() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\r",
        "\nadded=1\n",
        "\n[added]\n",
        "\"",
        "'",
        "%",
        "%h",
        "/",
        "../",
        "\\",
        "\\\n",
        " ",
        "\0",
        "$(x)",
        ";",
        "#",
        "=",
        "*",
        "é",
        "名",
        "\u{2028}",
        "x",
    ];
    prop::collection::vec(select(pieces.to_vec()), 1..4).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn text_never_adds_a_line_a_key_or_a_folder(os in select(vec!["CoreOS", "Flatcar"]), text in hostile(), at_end: bool) {
        let good = settings(os);
        let (keys, lines) = shape(os, good.clone()).expect("the good values are served");
        let join = |old: &str| if at_end { format!("{old}{text}") } else { format!("{text}{old}") };
        // A user's own keyfile is all lines of their own, so only its name is tried.
        let mut trials = Vec::new();
        for place in places(&good, String::new()).into_iter().filter(|place| !place.contains("keyfiles")) {
            let mut spec = good.clone();
            let slot = spec.pointer_mut(&place).unwrap();
            *slot = join(slot.as_str().unwrap()).into();
            trials.push((place, spec));
        }
        for name in ["own", "eno1", "bond0"] {
            let renamed = good.to_string().replace(&json!(name).to_string(), &json!(join(name)).to_string());
            trials.push((name.into(), serde_json::from_str(&renamed).unwrap()));
        }
        for (place, spec) in trials {
            if let Some((new_keys, new_lines)) = shape(os, spec) {
                prop_assert!(new_keys.is_subset(&keys) && new_lines <= lines, "{place}: {:?}", new_keys.difference(&keys));
            }
        }
    }
}

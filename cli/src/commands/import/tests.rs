use fastrand::Rng;
use kindling_schemas::World;
use kindling_schemas::world::Change;

use super::*;

fn imported(file: &str, bytes: &[u8]) -> Result<Vec<Value>, Vec<String>> {
    let import = convert(file.as_ref(), bytes);
    let errors = import.problems.iter().filter(|it| it.is_error());
    let errors = Vec::from_iter(errors.map(ToString::to_string));
    if !errors.is_empty() {
        return Err(errors);
    }
    Ok(manifest::documents(import.documents.join("---\n").as_bytes()).unwrap())
}

#[track_caller]
fn assert_no_problems(objects: &[Value]) {
    let mut world = World::default();
    for mut object in objects.iter().cloned() {
        object["metadata"]["namespace"] = "default".into();
        world.apply([Change::Put(Kind::BootConfig.decode(&object))]);
    }
    assert_eq!(kindling_render::check(&world, None), [].into());
}

#[test]
fn a_network_column_under_another_name_is_read_or_warned_of() {
    let import = |header: &str| {
        let text = format!("{header}\na,eno1,192.0.2.10/24,192.0.2.1,192.0.2.53\n");
        let import = convert("hosts.csv".as_ref(), text.as_bytes());
        let hints = Vec::from_iter(import.problems.iter().map(|it| it.mend.clone()));
        (import.documents, hints)
    };
    let clean = import("name,interface,address,gateway,dns");
    for others in ["Default Gateway,DNS Servers", "GW,Name Server"] {
        assert_eq!(import(&format!("name,interface,address,{others}")), clean);
    }
    assert_eq!(
        import("name,interface,IP,IPv4 Gateway,Primary DNS").1,
        ["address", "gateway", "dns"].map(|it| format!("write `{it}` if you mean that column"))
    );
    assert!(import("name,nic,ip,router,resolver").1.is_empty());
    assert!(import("name,interface,address,gateway,BMC IP").1.is_empty());
}

#[test]
fn a_narrower_table_above_the_header_is_not_left_out() {
    let text = "name,rack\na,r1\n\nname,rack,mac\nb,r2,52:54:00:aa:bb:01\n";
    let errors = imported("hosts.csv", text.as_bytes()).unwrap_err();
    assert!(
        matches!(&errors[..], [one] if one.contains("is another header")),
        "{errors:?}"
    );
}

#[test]
fn each_column_becomes_its_setting() {
    let text = "Rack Unit,DNS,Gateway,Address,MAC,Interface,Host Name,Label: Site,Name\n\
        007,\"192.0.2.53, 192.0.2.54\",192.0.2.1 2001:db8::1,192.0.2.10/24 2001:DB8::A/64,52-54-00-AA-BB-CC,eno1,a.example.com,lab,a\n\
        ,,,,5254.00aa.bbcd,,,,b\n\
        ,,,,,,,,c\n";
    let objects = imported("hosts.csv", text.as_bytes()).unwrap();
    assert_no_problems(&objects);
    let address = |ip, prefix| json!({"enabled": true, "dhcp": false, "address": [{"ip": ip, "prefix-length": prefix}]});
    let route =
        |to, via| json!({"destination": to, "next-hop-address": via, "next-hop-interface": "eno1"});
    let network = json!({
        "interfaces": [{"name": "eno1", "macAddress": "52:54:00:aa:bb:cc"}],
        "nmstate": {
            "interfaces": [{"name": "eno1", "state": "up", "ipv4": address("192.0.2.10", 24), "ipv6": address("2001:db8::a", 64)}],
            "routes": {"config": [route("0.0.0.0/0", "192.0.2.1"), route("::/0", "2001:db8::1")]},
            "dns-resolver": {"config": {"server": ["192.0.2.53", "192.0.2.54"]}},
        },
    });
    assert_eq!(
        objects[0]["metadata"],
        json!({"name": "a", "labels": {"site": "lab"}})
    );
    assert_eq!(
        objects[0]["spec"],
        json!({"hostname": "a.example.com", "network": network, "values": {"rack_unit": "007"}})
    );
    let dhcp = json!({
        "interfaces": [{"name": "boot0", "macAddress": "52:54:00:aa:bb:cd"}],
        "nmstate": {"interfaces": [{"name": "boot0", "state": "up", "ipv4": {"enabled": true, "dhcp": true}}]},
    });
    assert_eq!(objects[1]["spec"], json!({"network": dhcp}));
    assert_eq!(objects[2]["spec"], json!({}));
    let pooled = imported("-", b"name,pool\na,worker").unwrap();
    assert_eq!(pooled[0]["spec"], json!({"pool": "worker"}));
}

#[test]
fn a_mistake_is_named_by_row_and_column() {
    for (text, start) in [
        ("hostname\na", "has no header row"),
        ("name,mac\n", "has no row below"),
        (
            "name,Mac,MAC address\na,,",
            r#"row 1, column C "MAC address": means the same as column B"#,
        ),
        (
            "name,label:a b\na,",
            r#"row 1, column B "label:a b": "a b" is not"#,
        ),
        (
            "Title\r\n\r\nname\r\n\r\n\r\nA_1\r\n",
            r#"row 6, column A "name": "A_1" is not"#,
        ),
        (
            "name,rack\n,1",
            r#"row 2, column A "name": has no host's name"#,
        ),
        (
            "name\na\nb\na",
            r#"row 4, column A "name": "a" is also in row 2"#,
        ),
        ("name,rack\na,1,2", "row 2, column C: has no header"),
        ("rack,name\n# a comment\n#12,A", r#"row 3, column B "name""#),
        ("name,rack,unit\na,2", r#"row 2, column C "unit": is past"#),
        (
            "name,note\na,\"open\nb,x\n",
            r#"row 2, column B "note": has a line break"#,
        ),
        ("a,1\nname,rack\nb,2", "row 1: reads as a host"),
        (
            "name,a,b\nx,1,2\nname,b,a\ny,2,1",
            r#"row 3, column A "name": has no host's name"#,
        ),
        (
            "name,mac\na,5.254E+11",
            r#"row 2, column B "mac": "5.254E+11" is not a MAC"#,
        ),
        ("name,mac\na,5:254:00:aa:bb:cc", r#"row 2, column B "mac""#),
        (
            "name,address\na,192.0.2.1",
            r#"row 2, column B "address": "192.0.2.1" is not"#,
        ),
        (
            "name,address\na,192.0.2.010/24",
            r#"row 2, column B "address": "192.0.2.010/24" is not"#,
        ),
        (
            "name,address\na,192.0.2.1/24",
            r#"row 2, column B "address": is for no interface"#,
        ),
        (
            "name,gateway\na,192.0.2.1",
            r#"row 2, column B "gateway": is for IPv4"#,
        ),
        (
            "name,label:site\na,New York",
            r#"row 2, column B "label:site""#,
        ),
    ] {
        let errors = imported("hosts.csv", text.as_bytes()).expect_err(text);
        assert!(
            matches!(&errors[..], [one] if one.starts_with(start)),
            "{text}: {errors:?}"
        );
    }
    let errors = imported("hosts.csv", b"name,site\na,K\xf6ln").unwrap_err();
    assert!(
        errors[0].starts_with("line 2, column 4: is not UTF-8"),
        "{errors:?}"
    );
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Returns text that YAML, CSV or a template would like to read as something else.
fn awkward_value(rng: &mut Rng) -> String {
    const PIECES: &str = "007 1.30 1e3 0x1F no y null ~ true 2026-01-02 12:30 {{x}} # - : , ; | \" ' \\ é 名 [ & * ! name =1+1";
    let pieces = Vec::from_iter(PIECES.split(' '));
    let chosen = Vec::from_iter((0..rng.usize(1..4)).map(|_| pick(rng, &pieces)));
    chosen.join(pick(rng, &["", " "]))
}

/// Writes the rows, of which the first is the header, in one of the ways in which people save them.
fn saved(rng: &mut Rng, rows: &[Vec<String>]) -> Vec<u8> {
    let (delimiter, newline) = (
        pick(rng, &[",", ";", "\t"]),
        pick(rng, &["\n", "\r\n", "\r"]),
    );
    let mut order = Vec::from_iter(0..rows[0].len());
    rng.shuffle(&mut order);
    let margins = [rng.usize(..2), rng.usize(..3)].map(|width| delimiter.repeat(width));
    let titles = [
        "Hosts of the lab",
        "Name",
        "Owner;Name,Berlin",
        "sep=;",
        "\"Two\nlines\"",
    ];
    let mut lines = Vec::from_iter((0..rng.usize(..3)).map(|_| pick(rng, &titles).to_owned()));
    for (number, row) in rows.iter().enumerate() {
        let cells = order.iter().map(|index| {
            let mut cell = row[*index].clone();
            if number == 0 || rows[0][*index] == "mac" {
                cell = if rng.bool() {
                    cell.to_uppercase()
                } else {
                    cell
                };
                cell = cell.replace('_', pick(rng, &["_", " ", "-", "  "]));
                cell = cell.replace(
                    ':',
                    if number == 0 {
                        " : "
                    } else {
                        pick(rng, &[":", "-"])
                    },
                );
            }
            cell += pick(rng, &["", "", " ", "\u{a0}"]);
            if rng.bool() || cell.contains([',', ';', '"']) {
                cell = format!("\"{}\"", cell.replace('"', "\"\""));
            }
            cell
        });
        let cells = Vec::from_iter(cells).join(delimiter);
        lines.push(format!("{}{cells}{}", margins[0], margins[1]));
        lines.extend((0..rng.usize(..2)).map(|_| delimiter.repeat(rng.usize(..4))));
    }
    let text = lines.join(newline) + pick(rng, &["", newline]);
    let marked = format!("\u{feff}{text}");
    match rng.u8(..3) {
        0 => text.into(),
        1 => marked.into(),
        _ => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    }
}

#[test]
fn however_a_spreadsheet_is_saved_it_gives_the_same_manifests_and_values_stay_text() {
    let header = "name,mac,address,dns,label:site,serial_number".split(',');
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let mut rows = vec![Vec::from_iter(header.clone().map(String::from))];
        for host in 1..rng.u8(2..6) {
            rows.push(vec![
                format!("00{host}"),
                format!("52:54:00:aa:bb:{host:02x}"),
                format!("192.0.2.{host}/24"),
                pick(rng, &["", "192.0.2.53", "192.0.2.53,192.0.2.54"]).into(),
                pick(rng, &["", "no", "1.0", "Lab"]).into(),
                awkward_value(rng),
            ]);
        }
        let mut clean = csv::Writer::from_writer(Vec::new());
        rows.iter().for_each(|row| clean.write_record(row).unwrap());
        let clean = clean.into_inner().unwrap();
        let objects = imported("hosts.csv", &clean).unwrap();
        assert_eq!(objects.len(), rows.len() - 1);
        for (object, row) in objects.iter().zip(&rows[1..]) {
            assert_eq!(object["metadata"]["name"], row[0]);
            assert_eq!(
                object["spec"]["values"],
                json!({"serial_number": row[5]}),
                "seed {seed}"
            );
        }
        let [clean, messy] = [clean, saved(rng, &rows)].map(|it| convert("-".as_ref(), &it));
        assert!(
            !has_errors(&messy.problems),
            "seed {seed}: {:?}",
            messy.problems
        );
        assert_eq!(messy.documents, clean.documents, "seed {seed}");
    }
}

const AGENT_CONFIG: &str = "\
apiVersion: v1beta1
kind: AgentConfig
metadata: {name: lab}
rendezvousIP: 192.0.2.10
additionalNTPSources: [ntp.example.com]
hosts:
- hostname: Master-0
  role: master
  rootDeviceHints: {deviceName: /dev/sda}
  interfaces:
  - {name: eno1, macAddress: 52:54:00:AA:BB:01}
  networkConfig:
    interfaces:
    - name: eno1
      type: ethernet
      state: up
      mac-address: 52:54:00:aa:bb:01
      ipv4: {enabled: true, dhcp: false, address: [{ip: 192.0.2.10, prefix-length: 24}]}
- interfaces:
  - {name: eno1, macAddress: 52:54:00:11:22:33}
";

#[test]
fn an_agent_config_gives_its_hosts_and_says_what_is_left_out() {
    let objects = imported("-", AGENT_CONFIG.as_bytes()).unwrap();
    assert_no_problems(&objects);
    let source = manifest::documents(AGENT_CONFIG.as_bytes())
        .unwrap()
        .remove(0);
    let time = json!({"servers": ["ntp.example.com"]});
    let network = json!({
        "interfaces": [{"name": "eno1", "macAddress": "52:54:00:aa:bb:01"}],
        "nmstate": source["hosts"][0]["networkConfig"],
    });
    assert_eq!(
        objects[0]["metadata"],
        json!({"name": "master-0", "labels": {"role": "master"}})
    );
    assert_eq!(
        objects[0]["spec"],
        json!({"hostname": "Master-0", "time": time, "network": network})
    );
    assert_eq!(objects[1]["metadata"], json!({"name": "52-54-00-11-22-33"}));
    assert_eq!(
        objects[1]["spec"],
        json!({"time": time, "values": {"mac": "52:54:00:11:22:33"}})
    );
    let warnings = convert("-".as_ref(), AGENT_CONFIG.as_bytes()).problems;
    assert_eq!(
        Vec::from_iter(warnings.iter().map(|it| &it.field)),
        ["line 4, rendezvousIP", "line 9, hosts[0].rootDeviceHints"]
    );
}

#[test]
fn a_dhcp_host_is_told_of_each_interface_that_it_loses() {
    let text = "kind: AgentConfig
hosts:
- interfaces:
  - {name: eno1, macAddress: '52:54:00:00:00:01'}
  - {name: eno2, macAddress: '52:54:00:00:00:02'}
";
    let import = convert("-".as_ref(), text.as_bytes());
    assert_eq!(import.documents.len(), 1);
    assert_eq!(
        Vec::from_iter(import.problems.iter().map(|it| (&*it.field, it.is_error()))),
        [("line 5, hosts[0].interfaces[1]", false)]
    );
}

#[test]
fn a_mistake_in_an_agent_config_is_named_by_line_and_field() {
    for (right, wrong, start) in [
        (
            "networkConfig",
            "networkconfig",
            "line 12, hosts[0].networkconfig: is not a known",
        ),
        ("Master-0", "007", "line 7, hosts[0].hostname: must be text"),
        (
            "11:22:33",
            "11:22",
            "line 20, hosts[1].interfaces[0].macAddress: ",
        ),
        (
            "- interfaces",
            "- hostname: master-0\n  interfaces",
            "line 19, hosts[1]: \"master-0\" is also",
        ),
        ("AgentConfig", "InstallConfig", "is not one AgentConfig"),
    ] {
        let text = AGENT_CONFIG.replace(right, wrong);
        let errors = imported("agent-config.yaml", text.as_bytes()).unwrap_err();
        assert!(
            matches!(&errors[..], [one] if one.starts_with(start)),
            "{errors:?}"
        );
    }
}

//! Single rules, above all where Kindling is more careful than upstream.

use std::io::Write;

use base64::Engine;
use flate2::{Compression, write::GzEncoder};
use kindling_schemas::ignition::{self, Config, Spec, types};
use serde_json::{Value, json};

fn of_spec(version: &str, mut config: Value) -> Value {
    config["ignition"]["version"] = version.into();
    config
}

fn lifted(version: &str, config: Value) -> Config {
    let parsed = ignition::parse(&of_spec(version, config));
    parsed
        .config
        .unwrap_or_else(|| panic!("{:?}", parsed.diagnostics))
}

fn fields(version: &str, config: Value) -> Vec<String> {
    ignition::parse(&of_spec(version, config))
        .diagnostics
        .into_iter()
        .map(|problem| problem.field)
        .collect()
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn marked_gzip(bytes: &[u8]) -> types::Resource {
    let source = format!(
        "data:;base64,{}",
        base64::prelude::BASE64_STANDARD.encode(bytes)
    );
    types::Resource {
        source: Some(source),
        compression: Some("gzip".into()),
        ..Default::default()
    }
}

#[test]
fn every_problem_is_reported_once_in_one_run() {
    let files =
        json!([{"path": 5}, {"path": "etc/a"}, {"path": "/b", "mode": "0644"}, {"path": "/b"}]);
    let found = fields("3.4.0", json!({"storage": {"files": files}}));
    let want = [
        "storage.files[0].path",
        "storage.files[2].mode",
        "storage.files[1].path",
        "storage.files[3]",
    ];
    assert_eq!(found, want);
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let config = json!({"passwd": {"users": [{"name": "core", "ssh_authorized_keys": ["k"]}]}});
    let problems = ignition::parse(&of_spec("3.2.0", config)).diagnostics;
    assert!(
        problems[0].mend.contains("\"sshAuthorizedKeys\""),
        "{problems:?}"
    );
}

#[test]
fn a_butane_config_is_sent_to_butane() {
    let parsed = ignition::parse(&json!({"variant": "fcos", "version": "1.5.0"}));
    assert!(parsed.config.is_none() && parsed.diagnostics[0].mend.contains("butane"));
}

#[test]
fn only_whole_known_versions_name_a_spec() {
    assert_eq!(
        serde_json::from_value::<Spec>(json!("3.2.0")).unwrap(),
        Spec::V3_2
    );
    assert!(
        "3.2"
            .parse::<Spec>()
            .unwrap_err()
            .to_string()
            .contains("2.2.0, 3.0.0")
    );
}

#[test]
fn diagnostics_never_quote_contents() {
    let config = json!({
        "storage": {"files": [{"path": "/a", "contents": {"source": "data:,hunter2 x"}}]},
        "systemd": {"units": [{"name": "a.service", "contents": "[Service]\nhunter2\n"}]},
        "passwd": {"users": [{"name": "core", "uid": "hunter2"}, {"sshAuthorizedKeys": ["hunter2", "hunter2"]}]},
    });
    let problems = ignition::parse(&of_spec("3.2.0", config)).diagnostics;
    assert_eq!(problems.len(), 4, "{problems:?}");
    assert!(!format!("{problems:?}").contains("hunter2"));
}

#[test]
fn what_a_spec_lacks_is_an_error_that_names_entry_and_spec() {
    let luks = |extra: (&str, Value)| json!({"luks": [{"name": "vault", "device": "/dev/a", extra.0: extra.1}]});
    let tang =
        json!({"tang": [{"url": "http://t.test", "thumbprint": "t", "advertisement": "{}"}]});
    let partition = json!({"number": 1, "shouldExist": false});
    let cases = [
        (
            json!({"files": [{"path": "/a", "mode": 0o4755}]}),
            Spec::V3_5,
            "files[0].mode",
            "/a",
            "3.6.0",
        ),
        (
            luks(("cex", json!({"enabled": true}))),
            Spec::V3_4,
            "luks[0].cex",
            "vault",
            "3.5.0",
        ),
        (
            luks(("clevis", tang)),
            Spec::V3_3,
            "luks[0].clevis.tang[0].advertisement",
            "vault",
            "3.4.0",
        ),
        (
            json!({"files": [{"path": "/a"}]}),
            Spec::V2_2,
            "files[0].contents",
            "/a",
            "3.0.0",
        ),
        (
            json!({"disks": [{"device": "/dev/a", "partitions": [partition]}]}),
            Spec::V2_2,
            "disks[0].partitions[0].shouldExist",
            "/dev/a",
            "3.0.0",
        ),
    ];
    for (storage, spec, field, entry, since) in cases {
        let problems =
            ignition::downgrade(&lifted("3.6.0", json!({"storage": storage})), spec).unwrap_err();
        let [problem] = problems.as_slice() else {
            panic!("{problems:?}")
        };
        assert_eq!(
            (problem.reason, &problem.field),
            ("NotExpressible", &format!("storage.{field}"))
        );
        assert!(
            problem.message.contains(entry) && problem.message.contains(since),
            "{problem}"
        );
    }
}

#[test]
fn special_mode_bits_of_an_older_spec_are_cleared_with_a_warning() {
    let parsed = ignition::parse(&of_spec(
        "3.5.0",
        json!({"storage": {"files": [{"path": "/a", "mode": 644}]}}),
    ));
    assert!(parsed.diagnostics[0].mend.contains("420"));
    assert_eq!(
        parsed.config.unwrap().storage.unwrap().files.unwrap()[0].mode,
        Some(644 & 0o777)
    );
}

#[test]
fn spec_2_puts_a_file_on_a_filesystem_only_when_it_is_below_the_mount_point() {
    let file = |path| json!({"path": path, "contents": {"source": "data:,"}});
    let filesystems = json!([{"device": "/dev/a", "format": "xfs", "path": "/var"}]);
    let config = json!({"storage": {"filesystems": filesystems, "files": [file("/variant"), file("/var/a")]}});
    let lowered = ignition::downgrade(&lifted("3.0.0", config), Spec::V2_2).unwrap();
    let places: Vec<_> = lowered["storage"]["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|f| [&f["filesystem"], &f["path"]])
        .collect();
    assert_eq!(json!(places), json!([["root", "/variant"], ["/var", "/a"]]));
}

#[test]
fn a_spec_2_file_keeps_its_contents_when_appends_follow() {
    let file = |source, append| json!({"filesystem": "root", "path": "/a", "append": append, "contents": {"source": source}});
    let files = [
        file("data:,0", false),
        file("data:,1", false),
        file("data:,2", true),
        file("data:,3", true),
    ];
    let lowered = ignition::downgrade(
        &lifted("2.2.0", json!({"storage": {"files": files}})),
        Spec::V3_0,
    )
    .unwrap();
    let appends = json!([{"source": "data:,2"}, {"source": "data:,3"}]);
    let want = json!([{"path": "/a", "overwrite": true, "contents": {"source": "data:,1"}, "append": appends}]);
    assert_eq!(lowered["storage"]["files"], want);
}

#[test]
fn spec_2_3_is_translated_with_its_disks_users_and_networkd_units() {
    let partitions =
        json!([{"number": 1, "sizeMiB": 100, "start": 0}, {"number": 2, "shouldExist": false}]);
    let mount = json!({"device": "/dev/sdb1", "format": "ext4", "wipeFilesystem": true});
    let config = of_spec(
        "2.3.0",
        json!({
            "networkd": {"units": [{"name": "a.network", "dropins": [{"name": "b.conf", "contents": "c"}]}]},
            "passwd": {"users": [{"name": "admin"}]},
            "storage": {
                "directories": [{"filesystem": "root", "path": "/etc/d"}],
                "disks": [{"device": "/dev/sdb", "partitions": partitions}],
                "filesystems": [{"name": "data", "mount": mount}],
            },
        }),
    );
    let (translated, problems) = ignition::translate(&config, Spec::V3_2);
    assert_eq!(problems, []);
    let file = json!({"path": "/etc/systemd/network/a.network.d/b.conf", "mode": 420, "overwrite": true, "contents": {"source": "data:,c"}});
    let partitions = json!([{"number": 1, "sizeMiB": 100}, {"number": 2, "shouldExist": false}]);
    let storage = json!({
        "directories": [{"path": "/etc/d"}],
        "disks": [{"device": "/dev/sdb", "partitions": partitions}],
        "files": [file],
        "filesystems": [mount],
    });
    let want = json!({"passwd": config["passwd"], "storage": storage});
    assert_eq!(translated, Some(of_spec("3.2.0", want)));
}

#[test]
fn what_spec_2_3_cannot_bring_along_is_an_error_at_its_field() {
    let config = json!({
        "networkd": {"units": [{"name": "../a.network"}, {"name": "a.link", "dropins": [{"name": "b"}]}]},
        "storage": {
            "disks": [{"device": "/dev/sdb", "partitions": [{"number": 1, "size": 2048}]}],
            "filesystems": [{"name": "a", "mount": {"device": "/dev/sdc", "format": "zfs"}}],
        },
    });
    let (translated, problems) = ignition::translate(&of_spec("2.3.0", config), Spec::V3_2);
    assert_eq!(translated, None);
    assert_eq!(
        Vec::from_iter(problems.iter().map(|problem| &*problem.field)),
        [
            "storage.disks[0].partitions",
            "networkd.units[0].name",
            "networkd.units[1].dropins[0].name",
            "storage.filesystems[0].mount.format",
        ]
    );
}

#[test]
fn spec_2_problems_are_reported_where_the_user_wrote_them() {
    let files = json!([
        {"filesystem": "root", "path": "/a", "append": true, "contents": {"source": "ftp://a"}},
        {"filesystem": "oem", "path": "/b"},
    ]);
    let found = fields("2.1.0", json!({"storage": {"files": files}}));
    assert_eq!(
        found,
        [
            "storage.files[1].filesystem",
            "storage.files[0].contents.source"
        ]
    );
}

#[test]
fn a_merge_replaces_a_node_of_another_kind_and_keeps_the_parents_order() {
    let parent =
        json!({"storage": {"files": [{"path": "/a", "mode": 1}, {"path": "/b"}, {"path": "/c"}]}});
    let child = json!({"storage": {"files": [{"path": "/d"}, {"path": "/a"}], "directories": [{"path": "/b"}]}});
    let merged = ignition::merge(lifted("3.0.0", parent), lifted("3.6.0", child));
    let files = json!([{"path": "/a", "mode": 1}, {"path": "/c"}, {"path": "/d"}]);
    let want = json!({"files": files, "directories": [{"path": "/b"}]});
    assert_eq!(
        ignition::downgrade(&merged, Spec::LATEST).unwrap()["storage"],
        want
    );
}

#[test]
fn data_urls_escape_all_but_the_unreserved_marks() {
    assert_eq!(
        ignition::data_url(b"a-_.!~*'() /+\n\xff"),
        "data:,a-_.!~*'()%20%2F%2B%0A%FF"
    );
}

#[test]
fn gzip_is_decoded_and_what_only_claims_to_be_is_refused() {
    assert_eq!(
        ignition::decode(&marked_gzip(&gzipped(b"text"))),
        Ok(Some(b"text".to_vec()))
    );
    for bytes in [b"text".as_slice(), b"", &gzipped(b"text")[..15]] {
        assert_eq!(
            ignition::decode(&marked_gzip(bytes)).unwrap_err().field,
            "compression"
        );
    }
}

#[test]
fn a_gzip_bomb_is_refused_naming_the_limit() {
    let bomb = gzipped(&vec![0; 1 << 20]).repeat(100);
    assert!(
        ignition::decode(&marked_gzip(&bomb))
            .unwrap_err()
            .message
            .contains("64 MiB")
    );
}

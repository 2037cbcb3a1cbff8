//! Generates valid Ignition configs of spec 3, with no nulls, empty objects or empty lists.
//!
//! Names come from small pools, so that two configs often share a key.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

type Json = BoxedStrategy<Value>;

/// Settings under which every run tries the same cases.
pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A config of spec `3.<minor>.0` that uses any field of that spec.
pub(crate) fn config(minor: u8) -> Json {
    let references = |sources| keyed("source", sources, resource(minor, minor >= 1));
    let proxy = object([
        ("httpsProxy", maybe(["https://proxy.test"])),
        ("noProxy", some_of(&["a.test", "b.test"])),
    ]);
    let authorities = object([(
        "certificateAuthorities",
        references(&["https://ca.test/a", "https://ca.test/b"]),
    )]);
    let ignition = object([
        ("version", one([format!("3.{minor}.0")])),
        (
            "config",
            object([(
                "merge",
                references(&["https://a.test/1", "http://a.test:8080/2"]),
            )]),
        ),
        ("security", object([("tls", authorities)])),
        ("timeouts", object([("httpTotal", maybe([0, 30]))])),
        ("proxy", from(1, minor, proxy)),
    ]);
    let arguments = [
        ("shouldExist", some_of(&["quiet", "a=1"])),
        ("shouldNotExist", some_of(&["rhgb"])),
    ];
    object([
        ("ignition", ignition),
        ("kernelArguments", from(3, minor, object(arguments))),
        ("passwd", passwd(minor)),
        ("storage", storage(minor)),
        ("systemd", object([("units", units())])),
    ])
}

fn passwd(minor: u8) -> Json {
    let user = object([
        ("uid", maybe([0, 1000])),
        ("passwordHash", maybe(["", "*"])),
        ("groups", some_of(&["wheel", "adm"])),
        (
            "sshAuthorizedKeys",
            some_of(&["ssh-ed25519 AAAA one", "ssh-ed25519 BBBB two"]),
        ),
        ("system", flag()),
        ("shouldExist", from(2, minor, flag())),
    ]);
    let group = object([
        ("gid", maybe([0, 900])),
        ("shouldExist", from(2, minor, flag())),
    ]);
    object([
        ("users", keyed("name", &["core", "ops"], user)),
        ("groups", keyed("name", &["ops"], group)),
    ])
}

fn storage(minor: u8) -> Json {
    let mode = || {
        if minor >= 6 {
            maybe([0, 0o644, 0o4755, 0o1777])
        } else {
            maybe([0, 0o600, 0o644, 0o755])
        }
    };
    let owner = || maybe([json!({"id": 0}), json!({"name": "core"})]);
    let file = object([
        ("contents", contents(minor)),
        (
            "append",
            prop::collection::vec(contents(minor), 0..2)
                .prop_map(Value::from)
                .boxed(),
        ),
        ("overwrite", flag()),
        ("mode", mode()),
        ("user", owner()),
        ("group", owner()),
    ]);
    let link = object([("target", one(["/etc/a", "../b"])), ("hard", flag())]);
    let partition = object([
        ("sizeMiB", maybe([0, 512])),
        ("wipePartitionEntry", flag()),
        ("resize", from(2, minor, flag())),
    ]);
    let disk = object([
        ("wipeTable", flag()),
        ("partitions", keyed("label", &["boot", "data"], partition)),
    ]);
    let filesystem = object([
        (
            "format",
            if minor >= 3 {
                one(["xfs", "none"])
            } else {
                one(["xfs", "ext4"])
            },
        ),
        ("path", maybe(["/var"])),
        ("options", some_of(&["-q", "-f"])),
        ("mountOptions", from(1, minor, some_of(&["ro"]))),
    ]);
    let raid = object([
        ("level", one(["raid1", "5"])),
        ("devices", one([json!(["/dev/vde", "/dev/vdf"])])),
    ]);
    let tang = object([
        ("thumbprint", one(["abc"])),
        ("advertisement", from(4, minor, maybe(["{}"]))),
    ]);
    let clevis = object([
        ("tpm2", flag()),
        ("tang", keyed("url", &["http://tang.test"], tang)),
    ]);
    let luks = object([
        ("device", one(["/dev/vdd"])),
        ("clevis", clevis),
        ("discard", from(4, minor, flag())),
        (
            "openOptions",
            from(4, minor, some_of(&["--perf-no_read_workqueue"])),
        ),
        ("cex", from(5, minor, object([("enabled", maybe([false]))]))),
    ]);
    object([
        (
            "files",
            keyed(
                "path",
                &["/etc/a", "/etc/b c", "/var/lib/é", "/variant"],
                file,
            ),
        ),
        (
            "directories",
            keyed(
                "path",
                &["/srv/a", "/var/b"],
                object([("mode", mode()), ("user", owner())]),
            ),
        ),
        ("links", keyed("path", &["/opt/a", "/opt/b"], link)),
        ("disks", keyed("device", &["/dev/vdb"], disk)),
        ("filesystems", keyed("device", &["/dev/vdc"], filesystem)),
        ("raid", keyed("name", &["md0"], raid)),
        ("luks", from(2, minor, keyed("name", &["vault"], luks))),
    ])
}

fn units() -> Json {
    let text = || {
        maybe([
            "[Service]\nNice=1\n",
            "# why\n[Unit]\nAfter=a \\\n b\n[Install]\nWantedBy=x.target\n",
        ])
    };
    let dropins = keyed(
        "name",
        &["10-a.conf", "20-b.conf"],
        object([("contents", text())]),
    );
    let unit = object([
        ("contents", text()),
        ("enabled", flag()),
        ("mask", flag()),
        ("dropins", dropins),
    ]);
    keyed("name", &["a.service", "b@1.service", "c.timer"], unit)
}

fn contents(minor: u8) -> Json {
    let remote = (resource(minor, true), one(["https://files.test/a"]))
        .prop_map(|(resource, source)| with(resource, "source", source));
    let inline = prop::collection::vec(any::<u8>(), 0..12).prop_map(|bytes| {
        json!({"source": bytes.iter().fold("data:,".to_owned(), |url, byte| format!("{url}%{byte:02X}"))})
    });
    let bucket = match minor {
        0 | 1 => "s3://bucket/a",
        2 | 3 => "gs://bucket/a",
        _ => "arn:aws:s3:::bucket/a",
    };
    prop_oneof![4 => inline, 2 => remote, 1 => Just(json!({"source": bucket}))].boxed()
}

/// All of an HTTP resource but its source.
fn resource(minor: u8, compressible: bool) -> Json {
    let mut hashes = vec![format!("sha512-{}", "0".repeat(128))];
    hashes.extend((minor >= 1).then(|| format!("sha256-{}", "0".repeat(64))));
    object([
        ("verification", object([("hash", maybe(hashes))])),
        (
            "compression",
            if compressible {
                maybe(["gzip"])
            } else {
                absent()
            },
        ),
        (
            "httpHeaders",
            from(
                1,
                minor,
                keyed(
                    "name",
                    &["X-A", "X-B"],
                    object([("value", one(["1", "2"]))]),
                ),
            ),
        ),
    ])
}

fn object<const N: usize>(fields: [(&'static str, Json); N]) -> Json {
    let fields: Vec<_> = fields
        .into_iter()
        .map(|(key, value)| (Just(key), value))
        .collect();
    let kept = |value: &Value| !value.is_null() && *value != json!({}) && *value != json!([]);
    fields
        .prop_map(move |fields| {
            fields
                .into_iter()
                .filter(|(_, value)| kept(value))
                .collect()
        })
        .boxed()
}

/// A list with an entry for some of `names`, in any order.
fn keyed(key: &'static str, names: &'static [&'static str], entry: Json) -> Json {
    (
        subsequence(names, 0..=names.len()).prop_shuffle(),
        prop::collection::vec(entry, names.len()),
    )
        .prop_map(move |(names, entries)| {
            names
                .into_iter()
                .zip(entries)
                .map(|(name, entry)| with(entry, key, name.into()))
                .collect()
        })
        .boxed()
}

fn with(mut object: Value, key: &str, value: Value) -> Value {
    object[key] = value;
    object
}

fn some_of(values: &'static [&'static str]) -> Json {
    subsequence(values, 0..=values.len())
        .prop_map(Value::from)
        .boxed()
}

fn one(values: impl IntoIterator<Item: Into<Value>>) -> Json {
    select(values.into_iter().map(Into::into).collect::<Vec<Value>>()).boxed()
}

fn maybe(values: impl IntoIterator<Item: Into<Value>>) -> Json {
    prop_oneof![absent(), one(values)].boxed()
}

fn flag() -> Json {
    maybe([false, true])
}

fn absent() -> Json {
    Just(Value::Null).boxed()
}

fn from(since: u8, minor: u8, value: Json) -> Json {
    if minor >= since { value } else { absent() }
}

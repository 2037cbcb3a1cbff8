use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

const HOST: &str = "apiVersion: kindling.dev/v1alpha1\nkind: BootConfig\nmetadata:\n  name: a\nspec:\n  hostname: a\n";

fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let contents = read(bytes.as_ref());
    assert_eq!(contents.faults, []);
    contents
        .manifests
        .into_iter()
        .map(|manifest| manifest.value)
        .collect()
}

fn fault(bytes: impl AsRef<[u8]>) -> String {
    read(bytes.as_ref())
        .faults
        .first()
        .expect("a fault")
        .diagnostic
        .to_string()
}

#[test]
fn other_tools_files_are_skipped_and_a_secret_without_its_kind_is_not() {
    for text in [
        "apiVersion: v1\nbaseDomain: example.com\nmetadata: {name: lab}\n",
        "apiVersion: v1beta1\nkind: AgentConfig\nmetadata: {name: lab}\nhosts: []\n",
        "apiVersion: v1\nkind: Config\nclusters: []\n",
        "apiVersion: v2\nname: chart\nversion: 1.0.0\ntype: application\n",
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: JoinConfiguration\n",
        "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n",
        "- hosts: all\n  tasks: []\n",
    ] {
        assert!(objects(text).is_empty(), "{text}");
        assert_eq!(read(text.as_bytes()).warnings, []);
    }
    for rest in ["", "data: {}\n", "type: Opaque\n"] {
        let text = format!("apiVersion: v1\nmetadata: {{name: a}}\n{rest}");
        assert!(fault(text).contains("no `kind`"));
    }
}

#[test]
fn a_kind_that_an_operator_applies_gets_a_warning_even_in_a_list() {
    let text =
        "{kind: List, items: [{apiVersion: config.openshift.io/v1, kind: ImageDigestMirrorSet}]}";
    let contents = read(text.as_bytes());
    assert_eq!(contents.faults, []);
    assert_eq!(contents.warnings[0].diagnostic.reason, "NeedsOperator");
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean = objects(HOST);
    let json = serde_json::to_string_pretty(&clean[0]).unwrap();
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{HOST}")
            .encode_utf16()
            .flat_map(unit)
            .collect()
    };
    let typed = "{apiVersion: kindling.dev/v1alpha1, kind: BootConfigList, items: [{metadata: {name: a}, spec: {hostname: a}}]}";
    let forms: [Vec<u8>; 10] = [
        HOST.replace('\n', "\r\n").into(),
        format!("\u{feff}---\n# note\n---\n\u{feff}{HOST}---\n").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        json.replace("  ", "\t").into(),
        format!("[{json}]").into(),
        format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[{json}]}}").into(),
        typed.into(),
        HOST.replace("name: a\nspec:\n  hostname: a", "name: &a a\nspec:\n  <<: [{hostname: *a}, {hostname: b}]").into(),
        format!("{HOST}---\napiVersion: machine.openshift.io/v1beta1\nkind: MachineSet\n---\napiVersion: cluster.x-k8s.io/v1beta1\nkind: Machine\n---\napiVersion: v1\nkind: Service\n---\nnotes: []\n").into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(objects(form), clean, "form {index}");
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    let text = r#"[0644, 0o644, 0x10, -1_000, 089, 1e3, 1.5, on, No, "on", !!str 1, ~, 3.2.0, 52:54:00:12:34:56, 2026-01-01, -inf, "\ud83d\ude00\/"]"#;
    let meant = json!([
        420,
        420,
        16,
        -1000,
        89,
        1000,
        1.5,
        true,
        false,
        "on",
        "1",
        null,
        "3.2.0",
        "52:54:00:12:34:56",
        "2026-01-01",
        "-inf",
        "😀/"
    ]);
    assert_eq!(documents(text.as_bytes()).unwrap(), [meant]);
}

#[test]
fn what_may_be_a_layer_is_never_skipped_and_never_quoted() {
    for (from, to, said) in [
        (
            "BootConfig",
            "Bootconfig",
            "line 2, column 1: this is nearly a BootConfig",
        ),
        ("BootConfig", "Hunter2", "no such `kind`"),
        ("v1alpha1", "v1", "`apiVersion` is wrong"),
        ("kindling.dev", "kindling.io", "`apiVersion` is wrong"),
        ("kind: BootConfig\n", "", "no `kind`"),
        ("spec:", "---\nspec:", "no `kind`"),
        ("  name: a", "  nome: a", "no `metadata.name`"),
        ("  name: a", "  name: ../hunter2", "line 4, column 3"),
        (
            "  name: a",
            "  name: a\n  namespace: hunter2.b",
            "invalid `metadata.namespace`",
        ),
        ("spec:", "hunter2: 1\nhunter2:", "given twice"),
        ("hostname: a", "hostname: \"hunter2", "line "),
        ("hostname: a", "hostname: *hunter2", "line 6"),
        ("spec:", "\0spec:", "line 5"),
        (
            HOST,
            "variant: fcos\nversion: 1.5.0\nignition: {}",
            "end its name in .bu",
        ),
    ] {
        let message = fault(HOST.replace(from, to));
        assert!(
            message.contains(said) && !message.contains("unter2"),
            "{to}: {message}"
        );
    }
}

#[test]
fn input_past_a_limit_is_refused_naming_it() {
    let level = |n: usize| format!("a{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(9));
    assert!(
        fault("a0: &a0 x\n".to_owned() + &(0..30).map(level).collect::<String>())
            .contains("limit of 1000000")
    );
    assert!(
        fault(format!(
            "- &a {}\n{}",
            "x".repeat(100_000),
            "- *a\n".repeat(1000)
        ))
        .contains("64 MiB")
    );
    assert!(fault("[".repeat(100_000)).contains("limit of 64 levels"));
    assert!(fault("- ".repeat(100_000)).contains("limit of 64 levels"));
    assert!(fault(vec![0; MAX_BYTES + 1]).contains("limit of 64 MiB"));
}

#[test]
fn a_budget_counts_the_text_and_what_its_aliases_stand_for() {
    // The list, its first item and that item's two, and for each alias itself and those three again.
    let (text, nodes) = ("[&a [abc, de], *a, *a]", 12);
    let bytes = text.len() + 2 * "abcde".len();
    let read = |bytes, nodes| {
        let found = documents_within(text.as_bytes(), &mut Budget::new(bytes, nodes));
        found.map_err(|fault| fault.diagnostic.message)
    };
    assert_eq!(read(bytes, nodes), Ok(vec![json!(vec![["abc", "de"]; 3])]));
    assert_eq!(
        read(bytes - 1, nodes).unwrap_err(),
        "line 1, column 20: the text expands past the limit of 31 bytes"
    );
    assert_eq!(
        read(bytes, nodes - 1).unwrap_err(),
        "line 1, column 20: the text passes the limit of 11 keys and values"
    );
}

#[test]
fn texts_that_share_a_budget_are_limited_in_their_sum() {
    let text = format!("- &a {}\n{}", "x".repeat(1000), "- *a\n".repeat(400));
    let mut budget = Budget::new(1 << 20, 10_000);
    for _ in 0..2 {
        assert!(documents_within(text.as_bytes(), &mut budget).is_ok());
    }
    assert!(!budget.is_exceeded());
    for text in [&text, "a: 1"] {
        let fault = documents_within(text.as_bytes(), &mut budget).unwrap_err();
        assert!(fault.diagnostic.message.ends_with("limit of 1 MiB"));
    }
    assert!(budget.is_exceeded());
}

#[test]
fn a_field_is_found_or_else_the_nearest_that_encloses_it() {
    let text = format!(
        "---\n---\nkind: List\nitems:\n- {}a.b/c:\n  - 1\n  - path: x\n",
        HOST.replace('\n', "\n  ")
    );
    let place = read(text.as_bytes()).manifests.remove(0).place;
    let locator = Locator::new(text.as_bytes());
    for (field, line, column) in [
        ("", 5, 3),
        ("spec.hostname", 10, 5),
        ("spec.pool", 9, 3),
        ("a.b/c[1].path", 13, 5),
    ] {
        assert_eq!(
            locator.find(&place, field),
            Some(Position { line, column }),
            "{field}"
        );
    }
}

#[test]
fn bytes_that_are_not_text_are_refused_with_their_place() {
    for bytes in [
        &b"a: 1\nb: \xe9\n"[..],
        b"\xff\xfea\0\n\0b\0:\0 \0\x00\xd8",
        b"a: 1\nb: \0",
    ] {
        assert!(fault(bytes).starts_with("line 2, column 4: is not UTF-8 or UTF-16"));
    }
}

#[test]
fn the_values_of_a_kubeconfig_keep_their_quoting() {
    let long = "LS0t+/".repeat(300);
    for (text, written) in [
        (
            "https://api.example.com:6443",
            "https://api.example.com:6443",
        ),
        ("https://[fd00::1]:6443", "\"https://[fd00::1]:6443\""),
        ("07401b.f395", "\"07401b.f395\""),
        ("sha256~abc", "\"sha256~abc\""),
        ("eyJ.a-_b\n", "|\n    eyJ.a-_b"),
        (&long, &long),
    ] {
        assert_eq!(
            to_yaml(&json!({"a": [{"b": text}]})),
            format!("a:\n- b: {written}\n")
        );
    }
}

fn values() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            any::<String>(),
            "[a \n:#'\"\\\\\t\r\u{85}-]{0,8}",
            "(on|n|0644|1e3|~|a\n b\n)",
            "k{1100}"
        ]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn written_yaml_reads_back_the_same(value in values()) {
        let value = json!({"value": value});
        prop_assert_eq!(documents(to_yaml(&value).as_bytes()), Ok(vec![value]));
    }

    #[test]
    fn damaged_files_give_faults_or_valid_objects_and_no_panic(
        edits in prop::collection::vec((0..HOST.len(), prop_oneof![any::<u8>(), prop::sample::select(&b"[]{}&*!|>-?:<#\n \"'"[..])]), 0..6),
    ) {
        let mut bytes = HOST.as_bytes().to_vec();
        edits.into_iter().for_each(|(at, byte)| bytes.insert(at, byte));
        for manifest in read(&bytes).manifests {
            prop_assert!(crate::names::is_object_name(&manifest.kind.decode(&manifest.value).meta().key.name));
            prop_assert!(Locator::new(&bytes).find(&manifest.place, "spec.hostname").is_some());
        }
    }
}

#[test]
fn a_number_that_is_octal_gets_a_warning_unless_it_is_a_mode() {
    let text = format!("{HOST}  a: [0, 07, 0o10, 0x10, '010', 08, {{mode: 0644}}, 024]\n");
    let found = read(text.as_bytes()).warnings;
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.diagnostic.to_string())),
        [
            "BootConfig default/a: spec.a[7]: YAML reads 024 as octal, which is 20; write 24 or 20, with no zero before it"
        ]
    );
}

#[test]
fn a_field_is_found_inside_a_block_of_text() {
    let locator = Locator::new(b"data:\n  k: |\n\n    a: 1\n    b:\n    - c: 2\n");
    let find = |field| {
        locator
            .find(&Place::default(), field)
            .map(|at| (at.line, at.column))
    };
    assert_eq!(find("data.k.b[0].c"), Some((6, 7)));
    assert_eq!(find("data.k.other"), Some((2, 3)));
}

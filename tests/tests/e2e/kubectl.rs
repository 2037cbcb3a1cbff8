//! What an operator sees through kubectl.

use kindling_tests::kind::BOOT_CONFIG;
use kindling_tests::manifests::{self, machine};
use kindling_tests::{Cluster, Run, Site, eventually_eq, eventually_ok, kindling};
use serde_json::Value;

use crate::cluster::add_pool;

#[test]
fn get_shows_pool_phase_secret_last_fetch_and_age() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&machine("node", &pool));
    let _daemons = site.start();
    let pointer = site.provider_pointer("node");
    let phase = || site.get(BOOT_CONFIG, "node").unwrap()["status"]["phase"].take();
    eventually_eq("the phase", "Issued", phase);
    pointer.boot();
    eventually_eq("the phase", "Fetched", phase);

    let table = site
        .cluster
        .kubectl()
        .args(["get", "bootconfigs", "node", "-n", &site.namespace])
        .run()
        .success();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows[0].join(" "),
        "NAME POOL PHASE SECRET LAST FETCH AGE PROBLEM"
    );
    assert_eq!(rows[1][..4], ["node", &pool, "Fetched", "node-user-data"]);
    let is_age = |cell: &&str| cell.starts_with(|first: char| first.is_ascii_digit());
    assert!(
        rows[1].len() == 6 && rows[1][4..].iter().all(is_age),
        "{table}"
    );
}

/// Collects the paths of the fields that have no description.
fn undocumented(path: &str, schema: &Value, found: &mut Vec<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let field_path = format!("{path}.{name}");
        // The API server describes an object's own metadata, and forbids a CRD to.
        let is_builtin = name == "metadata" && !path.contains('.');
        if !is_builtin
            && field["description"]
                .as_str()
                .is_none_or(|text| text.trim().is_empty())
        {
            found.push(field_path.clone());
        }
        undocumented(&field_path, field, found);
    }
    for inner in ["items", "additionalProperties"]
        .iter()
        .filter_map(|key| schema.get(key))
    {
        undocumented(path, inner, found);
    }
}

#[test]
fn explain_documents_every_field() {
    let cluster = Cluster::shared();
    let crds = manifests::parse(&kindling().arg("crds").run().success());
    assert!(crds.len() >= 2);
    let mut found = Vec::new();
    for crd in &crds {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        undocumented(plural, schema, &mut found);

        // The API server publishes a CRD's schema a little after it serves the kind.
        let explained = eventually_ok("kubectl explain", || {
            cluster
                .kubectl()
                .args(["explain", &format!("{plural}.spec")])
                .run()
                .result()
        });
        assert!(
            !explained.contains("<no description>") && !explained.contains("<empty>"),
            "{explained}"
        );
        for field in schema["properties"]["spec"]["properties"]
            .as_object()
            .unwrap()
            .keys()
        {
            assert!(
                explained.contains(&format!("  {field}\t")),
                "no {field} in {explained}"
            );
        }
    }
    assert!(found.is_empty(), "fields without a description: {found:#?}");
}

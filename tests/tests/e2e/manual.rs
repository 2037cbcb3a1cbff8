//! The README's commands, and the manifests and links of every page.

use std::fs;
use std::process::Command;

use kindling_tests::chart::{self, helm};
use kindling_tests::docs::{blocks, pages, readme_commands};
use kindling_tests::kind::Kind;
use kindling_tests::manifests::{boot_config, parse};
use kindling_tests::{Cluster, Endpoint, Run, Site, kindling, repository, scratch};
use serde_json::Value;

const RUN: &str = "cargo run --locked -- ";

#[test]
fn the_readme_has_no_command_that_nothing_runs() {
    let ci = fs::read_to_string(repository().join(".ci/run")).unwrap();
    for command in readme_commands("") {
        // The test of `scripts/try` runs the kubectl commands.
        let tested = [RUN, "helm install ", "scripts/try", "kubectl "]
            .iter()
            .any(|it| command.starts_with(it));
        assert!(
            tested || ci.lines().any(|line| line == command),
            "{command}"
        );
    }
}

#[test]
fn the_readmes_first_command_prints_a_curl_command_that_gets_a_config() {
    let [command] = &readme_commands(RUN)[..] else {
        panic!("one such command")
    };
    let (state, endpoint) = (scratch(), Endpoint::reserve());
    let mut server = kindling();
    server
        .args(command[RUN.len()..].split(' '))
        .current_dir(repository());
    let mut server = server
        .env("KINDLING_STATE", state.path())
        .env("KINDLING_LISTEN", &endpoint.address)
        .start();
    server.wait_for_log("  curl ");
    let log = server.log();
    let curl = log
        .lines()
        .find(|line| line.starts_with("  curl "))
        .unwrap();
    let body = Command::new("sh")
        .args(["-ec", curl])
        .env("no_proxy", "*")
        .run()
        .success();
    assert!(
        body.contains("/etc/hostname") && body.contains(".nmconnection"),
        "{body}"
    );
}

#[test]
fn the_readmes_helm_command_installs_on_an_empty_cluster() {
    let [command] = &readme_commands("helm ")[..] else {
        panic!("one such command")
    };
    let (cluster, cache) = (Cluster::private(&[]), scratch());
    let mut install = helm();
    install
        .args(command.split(' ').skip(1))
        .env("KUBECONFIG", &cluster.kubeconfig);
    install.env("KUBECACHEDIR", cache.path()).run().success();
    assert_eq!(
        cluster
            .api
            .list(Kind("apps/v1", "Deployment"), "kindling-system")
            .len(),
        2
    );
}

/// A block shows whole objects, a part of a BootConfig, or the chart's values.
#[test]
fn every_manifest_in_the_manual_is_accepted() {
    let site = Site::shared();
    let mut count = 0;
    for page in pages() {
        for document in blocks(&page, "yaml").iter().flat_map(|block| parse(block)) {
            let mut object = match (document.get("kind"), document.get("spec")) {
                (None, None) if document.get("url").is_some() => {
                    chart::render("kindling", "kindling-system", &document, &[]).expect(&page);
                    continue;
                }
                (None, spec) => boot_config("example", spec.unwrap_or(&document).clone()),
                (Some(_), _) => document,
            };
            object["metadata"]["namespace"] = Value::from(&*site.namespace);
            crate::chart::dry_run(&site, &object).expect(&page);
            count += 1;
        }
    }
    assert!(count > 20, "only {count} manifests were found");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_and_the_readme_lists_every_page() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim()
            .chars()
            .filter(|c| c.is_alphanumeric() || " -".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    for page in pages() {
        assert!(
            page == "README.md" || readme.contains(&format!("({page})")),
            "the README lacks {page}"
        );
        let path = repository().join(&page);
        let text = fs::read_to_string(&path).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines()
                    .filter(|it| it.starts_with('#'))
                    .any(|it| anchor(it.trim_start_matches('#')) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{page}: {link}"
            );
        }
    }
}

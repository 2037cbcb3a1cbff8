//! The commands behave as kubectl's do, and run under it.

use std::{env, fs};

use kindling_tests::manifests::{self, boot_config, static_network};
use kindling_tests::{Run, Site, kindling, kindling_as, scratch, write_file};
use serde_json::{Value, json};

use crate::cluster::add_pool;

#[test]
fn kubectl_runs_it_with_the_contexts_namespace_unless_a_flag_names_another() {
    let (site, folder) = (Site::shared(), scratch());
    let name = site.unique("node");
    site.apply(&boot_config(&name, json!({})));
    kindling_as("kubectl-kindling", folder.path());
    let mut config: Value =
        serde_json::from_slice(&fs::read(&site.cluster.kubeconfig).unwrap()).unwrap();
    let lab = json!({"name": "lab", "context": {"cluster": "test", "user": "test", "namespace": site.namespace}});
    config["contexts"].as_array_mut().unwrap().push(lab);
    let kubeconfig = write_file(folder.path().join("kubeconfig"), config.to_string());
    let path = format!("{}:{}", folder.path().display(), env::var("PATH").unwrap());
    let run = |arguments: &[&str]| {
        let mut kubectl = site.cluster.kubectl();
        kubectl
            .env("PATH", &path)
            .env("KUBECONFIG", &kubeconfig)
            .arg("kindling")
            .args(arguments)
            .run()
    };
    assert!(
        run(&["inspect", "--help"])
            .success()
            .contains("Usage: kubectl kindling inspect")
    );

    let missed = run(&["inspect", &name]);
    assert!(
        missed.code == Some(1) && missed.stderr.contains(&format!("default/{name}")),
        "{missed:?}"
    );
    for flags in [&["--context", "lab"][..], &["-n", &site.namespace], &["-A"]] {
        let text = run(&[&["inspect", &name], flags].concat()).success();
        assert!(
            text.starts_with(&format!("BootConfig {}/{name}: Stuck", site.namespace)),
            "{text}"
        );
        assert!(
            text.contains("NoController") && !text.contains('\x1b'),
            "{text}"
        );
        assert!(
            run(&[&["approve", &name], flags].concat())
                .success()
                .contains(&site.namespace)
        );
    }
    assert!(
        run(&["inspect", "--context", "absent"])
            .stderr
            .contains("absent")
    );
    assert_eq!(run(&["inspect", "secret/../x"]).code, Some(2));
}

#[test]
fn commands_read_the_cluster_and_kubectl_alone_describes_a_secret() {
    let site = Site::shared();
    let pool = add_pool(&site, "worker");
    site.apply(&boot_config(
        "node",
        json!({"pool": pool, "network": static_network("eno1", "192.0.2.10")}),
    ));
    let _daemons = site.start();
    let pointer = site.pointer("node");
    let run = |arguments: &[&str]| {
        kindling()
            .args(arguments)
            .env("KUBECONFIG", &site.cluster.kubeconfig)
            .run()
    };
    let of_node = |arguments: &[&str]| {
        run(&[arguments, &["--machine", "node", "-n", &site.namespace]].concat()).success()
    };

    let served = pointer.request().until_status(200).text();
    assert_eq!(
        of_node(&["render", "--spec", "3.3.0"]).trim_end(),
        served.trim_end()
    );
    assert!(
        run(&["render", "--pool", &pool])
            .success()
            .contains("/etc/motd")
    );
    assert!(of_node(&["kargs"]).contains("ip=192.0.2.10"));
    let explained =
        manifests::parse(&of_node(&["explain", "--only", "/etc/motd", "-o", "yaml"])).remove(0);
    assert!(
        explained["entries"][0]["sources"][0]["object"]
            .as_str()
            .unwrap()
            .contains(&pool),
        "{explained}"
    );

    let system = ["--system-namespace", &site.system_namespace];
    let first = site.ca();
    let hasty = run(&[&["rotate-ca", "--wait=false"], &system[..]].concat());
    assert!(
        hasty.code == Some(0) && !hasty.stderr.contains("Rewriting") && site.ca() != first,
        "{hasty:?}"
    );
    let rotated = run(&[&["rotate-ca", "--wait"], &system[..]].concat());
    let last = rotated
        .stderr
        .lines()
        .rfind(|line| line.starts_with("Rewriting pointers: "))
        .expect("progress");
    let words = Vec::from_iter(last.split(' '));
    assert!(
        words[2] == words[4] && rotated.stdout.is_empty(),
        "{rotated:?}"
    );
    assert!(site.pointer("node").trusts(&site.ca().unwrap()));
    let listed =
        manifests::parse(&run(&[&["ca", "-o", "json"], &system[..]].concat()).success()).remove(0);
    let ca = &listed["authorities"][0];

    let kubectl = |arguments: &[&str]| {
        site.cluster
            .kubectl()
            .args(arguments)
            .args(["-n", &site.namespace])
            .run()
            .success()
    };
    let described = kubectl(&["describe", "secret", "node-user-data"]);
    let pool_label = format!("kindling.dev/pool={pool}");
    for fact in [
        &*pointer.url,
        &pool_label,
        "boot-config: node",
        ca["sha256"].as_str().unwrap(),
        ca["notAfter"].as_str().unwrap(),
    ] {
        assert!(described.contains(fact), "no {fact} in {described}");
    }
    assert!(
        !described.contains(&pointer.token),
        "describe shows the token"
    );
    let table = kubectl(&[
        "get",
        "secrets",
        "-l",
        "app.kubernetes.io/managed-by=kindling",
        "-L",
        "kindling.dev/pool",
    ]);
    assert!(
        table
            .lines()
            .any(|row| row.starts_with("node-user-data") && row.ends_with(&pool)),
        "{table}"
    );
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = kindling().args(["completions", "bash"]).run().success();
    let complete = |words: &str, last: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _kindling kindling {last} x; echo $COMPREPLY"
        );
        std::process::Command::new("bash")
            .start_with_input(format!("{script}\n{call}\n").as_bytes())
            .wait()
            .success()
    };
    assert_eq!(complete("kindling", "insp"), "inspect\n");
    assert_eq!(complete("kindling inspect", "--no-p"), "--no-probe\n");
}

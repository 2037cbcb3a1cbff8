//! What `scripts/try` runs. It handles no signal: however it ends, the harness's processes and files go too.
//!
//! It is an example, since with a second binary in the repository `cargo install --git` would need a name.

use std::os::unix::fs::symlink;
use std::path::{self, Path};
use std::thread;
use std::time::Duration;

use kindling_tests::manifests::{boot_profile, ignition_file, machine, machine_config, pool};
use kindling_tests::{Cluster, Crds, Run, Site, kindling, program, scratch};
use serde_json::json;

const COMMANDS: &[&str] = &[
    "kubectl get bootconfigs",
    "kubectl kindling inspect worker-0",
    "kubectl describe bootconfig worker-0",
    "kubectl describe secret worker-0-user-data",
];

fn main() {
    eprintln!("Starting etcd, kube-apiserver and Kindling...");
    let site = Site::on(Cluster::private(&[
        Crds::Kindling,
        Crds::MachineConfig,
        Crds::MachineApi,
    ]));
    let set_namespace = [
        "config",
        "set-context",
        "--current",
        "--namespace",
        &site.namespace,
    ];
    site.cluster.kubectl().args(set_namespace).run().success();
    site.apply(&machine_config(
        "00",
        "worker",
        ignition_file("3.2.0", "/etc/motd", "Lit by Kindling\n"),
    ));
    site.apply(&pool("worker"));
    site.apply(&boot_profile(
        "site",
        json!({"selector": {}, "time": {"servers": ["ntp.example.com"]}}),
    ));
    site.apply(&machine("worker-0", "worker"));
    let mut daemons = site.start();
    site.provider_pointer("worker-0");
    site.wait_for_condition("worker-0", "Ready", "True");

    let bin = scratch();
    let ours = kindling().get_program().into();
    for (name, file) in [
        ("kubectl", &program("kubectl")),
        ("kindling", &ours),
        ("kubectl-kindling", &ours),
    ] {
        symlink(path::absolute(file).expect("a path"), bin.path().join(name))
            .expect("link a program");
    }
    // kubectl would otherwise leave a cache of this API server in the home folder.
    let cache = scratch();
    println!(
        "\nKindling serves at {}, with the pool worker and the Machine worker-0. In another terminal:\n\n  \
         export KUBECONFIG={}\n  export KUBECACHEDIR={}\n  export PATH={}:\"$PATH\"\n\n  {}\n\n\
         Ctrl-C stops it and removes everything.",
        site.endpoint.url,
        quoted(&site.cluster.kubeconfig),
        quoted(cache.path()),
        quoted(bin.path()),
        COMMANDS.join("\n  "),
    );

    while daemons.iter_mut().all(|daemon| daemon.is_running()) {
        thread::sleep(Duration::from_secs(1));
    }
    // A panic prints the last output of each process.
    panic!("one of Kindling's daemons ended");
}

fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

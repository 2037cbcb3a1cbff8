//! How the CPU time of `kindling check` grows with each kind of object.

use std::time::Duration;

use kindling_tests::manifests::{
    boot_config, boot_profile, ignition_file, labelled, machine_config, pool, to_yaml,
};
use kindling_tests::{Folder, Run, kindling, write_file};
use serde_json::{Value, json};

use crate::figures::{Figures, Samples, ratio};
use crate::{usage, worker};

/// Returns the objects of the file with this number.
type File = fn(usize) -> Vec<Value>;

pub fn growth(figures: &Figures, large: usize) {
    let kinds: [(&str, File); 4] = [
        ("machines", |index| vec![worker::host(index)]),
        ("MachineConfigs", |index| {
            vec![machine_config(
                &format!("{index:05}"),
                "worker",
                own_file(index),
            )]
        }),
        ("profiles", |index| {
            with_machine(index, json!({"rack": index.to_string()}))
        }),
        ("profiles that share a label", |index| {
            with_machine(index, json!({"fleet": "a", "rack": index.to_string()}))
        }),
    ];
    let small = large / 10;
    for (name, file) in kinds {
        figures.row(
            format!("`check`, CPU with {large} {name} against {small}"),
            ratio(cpu(large, file), cpu(small, file)),
        );
    }
}

fn own_file(index: usize) -> Value {
    ignition_file("3.2.0", &format!("/etc/own/{index}"), "text")
}

/// A profile, and the one machine that it selects.
fn with_machine(index: usize, labels: Value) -> Vec<Value> {
    let name = worker::name(index);
    let spec = json!({"selector": {"matchLabels": labels}, "ignition": own_file(index)});
    let mut machine = boot_config(&name, json!({}));
    machine["metadata"]["labels"] = labels;
    vec![boot_profile(&name, spec), machine]
}

/// The median of three runs over a folder with the worker pool and this many files.
fn cpu(files: usize, file: File) -> Duration {
    let folder = Folder::empty();
    let role = "machineconfiguration.openshift.io/role";
    folder.apply(&labelled(worker::rendered("00-worker"), role, "worker"));
    folder.apply(&pool("worker"));
    for index in 0..files {
        let documents = Vec::from_iter(file(index).iter().map(to_yaml));
        let path = folder.manifests.join(format!("{index}.yaml"));
        write_file(path, documents.join("\n---\n"));
    }
    let mut samples = Samples::default();
    for _ in 0..if cfg!(debug_assertions) { 1 } else { 3 } {
        let before = usage::cpu_of_children();
        kindling()
            .arg("check")
            .arg(&folder.manifests)
            .run()
            .success();
        samples.add(usage::cpu_of_children() - before);
    }
    samples.median()
}

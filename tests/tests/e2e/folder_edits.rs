//! `kindling serve` while editors, Git and mounts are at work on its folders.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use kindling_tests::manifests::{
    self, boot_config, boot_profile, ignition_file, labelled, machine, machine_config,
};
use kindling_tests::{
    Folder, Pointer, Run, eventually, eventually_eq, eventually_ok, kindling, program, write_file,
};
use serde_json::{Value, json};

const LAYER: &str = "/etc/from-profile";
const PROFILE_FILE: &str = "BootProfile-rack.yaml";

fn profile(path: &str) -> Value {
    let ignition = ignition_file("3.2.0", path, "x");
    boot_profile(
        "rack",
        json!({"selector": {"matchLabels": {"rack": "1"}}, "ignition": ignition}),
    )
}

/// Has a profile, the BootConfig `a` that it selects, and the BootConfig `other` that it does not.
fn lab() -> Folder {
    let folder = Folder::empty();
    folder.apply(&profile(LAYER));
    folder.apply(&labelled(boot_config("a", json!({})), "rack", "1"));
    folder.apply(&boot_config("other", json!({})));
    folder
}

#[track_caller]
fn served(folder: &Folder, name: &str) -> Pointer {
    let pointer = folder.pointer("default", name);
    pointer.request().until_status(200);
    pointer
}

/// Waits for an answer with this status and text. Every 200 on the way must have the layer, and the token must live.
#[track_caller]
fn until_answer(pointer: &Pointer, status: u16, text: &str) {
    eventually_ok(&format!("{status} with {text:?}"), || {
        let answer = pointer
            .request()
            .try_send()
            .map_err(|error| error.to_string())?;
        let body = answer.text();
        assert!(
            answer.status == 503 || body.contains(LAYER),
            "{} {body}",
            answer.status
        );
        (answer.status == status && body.contains(text))
            .then_some(())
            .ok_or(body)
    });
}

#[track_caller]
fn until_whole(pointer: &Pointer) {
    until_answer(pointer, 200, LAYER);
}

#[track_caller]
fn git(dir: &Path, args: &[&str]) {
    Command::new(program("git"))
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(args)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE")
        .current_dir(dir)
        .run()
        .success();
}

#[test]
fn a_profile_that_is_away_or_cut_short_holds_its_own_machines_until_its_removal_counts() {
    let folder = lab();
    let _server = folder.start();
    let [a, other] = ["a", "other"].map(|name| served(&folder, name));
    let path = folder.manifests.join(PROFILE_FILE);
    let whole = fs::read(&path).unwrap();
    for cut in [
        None,
        Some("---\n"),
        Some("# The rack\n"),
        Some("apiVersion: kindl"),
    ] {
        match cut {
            Some(text) => fs::write(&path, text).unwrap(),
            None => fs::remove_file(&path).unwrap(),
        }
        until_answer(
            &a,
            503,
            "BootProfile default/rack: is no longer in BootProfile-rack.yaml",
        );
        assert_eq!(other.request().send().status, 200, "{cut:?}");
        fs::write(&path, &whole).unwrap();
        until_whole(&a);
    }

    fs::remove_file(&path).unwrap();
    until_answer(&a, 503, "is no longer in");
    assert!(!a.request().until_status(200).text().contains(LAYER));
}

#[test]
fn a_profile_that_is_away_does_not_waive_its_approval() {
    let folder = lab();
    let gate = boot_profile("gate", json!({"selector": {}, "requireApproval": true}));
    let path = folder.apply(&gate);
    let mut server = folder.start();
    let a = folder.pointer("default", "a");
    a.request().until_status(503);
    until_answer(&a, 503, "NotApproved");
    fs::remove_file(path).unwrap();
    server.wait_until("the profile to be missed", || {
        let missed = status_has(&folder, "a", "ManifestMissing");
        assert_eq!(a.request().send().status, 503);
        missed.then_some(()).ok_or("it is not in the status")
    });
}

/// Whether the BootConfig's saved status or annotations hold the text.
fn status_has(folder: &Folder, name: &str, text: &str) -> bool {
    let path = folder
        .state
        .join(format!("overlays/bootconfigs/default/{name}.json"));
    fs::read_to_string(path).is_ok_and(|saved| saved.contains(text))
}

#[test]
fn every_kind_of_layer_that_vanishes_while_the_server_is_stopped_holds_its_own_machines() {
    let folder = lab();
    folder.apply(&manifests::pool("worker"));
    folder.apply(&machine_config(
        "00",
        "worker",
        ignition_file("3.2.0", "/etc/motd", "x"),
    ));
    let source = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "source"},
        "data": {"key": ignition_file("3.2.0", LAYER, "x").to_string()}});
    let from = json!({"ignitionFrom": [{"configMapKeyRef": {"name": "source", "key": "key"}}]});
    folder.apply(&boot_config("sourced", from));
    let layers = [
        profile(LAYER),
        machine_config("10", "worker", ignition_file("3.2.0", LAYER, "x")),
        labelled(source, "kindling.dev/source", "true"),
    ];
    let paths = layers.each_ref().map(|layer| folder.apply(layer));
    let mut server = folder.start();
    let held = ["a", "worker", "sourced"].map(|name| served(&folder, name));
    let other = served(&folder, "other");
    server.terminate().success();

    paths.iter().for_each(|path| fs::remove_file(path).unwrap());
    let _server = folder.start();
    for pointer in &held {
        until_answer(pointer, 503, "is no longer in");
    }
    assert_eq!(other.request().send().status, 200);
    layers.iter().for_each(|layer| drop(folder.apply(layer)));
    held.iter().for_each(until_whole);
}

#[test]
fn a_dangling_link_to_a_folder_is_an_error() {
    let folder = lab();
    let (target, away) = (
        folder.state.with_file_name("profiles"),
        folder.state.with_file_name("away"),
    );
    fs::create_dir(&target).unwrap();
    fs::rename(
        folder.manifests.join(PROFILE_FILE),
        target.join(PROFILE_FILE),
    )
    .unwrap();
    symlink(&target, folder.manifests.join("linked")).unwrap();
    let _server = folder.start();
    let a = served(&folder, "a");

    fs::rename(&target, &away).unwrap();
    until_answer(&a, 503, "linked: is a link to");
    let check = kindling().arg("check").arg(&folder.manifests).run();
    assert!(check.result().unwrap_err().contains("is a link to"));
    fs::rename(&away, &target).unwrap();
    until_whole(&a);
}

/// The other branch lacks a Machine, whose BootConfig the user wrote, and the profile that keeps a used token alive.
#[test]
fn a_checkout_of_another_branch_and_back_ends_no_token() {
    let (folder, lasting) = (lab(), json!({"expiresAfterFetch": "Never"}));
    folder.apply(&labelled(boot_config("node", json!({})), "rack", "1"));
    folder.apply(&boot_profile(
        "brief",
        json!({"selector": {}, "token": {"expiresAfterFetch": "0s"}}),
    ));
    let selector = json!({"matchLabels": {"rack": "1"}});
    let leaving = [
        folder.apply(&machine("node", "worker")),
        folder.apply(&boot_profile(
            "lasting",
            json!({"selector": selector, "token": lasting}),
        )),
    ];
    let dir = &folder.manifests;
    git(dir, &["init", "-b", "whole"]);
    git(dir, &["add", "."]);
    git(dir, &["commit", "-m", "Add all"]);
    git(dir, &["checkout", "-b", "lacking"]);
    leaving
        .iter()
        .for_each(|path| fs::remove_file(path).unwrap());
    git(dir, &["commit", "-am", "Remove two"]);
    git(dir, &["checkout", "whole"]);
    let _server = folder.start();
    let [a, node] = ["a", "node"].map(|name| served(&folder, name));
    a.boot();
    let saved = |name, text| eventually(text, || status_has(&folder, name, text).then_some(()));
    saved("a", "firstFetch");
    saved("node", "kindling.dev/machine-id");

    git(dir, &["checkout", "lacking"]);
    until_answer(&a, 503, "BootProfile default/lasting: is no longer in");
    until_answer(&node, 503, "Machine default/node: is no longer in");
    // The controller has then planned both without the files.
    saved("a", "ManifestMissing");
    saved("node", "ManifestMissing");
    git(dir, &["checkout", "whole"]);
    for (name, pointer) in [("a", &a), ("node", &node)] {
        until_whole(pointer);
        assert_eq!(&folder.pointer("default", name), pointer);
    }
}

/// Waits until the state folder has a record of the object.
#[track_caller]
fn until_applied(folder: &Folder, name: &str) {
    eventually("the edit to be applied", || {
        let history = fs::read_to_string(folder.state.join("seen.json")).ok()?;
        history.contains(name).then_some(())
    });
}

/// Runs `work` while the value is written to the file anew every 20 ms.
fn while_rewriting<T>(path: &Path, value: &Value, work: impl FnOnce() -> T) -> T {
    let (stop, stopped) = mpsc::channel::<()>();
    write_file(path, value.to_string());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut count = 0;
            while stopped.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout)
            {
                count += 1;
                write_file(path, format!("{value}{}", " ".repeat(count)));
            }
        });
        let _stop = stop;
        work()
    })
}

#[test]
fn a_file_that_never_settles_blocks_no_other_edit_and_makes_the_server_unready_by_name() {
    let folder = lab();
    let mut server = folder.start();
    let a = served(&folder, "a");
    let ready = folder.endpoint.request("/readyz", &a.ca);
    while_rewriting(&folder.manifests.join("status.json"), &json!({}), || {
        folder.apply(&boot_config("added", json!({})));
        until_applied(&folder, "added");
        until_answer(&a, 503, "status.json: keeps changing");
        ready.until_status(503);
        server.wait_for_log("status.json: keeps changing");
    });
    ready.until_status(200);
    served(&folder, "added");
}

#[test]
fn a_machine_is_not_served_while_a_file_that_came_with_it_is_still_being_written() {
    let folder = lab();
    let _server = folder.start();
    let a = served(&folder, "a");
    let gate = boot_profile("gate", json!({"selector": {}, "requireApproval": true}));
    while_rewriting(&folder.manifests.join("gate.json"), &gate, || {
        folder.apply(&boot_config("added", json!({})));
        until_applied(&folder, "added");
        // The fault is set before the edit is applied, so there is nothing to wait for.
        assert_eq!(a.request().send().status, 503);
    });
    let added = folder.pointer("default", "added");
    eventually("the wait for approval", || {
        let answer = added.request().send();
        assert_ne!(answer.status, 200);
        answer.text().contains("NotApproved").then_some(())
    });
}

#[test]
fn an_older_copy_of_the_state_that_is_moved_into_place_revives_no_token() {
    let mut folder = lab();
    let (dir, copy) = (folder.manifests.clone(), folder.state.clone());
    folder.state = dir.join(".kindling");
    let mut server = folder.start();
    let old = served(&folder, "a");
    server.signal(rustix::process::Signal::STOP);
    Command::new(program("cp"))
        .arg("-a")
        .args([&dir, &copy])
        .run()
        .success();
    server.signal(rustix::process::Signal::CONT);
    let mut replace = kindling();
    replace
        .args(["replace-token", "default/a", "--state"])
        .arg(&folder.state)
        .run()
        .success();
    let new = served(&folder, "a");
    assert_ne!(new.token, old.token);

    fs::rename(&dir, dir.with_file_name("old")).unwrap();
    fs::rename(&copy, &dir).unwrap();
    server.wait_for_log("was replaced by a copy");
    server.terminate().success();
    let _server = folder.start();
    until_whole(&new);
    assert_eq!(old.request().send().status, 511);
    assert_eq!(folder.pointer("default", "a"), new);
}

#[test]
fn a_file_that_never_settles_blocks_neither_the_start_nor_sigterm() {
    let folder = lab();
    while_rewriting(&folder.manifests.join("status.json"), &json!({}), || {
        let mut server = folder.serve().start();
        eventually("the folder to be opened", || {
            folder.state.join("format").exists().then_some(())
        });
        server.terminate().success();

        let mut server = folder.serve().start();
        server.wait_for_log("status.json: keeps changing");
        server.terminate().success();
    });
}

#[test]
fn files_with_times_in_the_future_or_the_past_are_followed() {
    let folder = lab();
    let _server = folder.start();
    let a = served(&folder, "a");
    let future = SystemTime::now() + Duration::from_hours(24 * 365 * 10);
    // Each text has the same length, and each time comes twice, so neither gives an edit away.
    let times = [
        future,
        future,
        SystemTime::UNIX_EPOCH,
        SystemTime::UNIX_EPOCH,
    ];
    for (index, time) in times.into_iter().enumerate() {
        let (path, layer) = (
            folder.manifests.join(PROFILE_FILE),
            format!("{LAYER}-{index}"),
        );
        fs::write(&path, manifests::to_yaml(&profile(&layer))).unwrap();
        File::open(&path).unwrap().set_modified(time).unwrap();
        until_answer(&a, 200, &layer);
    }
}

/// The folder, with the state inside it, is first gone and then empty, as a mount point is.
#[test]
fn an_unmounted_folder_holds_every_machine_and_costs_no_token() {
    let mut folder = lab();
    let (dir, away) = (folder.manifests.clone(), folder.state.clone());
    folder.state = dir.join(".kindling");
    let mut server = folder.start();
    let (a, ca) = (served(&folder, "a"), folder.ca());

    fs::rename(&dir, &away).unwrap();
    until_answer(&a, 503, "No such file or directory");
    assert!(!dir.exists());
    fs::create_dir(&dir).unwrap();
    until_answer(&a, 503, "held manifests and now has none");
    server.terminate().success();
    let mut server = folder.serve().start();
    until_answer(&a, 503, "held manifests and now has none");

    fs::rename(&dir, away.with_file_name("mount-point")).unwrap();
    fs::rename(&away, &dir).unwrap();
    until_whole(&a);
    server.terminate().success();
    let _server = folder.start();
    until_whole(&a);
    assert_eq!((folder.pointer("default", "a"), folder.ca()), (a, ca));
}

#[test]
fn a_removed_state_folder_is_written_back_with_its_lock_and_socket() {
    let mut folder = lab();
    folder.state = folder.manifests.join(".kindling");
    git(&folder.manifests, &["init"]);
    git(&folder.manifests, &["add", "."]);
    let mut server = folder.start();
    let ([a, other], ca) = (
        ["a", "other"].map(|name| served(&folder, name)),
        folder.ca(),
    );

    // A slow removal comes to the Secrets before anything else shows it.
    fs::remove_file(folder.secret_path("kindling-system", "kindling-ca")).unwrap();
    folder.apply(&profile(&format!("{LAYER}-edited")));
    until_answer(&a, 200, "-edited");
    // The server is paused, or Git would fail on the files that come back while it works.
    server.signal(rustix::process::Signal::STOP);
    git(&folder.manifests, &["clean", "-fdx"]);
    assert!(!folder.state.exists());
    server.signal(rustix::process::Signal::CONT);
    server.wait_for_log("is written back from memory");
    eventually_eq("the CA", ca.clone(), || folder.ca());

    let mut second = kindling();
    second
        .arg("serve")
        .arg(&folder.manifests)
        .args(["--listen", "127.0.0.1:0"]);
    assert!(
        second
            .run()
            .result()
            .unwrap_err()
            .contains("another process is using")
    );
    let mut replace = kindling();
    replace
        .args(["replace-token", "default/other", "--state"])
        .arg(&folder.state);
    replace.run().success();
    other.request().until_status(511);
    let other = served(&folder, "other");

    // A deployment removes the folder and restarts the server at once.
    fs::rename(&folder.state, folder.manifests.with_file_name("removed")).unwrap();
    server.terminate().success();
    let _server = folder.start();
    until_whole(&a);
    other.request().until_status(200);
    assert_eq!((folder.pointer("default", "a"), folder.ca()), (a, ca));
}

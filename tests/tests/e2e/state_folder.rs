//! The state folder of `kindling serve`, through crashes, a full disk and other processes.

use std::fs;
use std::process::Command;
use std::time::Duration;

use kindling_tests::manifests::{boot_config, boot_profile, ignition_file};
use kindling_tests::{
    Folder, Pointer, Run, eventually, eventually_eq, kindling, program, write_file,
};
use rustix::process::Signal;
use serde_json::json;

const LAYER: &str = "/etc/from-profile";

fn lab() -> Folder {
    let folder = Folder::empty();
    folder.apply(&boot_profile(
        "all",
        json!({"selector": {}, "ignition": ignition_file("3.2.0", LAYER, "x")}),
    ));
    folder.apply(&boot_config("a", json!({"hostname": "a"})));
    folder
}

#[track_caller]
fn assert_served_whole(pointer: &Pointer) {
    assert!(pointer.request().until_status(200).text().contains(LAYER));
}

/// The server is killed again and again while it issues a batch of pointers.
#[test]
fn kills_in_the_midst_of_writing_cost_no_ca_and_no_token() {
    let folder = lab();
    let (mut issued, mut ca) = (Vec::new(), None);
    for round in 0..5 {
        let names: Vec<_> = (0..12).map(|index| format!("n{round}-{index}")).collect();
        names
            .iter()
            .for_each(|name| drop(folder.apply(&boot_config(name, json!({})))));
        let mut server = folder.serve().start();
        let read = |name: &String| fs::read_to_string(folder.pointer_path("default", name)).ok();
        // Looks more often than `eventually`, or the batch would be over.
        eventually("a new pointer", || {
            (0..500).find_map(|_| {
                std::thread::sleep(Duration::from_millis(1));
                names.iter().filter_map(read).nth(round)
            })
        });
        server.kill();
        issued.extend(
            names
                .iter()
                .filter_map(|name| Some((name.clone(), Pointer::parse(&read(name)?)))),
        );
        assert_eq!(*ca.get_or_insert(folder.ca()), folder.ca());
    }
    let _server = folder.start();
    for (name, pointer) in &issued {
        assert_eq!(&folder.pointer("default", name), pointer);
        assert_served_whole(pointer);
    }
    assert_served_whole(&folder.pointer("default", "n4-11"));
}

/// The state folder is a small tmpfs, which fills up. A host and a layer are added, and then room is made.
#[test]
fn a_full_disk_loses_nothing_and_serves_no_config_that_lacks_a_layer() {
    let mut folder = lab();
    fs::create_dir(&folder.state).unwrap();
    let (serve, outside) = (folder.serve(), folder.state.clone());
    let mut command = Command::new(program("unshare"));
    command.args([
        "-Urm",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@""#,
    ]);
    let mut server = command
        .arg(&outside)
        .arg(serve.get_program())
        .args(serve.get_args())
        .start();
    folder.state = format!("/proc/{}/root{}", server.id(), outside.display()).into();
    folder.endpoint.wait_ready(&mut server, || folder.ca());
    let (a, ca) = (folder.pointer("default", "a"), folder.ca());
    assert_served_whole(&a);

    let filler = folder.state.join("filler");
    assert_eq!(
        fs::write(&filler, vec![0; 2 << 20]).unwrap_err().kind(),
        std::io::ErrorKind::StorageFull
    );
    // A write under way may yet free a block, so the edit needs more than that.
    let hosts: Vec<_> = (0..100)
        .map(|index| boot_config(&format!("n{index}"), json!({})))
        .collect();
    let late = boot_profile(
        "late",
        json!({"selector": {}, "ignition": ignition_file("3.2.0", "/etc/late", "x")}),
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {"name": "more"}, "items": ([hosts, vec![late]].concat())});
    let more = folder.apply(&list);
    a.request().until_status(503);
    server.wait_for_log("make room on that disk");
    assert_eq!(
        (folder.pointer("default", "a"), folder.ca()),
        (a.clone(), ca.clone())
    );

    write_file(
        more,
        json!({"apiVersion": "v1", "kind": "List", "items": [list["items"][0], list["items"][100]]})
            .to_string(),
    );
    fs::remove_file(filler).unwrap();
    assert!(a.request().until_status(200).text().contains("/etc/late"));
    let added = folder.pointer("default", "n0");
    assert_served_whole(&added);

    server.signal(Signal::STOP);
    Command::new(program("cp"))
        .arg("-rT")
        .args([&folder.state, &outside])
        .run()
        .success();
    server.kill();
    folder.state = outside;
    let _server = folder.start();
    [a, added].iter().for_each(assert_served_whole);
    assert_eq!(folder.ca(), ca);
}

/// A profile's file is cut short, then emptied, then saved whole.
#[test]
fn a_half_saved_manifest_holds_every_machine_until_it_is_whole() {
    let folder = lab();
    let _server = folder.start();
    let (a, path) = (
        folder.pointer("default", "a"),
        folder.manifests.join("BootProfile-all.yaml"),
    );
    assert_served_whole(&a);
    let whole = fs::read_to_string(&path).unwrap();
    for part in [&whole[..whole.find("metadata").unwrap()], ""] {
        write_file(&path, part);
        eventually_eq("a refusal", 503, || {
            let response = a.request().send();
            assert!(response.status != 200 || response.text().contains(LAYER));
            response.status
        });
        write_file(&path, &whole);
        assert_served_whole(&a);
    }
}

/// A second server is started on the state folder of a running one.
#[test]
fn a_second_server_is_refused_and_the_first_goes_on() {
    let folder = lab();
    let _server = folder.start();
    let mut second = kindling();
    second
        .arg("serve")
        .arg(&folder.manifests)
        .args(["--listen", "127.0.0.1:0", "--state"])
        .arg(&folder.state);
    let refusal = second.run().result().unwrap_err();
    assert!(refusal.contains("another process is using"), "{refusal}");
    assert_served_whole(&folder.pointer("default", "a"));
    assert_eq!(
        fs::read_to_string(folder.state.join(".gitignore")).unwrap(),
        "*\n"
    );
}

#[test]
fn commands_reach_a_deep_state_folder_whether_or_not_it_is_served() {
    let mut folder = lab();
    folder.state.push("deep ".repeat(40));
    let replace = || {
        kindling()
            .args(["replace-token", "default/a", "--state"])
            .arg(&folder.state)
            .run()
    };
    let refusal = replace().result().unwrap_err();
    assert!(
        refusal.contains("is not a state folder") && !folder.state.exists(),
        "{refusal}"
    );

    let mut server = folder.start();
    let first = folder.pointer("default", "a");
    assert_served_whole(&first);
    replace().success();
    let second = folder.pointer("default", "a");
    assert_served_whole(&second);
    first.request().until_status(511);

    server.kill();
    replace().success();
    let third = folder.pointer("default", "a");
    let _server = folder.start();
    assert_served_whole(&third);
    second.request().until_status(511);
}

//! The netboot listener and the ISO route. The VM test boots from them with real iPXE.

use std::fs;
use std::io::Read;
use std::path::Path;

use kindling_tests::manifests::{boot_config, boot_profile};
use kindling_tests::{
    Boot, Endpoint, Fault, Folder, Interceptor, Pointer, Request, Response, Run, Site, eventually,
    eventually_ok, iso, kindling, scratch, write_file,
};
use serde_json::{Value, json};

const MAC: &str = "52-54-00-aa-bb-01";

/// A netboot listener on loopback, and its assets.
struct Listener {
    address: String,
    assets: tempfile::TempDir,
}

impl Listener {
    fn new() -> Self {
        let assets = scratch();
        write_file(assets.path().join("fcos/kernel"), "0123456789");
        write_file(assets.path().join("fcos/initramfs.img"), "");
        Self {
            address: Endpoint::reserve().address,
            assets,
        }
    }

    fn flags(&self) -> [String; 2] {
        [
            format!("--netboot-listen={}", self.address),
            format!("--assets={}", self.assets.path().display()),
        ]
    }

    fn get(&self, path: &str) -> Request {
        Request::get(format!("http://{}{path}", self.address))
    }

    /// Waits until a host's script has this text.
    #[track_caller]
    fn script_with(&self, mac: &str, text: &str) -> String {
        eventually_ok(text, || {
            let script = self.get(&format!("/ipxe/{mac}")).expecting(200)?.text();
            if script.contains(text) {
                Ok(script)
            } else {
                Err(script)
            }
        })
    }

    fn archive(&self, mac: &str) -> Response {
        self.get(&format!("/initrd/{mac}")).send()
    }
}

fn netboot(mac: &str) -> Value {
    json!({"macAddress": mac, "kernel": "fcos/kernel", "initrd": ["fcos/initramfs.img"], "rootfs": "https://mirror.example.com/rootfs.img"})
}

/// Returns the archive's `config.ign`, which is the only JSON in it.
pub fn config_in(archive: &[u8]) -> String {
    let mut cpio = Vec::new();
    flate2::read::GzDecoder::new(archive)
        .read_to_end(&mut cpio)
        .unwrap();
    let start = cpio.windows(2).position(|it| it == b"{\"").unwrap();
    let json = cpio[start..].split(|byte| *byte == 0).next().unwrap();
    let mut values = serde_json::Deserializer::from_slice(json).into_iter::<Value>();
    values.next().unwrap().unwrap().to_string()
}

fn inspect(state: &Path, name: &[&str]) -> Value {
    let mut inspect = kindling();
    inspect
        .args(["inspect", "--no-probe", "-o", "json"])
        .args(name)
        .arg("--state")
        .arg(state);
    serde_json::from_str(&inspect.run().success()).unwrap()
}

#[test]
fn a_config_that_needs_a_newer_spec_than_its_pointer_boots() {
    let (folder, listener) = (Folder::empty(), Listener::new());
    let spec = json!({"kernelArguments": ["nosmt"], "netboot": netboot(MAC)});
    folder.apply(&boot_config("a", spec));
    let mut server = folder.serve().args(listener.flags()).start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());

    listener.script_with(MAC, " nosmt ");
    assert_eq!(listener.archive(MAC).status, 200);
}

#[test]
fn only_an_approved_machine_that_has_not_booted_gets_a_token() {
    let (folder, listener) = (Folder::empty(), Listener::new());
    folder.apply(&boot_profile(
        "all",
        json!({"selector": {}, "requireApproval": true}),
    ));
    folder.apply(&boot_config(
        "a",
        json!({"hostname": "a", "netboot": netboot(MAC)}),
    ));
    let mut server = folder.serve().args(listener.flags()).start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());
    let operate = |command| {
        kindling()
            .args([command, "a", "--state"])
            .arg(&folder.state)
            .run()
            .success()
    };

    let stranger = "52-54-00-00-00-99";
    listener.script_with(stranger, "\nexit\n");
    assert_eq!(listener.archive(stranger).status, 404);
    let unknown = eventually("the unknown host", || {
        inspect(&folder.state, &[])["unknownHosts"].get(0).cloned()
    });
    assert_eq!(unknown["mac"], "52:54:00:00:00:99");

    listener.script_with(MAC, "NotApproved");
    assert_eq!(listener.archive(MAC).status, 503);
    operate("approve");
    let script = listener.script_with(MAC, "/assets/fcos/kernel ");
    assert!(
        script.contains(" coreos.live.rootfs_url=https://mirror.example.com/rootfs.img "),
        "{script}"
    );
    let pointer = Pointer::parse(&config_in(&listener.archive(MAC).body));
    assert!(!script.contains(&pointer.token));
    let over_http = listener.get("/boot/default/a").bearer(&pointer.token);
    assert_eq!(over_http.send().status, 404);
    assert_eq!(pointer.boot().read("/etc/hostname"), "a\n");

    listener.script_with(MAC, "\nexit\n");
    assert_eq!(listener.archive(MAC).status, 404);
    eventually("the boot history", || {
        let trail = inspect(&folder.state, &["a"])["trail"].to_string();
        (trail.contains("TookScript") && trail.contains("TookArchive")).then_some(())
    });

    // Whoever took the first token by claiming the MAC address must not get its replacement.
    operate("replace-token");
    assert_eq!(listener.archive(MAC).status, 404);

    folder.apply(&boot_config("copy", json!({"netboot": netboot(MAC)})));
    eventually("the reason why the copy does not boot", || {
        assert_ne!(listener.archive(MAC).status, 200);
        let report = inspect(&folder.state, &[]).to_string();
        let trail = || inspect(&folder.state, &["copy"])["trail"].to_string();
        (report.contains("default/copy") && trail().contains("DuplicateMAC")).then_some(())
    });
    folder.apply(&boot_config("copy", json!({})));

    // A machine is held before its disk is touched if its images or its config would fail it later.
    operate("rearm");
    fs::remove_file(listener.assets.path().join("fcos/initramfs.img")).unwrap();
    listener.script_with(MAC, "AssetUnusable");
    folder.apply(&boot_config(
        "a",
        json!({"hostname": "not a name", "netboot": netboot(MAC)}),
    ));
    listener.script_with(MAC, "InvalidHostname");
    assert_eq!(listener.archive(MAC).status, 503);
    assert!(!server.log().contains(&pointer.token));
}

#[test]
fn assets_have_head_and_ranges_and_only_allowed_networks_get_anything() {
    let (folder, listener) = (Folder::empty(), Listener::new());
    folder.apply(&boot_config("a", json!({"netboot": netboot(MAC)})));
    std::os::unix::fs::symlink(&folder.state, listener.assets.path().join("state")).unwrap();
    let start = |allow| {
        let mut server = folder
            .serve()
            .args(listener.flags())
            .args(["--netboot-allow", allow])
            .start();
        folder.endpoint.wait_ready(&mut server, || folder.ca());
        server
    };
    let mut server = start("192.0.2.0/24,127.0.0.1");
    let kernel = || listener.get("/assets/fcos/kernel");
    assert_eq!(
        kernel().method("HEAD").send().header("content-length"),
        Some("10")
    );
    let part = kernel().header("Range", "bytes=2-4").send();
    assert_eq!((part.status, part.text()), (206, "234".into()));
    let ca = folder.state.join("ca.crt").display().to_string();
    for path in [
        "state/ca.crt",
        &format!("../../../../../..{ca}"),
        &format!("%2e%2e%2f%2e%2e{ca}"),
        &ca,
        "fcos",
    ] {
        assert_eq!(
            listener.get(&format!("/assets/{path}")).send().status,
            404,
            "{path}"
        );
    }
    server.terminate();

    let _server = start("192.0.2.0/24");
    for path in [
        "/ipxe",
        &format!("/ipxe/{MAC}"),
        &format!("/initrd/{MAC}"),
        "/assets/fcos/kernel",
    ] {
        assert_eq!(listener.get(path).send().status, 403, "{path}");
    }
    let around = folder.manifests.parent().unwrap();
    let refused = folder.serve().arg("--assets").arg(around).run();
    assert!(
        refused.stderr.contains("would give away its files"),
        "{}",
        refused.stderr
    );
}

#[test]
fn an_installed_host_is_not_installed_again_by_any_replica_until_it_is_rearmed() {
    let site = Site::shared();
    let mut settings = netboot(MAC);
    settings["installDevice"] = "/dev/vda".into();
    site.apply(&boot_config("a", json!({"netboot": settings})));
    let listeners = [Listener::new(), Listener::new()];
    let _controller = site.secretgen().start();
    let _first = site.mcs().args(listeners[0].flags()).start();
    let interceptor = Interceptor::start(&site.cluster);
    let mut second = site.mcs_at(&Endpoint::reserve());
    let _second = second
        .args(listeners[1].flags())
        .arg("--kubeconfig")
        .arg(&interceptor.kubeconfig)
        .start();
    for listener in &listeners {
        listener.script_with(MAC, "\nboot ");
    }
    let archive = listeners[0]
        .get(&format!("/initrd/{MAC}"))
        .until_status(200)
        .body;
    assert_eq!(
        archive,
        listeners[1]
            .get(&format!("/initrd/{MAC}"))
            .until_status(200)
            .body
    );

    // The second server hears nothing of the installer's report.
    interceptor.disturb(Fault::Silence, |request| request.is_watch());
    let live = Boot::start(&config_in(&archive)).finish();
    crate::boot_report::send(&live, "");
    site.wait_for_condition("a", "Installed", "True");
    assert_ne!(listeners[1].archive(MAC).status, 200);

    site.operate(&["replace-token"], "a");
    listeners[0].script_with(MAC, "\nexit\n");
    assert_eq!(listeners[0].archive(MAC).status, 404);
    site.operate(&["rearm"], "a");
    listeners[0].script_with(MAC, "\nboot ");
}

#[test]
fn a_machines_iso_is_the_one_that_media_writes_in_any_range_and_starts_no_clock() {
    let (folder, assets) = (Folder::empty(), scratch());
    let (shared, copy) = (
        assets.path().join("live.iso"),
        folder.manifests.with_file_name("a.iso"),
    );
    iso::live_iso(2 << 20, &shared);
    write_file(assets.path().join("other.iso"), vec![0; 1 << 20]);
    folder.apply(&boot_config(
        "a",
        json!({"netboot": {"iso": "live.iso", "args": ["console=ttyS0"]}}),
    ));
    folder.apply(&boot_config("b", json!({"netboot": {"iso": "other.iso"}})));
    let mut server = folder.serve().arg("--assets").arg(assets.path()).start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());
    let [a, b] = ["a", "b"].map(|name| folder.pointer("default", name));
    let get = |of: &Pointer, with: &Pointer| {
        let request = Request::get(format!("{}/live.iso?token={}", of.url, with.token));
        request
            .trusting(&of.ca)
            .header("User-Agent", "Ignition/2.14.0")
    };
    let mut media = kindling();
    media
        .args(["media", "a", "--format", "iso", "--iso"])
        .arg(&shared)
        .arg("-o")
        .arg(&copy);
    media.arg("--state").arg(&folder.state).run().success();
    let expected = fs::read(&copy).unwrap();
    assert!(expected != fs::read(&shared).unwrap());

    let whole = get(&a, &a).until_status(200);
    assert!(whole.body == expected);
    let head = get(&a, &a).method("HEAD").send();
    assert_eq!(
        head.header("content-length"),
        Some(&*expected.len().to_string())
    );
    let mut pieces = Vec::new();
    while pieces.len() < expected.len() {
        let range = format!(
            "bytes={}-{}",
            pieces.len(),
            (pieces.len() + 100_002).min(expected.len() - 1)
        );
        let piece = get(&a, &a)
            .header("Range", &range)
            .header("If-Range", whole.header("etag").unwrap())
            .send();
        assert_eq!(piece.status, 206);
        pieces.extend(piece.body);
    }
    assert!(pieces == expected);
    assert_eq!(
        get(&a, &a)
            .header("Range", "bytes=0-9")
            .header("If-Range", "\"old\"")
            .send()
            .status,
        200
    );

    assert_eq!(get(&a, &b).send().status, 511);
    let unsuited = get(&b, &b).send();
    assert!(
        unsuited.status == 503 && unsuited.text().contains("spec.netboot.iso"),
        "{}",
        unsuited.text()
    );
    let report = eventually("the ISO in the boot history", || {
        Some(inspect(&folder.state, &["a"]))
            .filter(|it| it["trail"].to_string().contains("TookISO"))
    });
    assert_eq!(report["bootConfig"]["phase"], "Issued");
}

//! The memory that many large downloads at once cost the server.

use std::thread;
use std::time::Instant;

use kindling_tests::manifests::{boot_config, boot_profile};
use kindling_tests::{Folder, Request, Run, iso, scratch};
use serde_json::json;

use crate::figures::Figures;
use crate::{usage, worker};

/// The machines download their ISOs, which are made from one shared file.
pub fn isos(figures: &Figures, machines: usize, bytes: u64) {
    let (folder, assets) = (Folder::empty(), scratch());
    iso::live_iso(bytes, assets.path().join("live.iso"));
    let names = Vec::from_iter((0..machines).map(|number| format!("host-{number}")));
    for name in &names {
        folder.apply(&boot_config(
            name,
            json!({"hostname": name, "netboot": {"iso": "live.iso"}}),
        ));
    }
    let mut server = folder.serve().arg("--assets").arg(assets.path()).start();
    folder.endpoint.wait_ready(&mut server, || folder.ca());
    let requests = Vec::from_iter(names.iter().map(|name| {
        let pointer = folder.pointer("default", name);
        pointer.request().until_status(200);
        Request::get(format!("{}/live.iso", pointer.url))
            .trusting(&pointer.ca)
            .bearer(&pointer.token)
    }));
    usage::until_idle(&[server.id()]);

    let (before, start) = (usage::forget_peak(server.id()), Instant::now());
    thread::scope(|scope| {
        for request in &requests {
            scope.spawn(move || {
                let received = request.begin().and_then(|it| it.discard()).unwrap();
                // The count takes in the response's headers.
                assert!(
                    (bytes..bytes + 1024).contains(&received),
                    "{received} bytes"
                );
            });
        }
    });
    let more = usage::peak_mib(server.id()) - before;
    figures.row(
        format!(
            "{machines} downloads at once of an ISO of {} MiB",
            bytes >> 20
        ),
        format!(
            "{more:.0} MiB more than {before:.0} MiB, in {:.0?}",
            start.elapsed()
        ),
    );
}

/// The machines take the headers of a config that a templated profile gives them, and then read no more for a while.
pub fn slow_configs(figures: &Figures, machines: usize, bytes: usize) {
    let folder = Folder::empty();
    let file = |path: &str, text: &str| json!({"path": path, "contents": {"inline": text}});
    let files = [
        file("/etc/large", &"x".repeat(bytes)),
        file("/etc/motd", "{{ machine.name }}"),
    ];
    let butane = json!({"variant": "fcos", "version": "1.5.0", "storage": {"files": files}});
    let spec = json!({"selector": {}, "templated": true, "butane": butane});
    folder.apply(&boot_profile("large", spec));
    let names = Vec::from_iter((0..machines).map(worker::name));
    for name in &names {
        folder.apply(&boot_config(name, json!({"hostname": name})));
    }
    let server = folder.start();
    let requests = Vec::from_iter(
        names
            .iter()
            .map(|it| folder.pointer("default", it).request()),
    );
    usage::until_idle(&[server.id()]);

    let before = usage::forget_peak(server.id());
    let downloads = Vec::from_iter(requests.iter().map(|it| it.begin().unwrap()));
    usage::until_idle(&[server.id()]);
    let more = usage::peak_mib(server.id()) - before;
    for download in downloads {
        let response = download.finish().unwrap();
        assert!(response.status == 200 && response.body.len() > bytes);
    }
    figures.row(
        format!(
            "{machines} slow downloads of a config of {} KB that no pool holds",
            bytes / 1000
        ),
        format!("{more:.0} MiB more than {before:.0} MiB"),
    );
}

//! Many machines download their ISOs at once, from one shared file.

use std::thread;
use std::time::Instant;

use kindling_tests::manifests::boot_config;
use kindling_tests::{Folder, Request, Run, iso, scratch};
use serde_json::json;

use crate::figures::Figures;
use crate::usage;

pub fn downloads(figures: &Figures, machines: usize, bytes: u64) {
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

    let (before, start) = (usage::peak_mib(server.id()), Instant::now());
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

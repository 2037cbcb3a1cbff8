//! A real API server with both daemons, and a fleet that grows.

use std::ops::Range;
use std::time::{Duration, Instant};

use kindling_schemas::names::REARM;
use kindling_tests::kind::{BOOT_CONFIG, Kind, MACHINE, POOL, SECRET};
use kindling_tests::manifests::{machine, pool};
use kindling_tests::{
    Cluster, Crds, Pointer, Process, Run, Site, eventually_eq, eventually_ok, openshift,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::load::{Client, Fetch};
use crate::writer::{Writer, each};
use crate::{usage, worker};

pub struct Fleet {
    pub controller: Process,
    pub server: Process,
    pub site: Site,
    pub writer: Writer,
    pub runtime: Runtime,
    /// What each machine's pointer tells it to fetch.
    pub fetches: Vec<Fetch>,
}

impl Fleet {
    pub fn empty() -> Self {
        let site = Site::on(Cluster::private(Crds::ALL));
        openshift::add_controller_config(&site);
        openshift::add_join_credentials(&site);
        site.apply(&worker::rendered("rendered-0"));
        let mut worker = pool("worker");
        worker["spec"]["configuration"] = json!({"name": "rendered-0"});
        site.apply(&worker);
        site.api().patch_status(
            POOL,
            "",
            "worker",
            &json!({"configuration": {"name": "rendered-0"}}),
        );
        let runtime = Runtime::new().unwrap();
        let writer = runtime.block_on(Writer::new(&site.cluster.kubeconfig));
        // No Node ever joins here, and a fleet that stalls would not be idle.
        let controller = site
            .secretgen()
            .args(["--lease-duration=15s", "--stall-after=24h"])
            .start();
        let mut server = site.mcs().start();
        site.endpoint.wait_ready(&mut server, || site.ca());
        Self {
            controller,
            server,
            site,
            writer,
            runtime,
            fetches: Vec::new(),
        }
    }

    pub fn path(&self, kind: Kind) -> String {
        self.site.api().path(kind, &self.site.namespace)
    }

    pub fn client(&self) -> Client {
        Client::trusting(&self.site.ca().expect("a CA"))
    }

    pub fn until_idle(&self) {
        usage::until_idle(&[self.controller.id(), self.server.id()]);
    }

    /// Each machine is a BootConfig with its name and address, and a Machine.
    pub fn grow_to(&mut self, size: usize) {
        let (configs, machines) = (self.path(BOOT_CONFIG), self.path(MACHINE));
        self.runtime
            .block_on(each(self.fetches.len()..size, async |index| {
                self.writer.create(&configs, worker::host(index)).await;
                self.writer
                    .create(&machines, machine(&worker::name(index), "worker"))
                    .await;
            }));
        let secrets = eventually_ok("every machine's Secret", || {
            self.until_idle();
            let mut secrets = self.site.api().list(SECRET, &self.site.namespace);
            secrets.retain(|secret| secret["metadata"]["name"] != "worker-user-data");
            if secrets.len() == size {
                Ok(secrets)
            } else {
                Err(format!("there are {}", secrets.len()))
            }
        });
        let fetch = |(index, secret): (usize, &Value)| {
            let pointer = Pointer::from_secret(secret);
            let path = pointer.url.replace(&self.site.endpoint.url, "");
            Fetch {
                address: self.site.endpoint.address.clone(),
                path,
                token: pointer.token,
                machine: Some(index),
            }
        };
        self.fetches = secrets.iter().enumerate().map(fetch).collect();
    }

    /// Returns how long the new server took to be ready.
    pub fn restart_server(&mut self) -> Duration {
        let ca = self.site.ca();
        self.server.kill();
        let start = Instant::now();
        self.server = self.site.mcs().start();
        // The harness polls ever more slowly, which would round the time up.
        while self
            .site
            .endpoint
            .request("/readyz", ca.as_ref().unwrap())
            .expecting(200)
            .is_err()
        {
            assert!(self.server.is_running(), "{}", self.server.log());
            std::thread::sleep(Duration::from_millis(10));
        }
        let took = start.elapsed();
        self.until_idle();
        took
    }

    /// Returns the CPU time that a new controller takes to read and check the whole fleet.
    pub fn restart_controller(&mut self) -> Duration {
        self.controller.terminate();
        self.controller = self
            .site
            .secretgen()
            .args(["--lease-duration=15s", "--stall-after=24h"])
            .start();
        self.controller.wait_for_log("leading");
        self.until_idle();
        usage::cpu(self.controller.id())
    }

    pub fn writes(&self) -> u64 {
        self.runtime.block_on(self.writer.writes(""))
    }

    pub fn events(&self) -> u64 {
        self.runtime
            .block_on(self.writer.writes("resource=\"events\""))
    }

    /// Has the profile give these machines what the pool gave. With `rearm`, the next fetch of each is its first.
    pub fn move_to_profile(&self, machines: Range<usize>, rearm: bool) {
        let configs = self.path(BOOT_CONFIG);
        let annotations = json!({REARM: rearm.then_some("now")});
        let metadata = json!({"annotations": annotations, "labels": {"layer": "profile"}});
        let patch = json!({"metadata": metadata, "spec": {"pool": null}});
        self.runtime.block_on(each(machines, async |index| {
            self.writer
                .patch(format!("{configs}/{}", worker::name(index)), patch.clone())
                .await;
        }));
        self.until_idle();
    }

    /// Shows that no fetch report was skipped to save time.
    pub fn until_fetched(&self, machines: usize) {
        eventually_eq("the count of machines that have fetched", machines, || {
            self.until_idle();
            let configs = self.site.api().list(BOOT_CONFIG, &self.site.namespace);
            configs
                .iter()
                .filter(|it| it["status"]["phase"] == "Fetched")
                .count()
        });
    }
}

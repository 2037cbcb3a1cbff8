//! Real Ignition keeps booting through two servers and a balancer, while everything around it is disturbed.
//!
//! The seed fixes the order of the faults. Timing is the machine's own. `scripts/soak` runs it for longer.

use std::collections::{BTreeMap, VecDeque};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use kindling_tests::manifests::{
    self, boot_config, boot_profile, ignition_file, labelled, machine, machine_config,
};
use kindling_tests::{
    Cluster, Crds, Endpoint, Interceptor, Pointer, Process, Proxy, Run, Site, eventually,
    eventually_ok, kindling,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::availability::leads;

const ROTATIONS: u32 = 3;
const BOOTERS: usize = 3;
/// Leaves CPU for the daemons.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    RotateCa,
    RestartServer,
    KillLeader,
    RestartApiServer,
    StallWatch,
    Throttle,
    RemoveTenant,
}

use Fault::*;

#[derive(Clone)]
struct Host {
    name: String,
    pointer: Pointer,
}

impl Host {
    /// Returns how long the boot took.
    fn boot(&self) -> Duration {
        let (start, root) = (Instant::now(), self.pointer.boot());
        assert_eq!(root.read("/etc/hostname").trim(), self.name);
        assert_eq!(root.read("/etc/own"), self.name, "its profile is missing");
        assert!(
            root.read("/etc/pool") == pool_file(),
            "{} lacks its pool's file",
            self.name
        );
        start.elapsed()
    }
}

/// Large enough to span many TLS records.
fn pool_file() -> String {
    "a line from the pool\n".repeat(5000)
}

/// Returns a profile for one machine alone, and that machine's BootConfig.
fn pair(name: &str, spec: Value) -> [Value; 2] {
    let own = ignition_file("3.2.0", "/etc/own", name);
    [
        boot_profile(
            name,
            json!({"selector": {"matchLabels": {"host": name}}, "ignition": own}),
        ),
        labelled(boot_config(name, spec), "host", name),
    ]
}

/// What the daemons are started with: a second namespace, and rights for each that can be taken away.
struct Deployment {
    site: Site,
    tenant: String,
    api: Interceptor,
}

impl Deployment {
    fn start(&self, command: &mut Command) -> Process {
        command.args(["--watch-namespace", &self.tenant, "--kubeconfig"]);
        command.arg(&self.api.kubeconfig).start()
    }

    /// With `--keep-links` out of the way, only live tokens keep an old CA's cross-signed certificate.
    fn controller(&self) -> Process {
        self.start(self.site.secretgen().arg("--keep-links=1s"))
    }

    fn server(&self, endpoint: Endpoint) -> (Endpoint, Process) {
        let mut process = self.start(self.site.mcs_at(&endpoint).arg("--shutdown-delay=200ms"));
        endpoint.wait_ready(&mut process, || self.site.ca());
        (endpoint, process)
    }
}

struct Installation {
    deployment: Deployment,
    pool: String,
    servers: VecDeque<(Endpoint, Process)>,
    controllers: [Process; 2],
    hosts: usize,
    _balancer: Proxy,
}

impl Installation {
    fn start() -> Self {
        let site = Site::on(Cluster::private(&[
            Crds::Kindling,
            Crds::MachineConfig,
            Crds::MachineApi,
        ]));
        let pool = site.unique("worker");
        site.apply(&machine_config(
            "00",
            &pool,
            ignition_file("3.2.0", "/etc/pool", &pool_file()),
        ));
        site.apply(&manifests::pool(&pool));
        let (tenant, kubeconfig) = (site.create_namespace("tenant"), site.account());
        for namespace in [&site.namespace, &tenant] {
            site.grant(namespace, &["*"]);
        }
        let api = Interceptor::start_for(&site.cluster, &kubeconfig);
        let deployment = Deployment { site, tenant, api };
        let controllers = [deployment.controller(), deployment.controller()];
        let [a, b] = [Endpoint::reserve(), Endpoint::reserve()];
        let _balancer = Proxy::start(&deployment.site.endpoint.address, &[&a.address, &b.address]);
        let servers = [a, b].map(|endpoint| deployment.server(endpoint)).into();
        Self {
            deployment,
            pool,
            servers,
            controllers,
            hosts: 0,
            _balancer,
        }
    }

    /// Makes a Machine, and takes its pointer as soon as a provider could.
    fn add_host(&mut self) -> Host {
        self.hosts += 1;
        let name = format!("node-{}", self.hosts);
        let site = &self.deployment.site;
        for object in pair(&name, json!({"pool": self.pool, "hostname": name})) {
            site.apply(&object);
        }
        site.apply(&machine(&name, &self.pool));
        Host {
            pointer: site.provider_pointer(&name),
            name,
        }
    }

    fn suffer(&mut self, fault: Fault) {
        let Deployment { site, tenant, api } = &self.deployment;
        match fault {
            RotateCa => {
                let before = site.ca();
                let mut rotate = kindling();
                rotate.args(["rotate-ca", "--system-namespace", &site.system_namespace]);
                rotate
                    .env("KUBECONFIG", &site.cluster.kubeconfig)
                    .run()
                    .success();
                eventually("a new CA", || {
                    site.ca().filter(|ca| Some(ca) != before.as_ref())
                });
            }
            RestartServer => {
                let (endpoint, mut process) = self.servers.pop_front().unwrap();
                process.terminate().success();
                self.servers.push_back(self.deployment.server(endpoint));
            }
            KillLeader => {
                let leader = eventually("a leader", || {
                    self.controllers.iter().position(|it| leads(site, it))
                });
                self.controllers[leader].kill();
                self.controllers[leader] = self.deployment.controller();
            }
            RestartApiServer => site.cluster.start_api_server(),
            StallWatch => {
                api.disturb(kindling_tests::Fault::Silence, |it| {
                    it.is_watch() && it.is_for("bootprofiles")
                });
                self.add_host().boot();
                self.deployment.api.heal();
            }
            Throttle => {
                let count = Arc::new(AtomicU32::new(0));
                let fault = kindling_tests::Fault::Answer {
                    status: 429,
                    retry_after: 1,
                };
                api.disturb(fault, move |it| {
                    !it.is_for("leases") && count.fetch_add(1, Ordering::Relaxed).is_multiple_of(3)
                });
                self.add_host().boot();
                self.deployment.api.heal();
            }
            RemoveTenant => {
                site.revoke(tenant);
                for (endpoint, _) in &self.servers {
                    eventually_ok("the tenant to be held", || {
                        api.cut_watches(|it| it.is_for(tenant));
                        let text = endpoint
                            .request("/readyz", &site.ca().unwrap())
                            .expecting(200)?
                            .text();
                        if text.contains(tenant) {
                            Ok(())
                        } else {
                            Err(text)
                        }
                    });
                }
                let name = format!("guest-{}", self.hosts);
                for object in pair(&name, json!({})) {
                    site.api().apply(tenant, &object);
                }
                self.add_host().boot();
                let Deployment { site, tenant, .. } = &self.deployment;
                site.grant(tenant, &["*"]);
                assert_eq!(site.pointer_in(tenant, &name).boot().read("/etc/own"), name);
            }
        }
    }
}

/// Boots each new host, and the last one again while there is none, so that no fault meets an idle server.
fn keep_booting(hosts: &Mutex<mpsc::Receiver<Host>>) -> Vec<Duration> {
    let (mut times, mut last) = (Vec::new(), None);
    loop {
        match hosts.lock().unwrap().try_recv() {
            Ok(host) => last = Some(host),
            Err(mpsc::TryRecvError::Empty) => {}
            Err(mpsc::TryRecvError::Disconnected) => return times,
        }
        times.extend(last.as_ref().map(Host::boot));
        thread::sleep(PAUSE);
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

#[test]
fn no_boot_is_lost_to_rotations_restarts_and_kills() {
    let seed = setting("KINDLING_SOAK_SEED", 1);
    let length = Duration::from_secs(setting("KINDLING_SOAK_SECONDS", 0));
    println!("seed {seed}");
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let mut installation = Installation::start();
    let (launch, launched) = mpsc::channel();
    let (launched, start) = (Mutex::new(launched), Instant::now());
    let (mut suffered, mut kept) = (BTreeMap::<_, u32>::new(), Vec::new());

    let mut times: Vec<_> = thread::scope(|scope| {
        let booters = [(); BOOTERS].map(|()| scope.spawn(|| keep_booting(&launched)));
        for round in 1..=ROTATIONS {
            let mut due = vec![RotateCa, RestartServer, RestartServer, KillLeader];
            due.extend((round == 2).then_some(RestartApiServer));
            due.push([StallWatch, Throttle, RemoveTenant][round as usize - 1]);
            while !due.is_empty() || start.elapsed() < length * round / ROTATIONS {
                // One pointer is used at once, and one only after all that is still to come.
                kept.push(installation.add_host());
                launch.send(installation.add_host()).unwrap();
                let fault = match due.len() {
                    0 => [
                        RestartServer,
                        RestartServer,
                        RestartServer,
                        KillLeader,
                        KillLeader,
                        RestartApiServer,
                        StallWatch,
                        StallWatch,
                        Throttle,
                        RemoveTenant,
                    ][below(10)],
                    left => due.swap_remove(below(left)),
                };
                installation.suffer(fault);
                *suffered.entry(fault).or_default() += 1;
            }
        }
        kept.push(installation.add_host());
        for host in &kept {
            launch.send(host.clone()).unwrap();
        }
        drop(launch);
        booters
            .into_iter()
            .flat_map(|booter| booter.join().expect("every boot succeeds"))
            .collect()
    });

    kept.dedup_by_key(|host| host.pointer.ca.clone());
    assert!(
        kept.len() > ROTATIONS as usize,
        "the kept pointers span only {} CAs",
        kept.len()
    );
    assert!(times.len() >= installation.hosts);
    assert!(installation.controllers.iter_mut().all(Process::is_running));
    times.sort();
    let [median, p99, slowest] =
        [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!(
        "{} boots of {} machines in {:.0?}; {suffered:?}",
        times.len(),
        installation.hosts,
        start.elapsed()
    );
    println!("a boot took: median {median:.2?}, 99th percentile {p99:.2?}, slowest {slowest:.2?}");
}

//! Real Ignition keeps booting through two servers and a balancer, while everything around it is disturbed.
//!
//! The seed fixes the order of the faults. Timing is the machine's own. `scripts/soak` runs it for longer.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use kindling_tests::manifests::{self, boot_config, ignition_file, machine, machine_config};
use kindling_tests::{
    Cluster, Crds, Endpoint, Pointer, Process, Proxy, Run, Site, eventually, kindling,
};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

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

struct Installation {
    site: Site,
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
        let controllers = [controller(&site), controller(&site)];
        let [a, b] = [Endpoint::reserve(), Endpoint::reserve()];
        let _balancer = Proxy::start(&site.endpoint.address, &[&a.address, &b.address]);
        let servers = [a, b].map(|endpoint| server(&site, endpoint)).into();
        Self {
            site,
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
        self.site.apply(&boot_config(
            &name,
            json!({"pool": self.pool, "hostname": name}),
        ));
        self.site.apply(&machine(&name, &self.pool));
        Host {
            pointer: self.site.provider_pointer(&name),
            name,
        }
    }

    fn suffer(&mut self, fault: Fault) {
        let site = &self.site;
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
                self.servers.push_back(server(site, endpoint));
            }
            KillLeader => {
                let leader = eventually("a leader", || {
                    self.controllers.iter().position(|it| leads(site, it))
                });
                self.controllers[leader].kill();
                self.controllers[leader] = controller(site);
            }
            RestartApiServer => site.cluster.start_api_server(),
        }
    }
}

/// With `--keep-links` out of the way, only live tokens keep an old CA's link in the chain.
fn controller(site: &Site) -> Process {
    site.secretgen()
        .args(["--lease-duration=3s", "--keep-links=1s"])
        .start()
}

fn server(site: &Site, endpoint: Endpoint) -> (Endpoint, Process) {
    let mut process = site.mcs_at(&endpoint).arg("--shutdown-delay=200ms").start();
    endpoint.wait_ready(&mut process, || site.ca());
    (endpoint, process)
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
                    ][below(6)],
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

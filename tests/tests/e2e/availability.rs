//! Outages, leaders, shutdown, and handshakes that fail.

use std::fs;
use std::net::TcpStream;

use kindling_tests::kind::{BOOT_CONFIG, LEASE, SECRET};
use kindling_tests::manifests::{boot_config, ignition_file, machine_config};
use kindling_tests::{
    Boot, Ca, Cluster, Crds, Endpoint, Process, Proxy, Request, Run, Site, Watched, eventually,
    eventually_eq, manifests, scratch, write_file,
};
use rustix::process::Signal;
use serde_json::{Value, json};

fn lease(site: &Site) -> Value {
    site.api()
        .wait_for(LEASE, &site.system_namespace, "kindling")["spec"]
        .clone()
}

pub fn leads(site: &Site, controller: &Process) -> bool {
    lease(site)["holderIdentity"]
        .as_str()
        .is_some_and(|id| id.contains(&format!("_{}_", controller.id())))
}

fn add_host(site: &Site, name: &str) {
    site.apply(&boot_config(name, json!({"hostname": name})));
}

/// The API server dies, a machine boots, the limit on staleness passes, and the API server comes back.
#[test]
fn servers_outlast_the_api_server_up_to_their_limit_and_report_fetches_late() {
    let site = Site::on(Cluster::private(&[Crds::Kindling]));
    add_host(&site, "node");
    let _daemons = site.start();
    let (pointer, elsewhere) = (site.pointer("node"), Endpoint::reserve());
    let strict = Watched::start(site.mcs_at(&elsewhere).arg("--max-staleness=3s"));
    let path = format!("/boot/{}/node", site.namespace);
    let from_strict = elsewhere.request(&path, &pointer.ca).bearer(&pointer.token);
    from_strict.until_status(200);
    pointer.request().until_status(200);

    site.cluster.stop_api_server();
    strict.get("/readyz").until_status(503);
    assert_eq!(from_strict.send().status, 503);
    assert_eq!(strict.get("/healthz").send().status, 200);
    assert_eq!(
        elsewhere.request("/healthz", &pointer.ca).send().status,
        200
    );
    assert_eq!(pointer.boot().read("/etc/hostname").trim(), "node");

    site.cluster.start_api_server();
    from_strict.until_status(200);
    eventually("the fetch to be reported", || {
        site.get(BOOT_CONFIG, "node")?["status"]
            .get("lastFetch")
            .cloned()
    });
    add_host(&site, "later");
    assert_eq!(
        site.pointer("later").boot().read("/etc/hostname").trim(),
        "later"
    );
}

/// The leader's network loses everything, a standby takes over, the network heals, and the new leader stops.
#[test]
fn a_leader_that_is_cut_off_stops_before_another_leads_and_can_lead_again() {
    let (site, folder, detour) = (Site::shared(), scratch(), Endpoint::reserve());
    let direct = site.api().url.trim_start_matches("https://");
    let network = Proxy::start(&detour.address, &[direct]);
    let kubeconfig = fs::read_to_string(&site.cluster.kubeconfig)
        .unwrap()
        .replace(direct, &detour.address);
    let kubeconfig = write_file(folder.path().join("kubeconfig"), kubeconfig);
    let mut first = site
        .secretgen()
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .arg("--max-staleness=6s")
        .start();
    first.wait_for_log("leading");
    let mut second = Watched::start(&mut site.secretgen());
    second.process.wait_for_log("standing by");
    second.get("/readyz").until_status(200);

    network.black_hole(true);
    add_host(&site, "node");
    let pointer = site.pointer("node");
    assert!(leads(&site, &second.process));
    let logged_at = |process: &Process, text: &str| -> jiff::Timestamp {
        let log = process.log();
        log.lines()
            .rfind(|line| line.contains(text))
            .expect(text)
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    assert!(logged_at(&first, "lost Lease") < logged_at(&second.process, "leading"));

    network.black_hole(false);
    first.wait_for_log("standing by");
    second.process.terminate().success();
    add_host(&site, "later");
    site.pointer("later");
    assert!(leads(&site, &first));
    assert_eq!(site.pointer("node"), pointer);
}

#[test]
fn a_leader_that_stops_hands_the_lease_on_at_once() {
    let site = Site::shared();
    let mut first = site.secretgen().arg("--lease-duration=1h").start();
    first.wait_for_log("leading");
    let mut second = site.secretgen().start();
    second.wait_for_log("standing by");
    first.terminate().success();
    eventually_eq("the next controller to lead", true, || {
        leads(&site, &second)
    });
}

#[test]
fn without_election_a_controller_writes_and_takes_no_lease() {
    let site = Site::shared();
    let _controller = site.secretgen().arg("--leader-elect=false").start();
    site.api()
        .wait_for(SECRET, &site.system_namespace, "kindling-serving");
    assert_eq!(
        site.api().get(LEASE, &site.system_namespace, "kindling"),
        None
    );
}

/// SIGTERM comes while 500 replies are unread, some of them too large for the kernel's buffers.
#[test]
fn a_stopping_server_finishes_every_download() {
    let site = Site::shared();
    let [small, large] =
        [("small", 1, 30_000), ("large", 8, 700_000)].map(|(name, files, bytes)| {
            let pool = site.unique(name);
            for n in 0..files {
                let file = ignition_file("3.2.0", &format!("/etc/{n}"), &"x".repeat(bytes));
                site.apply(&machine_config(&n.to_string(), &pool, file));
            }
            site.apply(&manifests::pool(&pool));
            pool
        });
    let [_controller, mut server] = site.start();
    let [small, large] = [small, large].map(|pool| {
        let request = site.pointer(&pool).request();
        let body = request.until_status(200).body;
        (request, body)
    });
    let begin = |n| {
        let (request, body) = if n % 100 == 0 { &large } else { &small };
        (request.begin().unwrap(), body)
    };
    let downloads: Vec<_> = (0..500).map(begin).collect();
    let idle = TcpStream::connect(&site.endpoint.address).unwrap();

    server.signal(Signal::TERM);
    eventually("the port to close", || {
        TcpStream::connect(&site.endpoint.address).err()
    });
    // It ends, by a close or a reset, once the server has given up on connections with no request.
    assert!(!matches!(idle.peek(&mut [0]), Ok(1..)));
    assert!(server.is_running());
    for (download, body) in downloads {
        assert!(download.finish().unwrap().body == *body);
    }
    server.wait().success();
}

#[test]
fn a_server_is_ready_only_from_its_certificate_until_sigterm_and_serves_through_the_delay() {
    let site = Site::shared();
    add_host(&site, "node");
    let mut server = Watched::start(site.mcs().arg("--shutdown-delay=1h"));
    server
        .process
        .wait_for_log("cannot load the serving certificate");
    assert_eq!(server.get("/readyz").send().status, 503);
    assert!(
        site.endpoint
            .request("/readyz", &Ca::generate().pem.cert)
            .try_send()
            .is_err()
    );
    eventually_eq("the failure to be counted", ["no_certificate"], || {
        server.failed_handshakes()
    });

    let _controller = site.secretgen().start();
    let pointer = site.pointer("node");
    server.get("/readyz").until_status(200);

    server.process.signal(Signal::TERM);
    server.get("/readyz").until_status(503);
    assert_eq!(
        site.endpoint.request("/readyz", &pointer.ca).send().status,
        503
    );
    assert_eq!(pointer.boot().read("/etc/hostname").trim(), "node");
}

#[test]
fn failed_handshakes_are_counted_and_logged_by_cause_and_probes_are_not() {
    let site = Site::shared();
    let _controller = site.secretgen().start();
    let mut server = Watched::start(&mut site.mcs());
    server.get("/readyz").until_status(200);
    drop(TcpStream::connect(&site.endpoint.address).unwrap());

    let other_ca = Ca::generate().pem.cert;
    let config = json!({"ignition": {
        "version": "3.2.0",
        "config": {"merge": [{"source": format!("{}/boot/a/b", site.endpoint.url)}]},
        "security": {"tls": {"certificateAuthorities": [{"source": manifests::data_url(&other_ca)}]}},
    }});
    let _boot = Boot::start(&config.to_string());
    eventually_eq("Ignition's alert", ["bad_certificate"], || {
        server.failed_handshakes()
    });
    server.process.wait_for_log("check its clock");
    assert!(server.process.log().contains("peer=127.0.0.1"));

    assert!(
        site.endpoint
            .request("/healthz", &other_ca)
            .try_send()
            .is_err()
    );
    assert!(
        Request::get(format!("http://{}/", site.endpoint.address))
            .try_send()
            .is_err()
    );
    eventually_eq(
        "three causes",
        ["bad_certificate", "not_tls", "unknown_ca"],
        || server.failed_handshakes(),
    );
}

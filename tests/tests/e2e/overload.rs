//! Idle and trickling clients, slow readers, and a server that runs out of descriptors.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use kindling_tests::manifests::{self, ignition_file, machine_config};
use kindling_tests::{
    Folder, Pointer, Run, Watched, eventually, eventually_eq, eventually_ok, program,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustls::{ClientConnection, StreamOwned};

const OPEN: &str = r#"open_connections{listener="server"}"#;
const SHED: &str = r#"shed_connections_total{listener="server"}"#;

struct Served {
    server: Watched,
    folder: Folder,
    pointer: Pointer,
}

impl Served {
    /// `files` is the server's soft and hard limit, as prlimit takes them.
    fn start(files: &str, flags: &[&str], motd: &str) -> Self {
        let maximum = getrlimit(Resource::Nofile).maximum;
        assert!(
            maximum.is_none_or(|limit| limit >= 8192),
            "these tests need `ulimit -Hn` of 8192 or more"
        );
        setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        )
        .unwrap();

        let folder = Folder::empty();
        folder.apply(&manifests::pool("worker"));
        folder.apply(&machine_config(
            "00",
            "worker",
            ignition_file("3.2.0", "/etc/motd", motd),
        ));
        let (serve, mut command) = (folder.serve(), Command::new(program("prlimit")));
        command
            .arg(format!("--nofile={files}"))
            .arg(serve.get_program())
            .args(serve.get_args())
            .args(flags);
        for (name, _) in serve.get_envs() {
            command.env_remove(name);
        }
        let server = Watched::start(&mut command);
        let pointer = folder.pointer("default", "worker");
        pointer.request().until_status(200);
        Self {
            server,
            folder,
            pointer,
        }
    }

    fn connect(&self) -> TcpStream {
        TcpStream::connect(&self.folder.endpoint.address).unwrap()
    }

    fn tls(&self) -> ClientConnection {
        self.pointer.request().tls("127.0.0.1").unwrap()
    }

    /// A request that lacks only its last line.
    fn in_mid_headers(&self) -> std::io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let (mut stream, token) = (
            StreamOwned::new(self.tls(), self.connect()),
            &self.pointer.token,
        );
        stream
            .write_all(format!("GET /boot/default/worker?token={token} HTTP/1.1\r\n").as_bytes())?;
        stream.flush().map(|()| stream)
    }

    /// Clients that stop in their headers, before TLS, in their hello, and after it.
    fn crowd(&self, count: usize) -> Vec<TcpStream> {
        let mut hello = Vec::new();
        self.tls().write_tls(&mut hello).unwrap();
        let mut crowd: Vec<_> = (0..count / 10)
            .map(|_| eventually("TLS", || self.in_mid_headers().ok()).sock)
            .collect();
        crowd.extend(
            [0, 20, hello.len()]
                .into_iter()
                .cycle()
                .take(count - crowd.len())
                .map(|sent| {
                    let mut socket = self.connect();
                    socket.write_all(&hello[..sent]).unwrap();
                    socket
                }),
        );
        crowd
    }

    fn set_soft_file_limit(&self, limit: u32) {
        let flags = [
            format!("--pid={}", self.server.process.id()),
            format!("--nofile={limit}:"),
        ];
        Command::new(program("prlimit")).args(flags).run().success();
    }

    fn wait_for_shedding(&self) {
        eventually("connections to be shed", || {
            self.server.metric(SHED).filter(|&shed| shed > 0.0)
        });
    }
}

#[test]
fn two_thousand_idle_clients_fit_under_the_default_cap_and_do_not_stop_a_boot() {
    let served = Served::start("256:4096", &[], "hello");
    let crowd = served.crowd(2000);
    assert_eq!(served.pointer.boot().read("/etc/motd"), "hello");
    assert_eq!(served.server.metric(SHED), Some(0.0));
    drop(crowd);
    served.server.wait_for_metric(OPEN, 0);
}

#[test]
fn two_thousand_trickling_clients_do_not_stop_a_boot_and_are_closed_in_the_end() {
    let served = Served::start("4096", &["--max-connections=1000"], "hello");
    // The start of a TLS record of 16 KiB, which never comes to its end.
    let mut crowd: Vec<_> = (0..2000).map(|_| served.connect()).collect();
    crowd
        .iter_mut()
        .for_each(|socket| drop(socket.write_all(&[22, 3, 1, 64, 0])));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("all to be closed", || {
                crowd.retain_mut(|socket| socket.write_all(&[0]).is_ok());
                crowd.is_empty().then_some(())
            })
        });
        assert_eq!(served.pointer.boot().read("/etc/motd"), "hello");
    });
}

#[test]
fn at_the_cap_idle_clients_make_room_for_a_boot_and_a_slow_reader_keeps_its_body() {
    // More than the kernel's buffers hold.
    let motd = "x".repeat(6 << 20);
    let served = Served::start("4096", &["--max-connections=300"], &motd);
    let (whole, slow) = (
        served.pointer.request().send().body,
        served.pointer.request().begin().unwrap(),
    );
    served.folder.apply(&machine_config(
        "00",
        "worker",
        ignition_file("3.2.0", "/etc/motd", "hello"),
    ));
    eventually("the edit", || {
        served
            .pointer
            .request()
            .expecting(200)
            .ok()
            .filter(|it| it.body != whole)
    });

    let _crowd = served.crowd(2000);
    served.wait_for_shedding();
    assert!(served.server.metric(OPEN).unwrap() <= 300.0);
    assert_eq!(served.pointer.boot().read("/etc/motd"), "hello");
    assert!(slow.finish().unwrap().body == whole);
    assert!(
        served
            .server
            .process
            .log()
            .contains("all 300 connections are in use")
    );
}

#[test]
fn a_refused_client_that_stays_makes_room() {
    let served = Served::start("4096", &["--max-connections=1"], "hello");
    let _unauthenticated = served.pointer.request().bearer("wrong").begin().unwrap();
    assert_eq!(served.pointer.request().send().status, 200);
    served.wait_for_shedding();
}

#[test]
fn idle_clients_do_not_lock_out_probes() {
    let served = Served::start("4096", &[], "hello");
    let _crowd: Vec<_> = (0..200)
        .map(|_| TcpStream::connect(&served.server.address).unwrap())
        .collect();
    assert_eq!(served.server.get("/healthz").send().status, 200);
    assert!(
        served
            .server
            .metric(r#"shed_connections_total{listener="metrics"}"#)
            .unwrap()
            > 0.0
    );
}

#[test]
fn oversized_headers_are_refused() {
    let served = Served::start("4096", &[], "hello");
    for request in [served.pointer.request(), served.server.get("/healthz")] {
        let padded = request.header("Padding", &"x".repeat(8_000));
        assert_eq!(padded.send().status, 200);
    }
    // The server reads all of these 16 KiB, so no reset can overtake its answer.
    let mut head = b"GET /healthz HTTP/1.1\r\nPadding: ".to_vec();
    head.resize(16 << 10, b'x');
    let tls = StreamOwned::new(served.tls(), served.connect());
    let metrics = TcpStream::connect(&served.server.address).unwrap();
    for answer in [status_line(tls, &head), status_line(metrics, &head)] {
        assert_eq!(answer.unwrap(), "HTTP/1.1 431");
    }
}

/// Sends the bytes, and reads the answer up to its status code.
fn status_line(mut stream: impl Read + Write, bytes: &[u8]) -> std::io::Result<String> {
    stream.write_all(bytes)?;
    let mut line = [0; 12];
    stream.read_exact(&mut line)?;
    Ok(String::from_utf8_lossy(&line).into())
}

#[test]
fn under_a_tiny_file_limit_a_crowd_leaves_descriptors_for_a_boot() {
    let served = Served::start("64", &[], "hello");
    let _crowd = served.crowd(100);
    assert_eq!(served.pointer.boot().read("/etc/motd"), "hello");
    served.wait_for_shedding();
    let log = served.server.process.log();
    assert!(
        log.contains("allows only 16 of 2048") && !log.contains("Too many open files"),
        "{log}"
    );
}

/// The cap keeps clients from using up the descriptors, so the limit is lowered under the running server.
#[test]
fn a_server_with_no_descriptors_serves_no_config_that_lacks_a_layer_and_recovers() {
    let mut served = Served::start("64", &[], "hello");
    let late = machine_config("10", "worker", ignition_file("3.2.0", "/etc/late", "late"));
    // The server may time the headers out before it has scanned the folder, and then the test starts over.
    let answer = eventually_ok("an answer to a request that began earlier", || {
        served.set_soft_file_limit(64);
        served.pointer.request().until_status(200);
        let faults = || {
            served
                .server
                .process
                .log()
                .matches("manifests: cannot be read: Too many open files")
                .count()
        };
        let (early, before) = (served.in_mid_headers()?, faults());
        served.set_soft_file_limit(3);
        served.folder.apply(&late);
        eventually("a failed scan", || (faults() > before).then_some(()));
        status_line(early, b"\r\n")
    });
    assert_eq!(answer, "HTTP/1.1 503");
    let _waiting = served.connect();
    served
        .server
        .process
        .wait_for_log("cannot accept a connection");

    served.set_soft_file_limit(64);
    let root = served.pointer.boot();
    assert_eq!(
        [root.read("/etc/motd"), root.read("/etc/late")],
        ["hello", "late"]
    );
    eventually_eq("the same pointer", served.pointer.clone(), || {
        served.folder.pointer("default", "worker")
    });
}

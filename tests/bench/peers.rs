//! The servers that Kindling is compared with. Each has Kindling's certificate.

use std::path::Path;
use std::process::Command;

use kindling_tests::kind::SECRET;
use kindling_tests::{
    Endpoint, Process, Run, Site, free_port, program, scratch, secret_text, write_file,
};
use tempfile::TempDir;

use crate::load::Fetch;

pub struct Peer {
    pub process: Process,
    pub fetch: Fetch,
    _folder: TempDir,
}

impl Peer {
    /// nginx, sending machine 0's config from a file, in one process and with no access log.
    pub fn nginx(site: &Site, body: &[u8]) -> Self {
        Self::start(site, Some(0), |folder, endpoint| {
            write_file(folder.join("config/worker"), body);
            let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|it| format!("{it}_temp_path {it};"));
            let config = format!(
                "daemon off; master_process off; pid nginx.pid; events {{ worker_connections 4096; }}
                 http {{ access_log off; {} server {{
                     listen {} ssl backlog=4096; root .; ssl_certificate tls.crt; ssl_certificate_key tls.key;
                     ssl_protocols TLSv1.3; ssl_session_tickets off; ssl_session_cache off;
                 }} }}",
                temporary.concat(),
                endpoint.address
            );
            write_file(folder.join("nginx.conf"), config);
            let mut command = Command::new(program("nginx"));
            command
                .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
                .arg(folder);
            command
        })
    }

    /// OpenShift's server, on the same API server. It listens on every address and reads its token from a fixed
    /// path, so `scripts/bench` gives the whole run a network and an `/etc/mcs` of its own.
    pub fn machine_config_server(site: &Site, binary: &Path) -> Self {
        Self::start(site, None, |_, endpoint| {
            let port = endpoint.address.rsplit(':').next().unwrap();
            let mut command = Command::new(binary);
            command.args([
                "start",
                "--cert=tls.crt",
                "--key=tls.key",
                "--apiserver-url",
                &site.api().url,
            ]);
            command.args([
                "--secure-port",
                port,
                "--insecure-port",
                &free_port().to_string(),
            ]);
            command.arg("--kubeconfig").arg(&site.cluster.kubeconfig);
            command
        })
    }

    fn start(
        site: &Site,
        machine: Option<usize>,
        command: impl FnOnce(&Path, &Endpoint) -> Command,
    ) -> Self {
        let (folder, endpoint) = (scratch(), Endpoint::reserve());
        let serving = site
            .api()
            .wait_for(SECRET, &site.system_namespace, "kindling-serving");
        for key in ["tls.crt", "tls.key"] {
            write_file(folder.path().join(key), secret_text(&serving, key));
        }
        let mut process = command(folder.path(), &endpoint)
            .current_dir(&folder)
            .start();
        let (ca, path) = (site.ca().unwrap(), "/config/worker");
        let request = endpoint
            .request(path, &ca)
            .header("Accept", kindling_tests::IGNITION_ACCEPT);
        process.wait_until("it to serve the config", || request.expecting(200));
        let fetch = Fetch {
            address: endpoint.address,
            path: path.into(),
            token: "none".into(),
            machine,
        };
        Self {
            process,
            fetch,
            _folder: folder,
        }
    }
}

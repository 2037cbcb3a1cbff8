//! The recipes of the manual: `serve` with an outside certificate, a proxy that ends TLS, and cert-manager.

use std::fs;
use std::path::Path;
use std::process::Command;

use kindling_tests::kind::SECRET;
use kindling_tests::manifests::{boot_config, parse, tls_secret};
use kindling_tests::{
    Ca, Endpoint, Folder, Process, Run, Site, chart, docs, eventually, eventually_eq, kindling,
    program, repository, scratch, write_file,
};
use serde_json::json;

const PAGE: &str = "docs/how-to/certificates.md";

fn write_certificate(folder: &Path, ca: &Ca) {
    let pem = ca.issue(&["127.0.0.1", "boot.example.com"]);
    write_file(folder.join("tls.key"), pem.key);
    write_file(folder.join("tls.crt"), pem.cert);
    write_file(folder.join("ca.crt"), &ca.pem.cert);
}

/// Serves the folder with the certificate that is in `files`, for machines that reach it at `url`.
fn serve(folder: &Folder, files: &Path, url: &str) -> Command {
    let mut command = kindling();
    command
        .arg("serve")
        .arg(&folder.manifests)
        .arg("--state")
        .arg(&folder.state);
    command.args(["--listen", &folder.endpoint.address, "--url", url]);
    command.args(["--cert", "tls.crt", "--key", "tls.key", "--ca", "ca.crt"]);
    command.current_dir(files);
    command
}

fn start_nginx(files: &Path, proxy: &Endpoint, server: &Endpoint) -> Process {
    let recipe = docs::blocks(PAGE, "nginx")
        .concat()
        .replace("listen 443", &format!("listen {}", proxy.address))
        .replace("https://192.0.2.10:8443", &server.url);
    assert!(recipe.contains(&proxy.address) && recipe.contains(&server.url));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {it};"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {temporary} {recipe} }}"
    );
    write_file(files.join("nginx.conf"), config);
    let mut command = Command::new(program("nginx"));
    command
        .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
        .arg(files)
        .start()
}

#[test]
fn a_machine_boots_through_nginx_from_serve_with_an_outside_certificate() {
    let (folder, files, proxy, ca) = (
        Folder::empty(),
        scratch(),
        Endpoint::reserve(),
        Ca::generate(),
    );
    write_certificate(files.path(), &ca);
    folder.apply(&boot_config("host", json!({"hostname": "host"})));
    let _server = serve(&folder, files.path(), &proxy.url).start();
    let _nginx = start_nginx(files.path(), &proxy, &folder.endpoint);
    let pointer = folder.pointer("default", "host");
    assert!(pointer.trusts(&ca.pem.cert) && pointer.text.contains(&proxy.url));
    pointer.request().until_status(200);
    assert_eq!(pointer.boot().read("/etc/hostname"), "host\n");
    assert_eq!(pointer.request().bearer("wrong").send().status, 511);
}

#[test]
fn serve_follows_its_files_and_refuses_those_that_it_cannot_use() {
    let (folder, files, [old, new]) =
        (Folder::empty(), scratch(), [Ca::generate(), Ca::generate()]);
    let command = || serve(&folder, files.path(), &folder.endpoint.url);
    write_certificate(files.path(), &old);
    write_file(files.path().join("ca.crt"), "no certificate");
    let error = command().run().result().unwrap_err();
    assert!(
        error.contains("--ca ca.crt holds no PEM certificate"),
        "{error}"
    );

    write_certificate(files.path(), &old);
    folder.apply(&boot_config("host", json!({})));
    let mut server = command().start();
    let first = folder.pointer("default", "host");
    first.request().until_status(200);
    write_certificate(files.path(), &new);
    let renewed = eventually("the new CA in the pointer", || {
        Some(folder.pointer("default", "host")).filter(|it| it.trusts(&new.pem.cert))
    });
    assert_eq!(renewed.token, first.token);
    renewed.request().until_status(200);

    // A command stands in for the stopped server's controller, and must not make a CA of Kindling's own.
    server.terminate().success();
    let mut replace = kindling();
    replace
        .args(["replace-token", "host", "--state"])
        .arg(&folder.state)
        .run()
        .success();
    let replaced = folder.pointer("default", "host");
    assert!(replaced.token != first.token && replaced.trusts(&new.pem.cert));
    assert_eq!(folder.ca(), None);
}

#[test]
fn the_recipe_for_cert_manager_boots_a_machine_and_follows_a_renewal() {
    let (site, ca) = (Site::shared(), Ca::generate());
    let manifests =
        fs::read_to_string(repository().join("deploy/cert-manager/certificates.yaml")).unwrap();
    let certificate = parse(&manifests).pop().unwrap();
    let name = certificate["spec"]["secretName"].as_str().unwrap();
    // This does as cert-manager does with a CA issuer.
    let issue = |names: &[&str]| {
        let mut secret = tls_secret(name, &ca.issue(names));
        secret["stringData"] = json!({"ca.crt": ca.pem.cert});
        site.api().apply(&site.system_namespace, &secret);
    };
    let values = docs::blocks(PAGE, "yaml")
        .concat()
        .replace("kindling-system", &site.system_namespace);
    let objects =
        chart::render("kindling", &site.system_namespace, &parse(&values)[0], &[]).unwrap();
    let flags = |daemon: &str| {
        let mut objects = objects.iter();
        let deployment =
            objects.find(|it| it["kind"] == "Deployment" && it["metadata"]["name"] == daemon);
        let arguments = &deployment.unwrap()["spec"]["template"]["spec"]["containers"][0]["args"];
        let arguments = arguments
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it.as_str());
        Vec::from_iter(
            arguments.filter(|it| it.starts_with("--ca-from") || it.starts_with("--tls-secret")),
        )
    };
    let _daemons = [
        site.secretgen().args(flags("kindling-secretgen")).start(),
        site.mcs().args(flags("kindling-mcs")).start(),
    ];
    site.apply(&boot_config("host", json!({"hostname": "host"})));
    assert_eq!(
        site.wait_for_condition("host", "Reconciling", "True")["reason"],
        "CANotFound"
    );

    issue(&["other.example.com"]);
    let pointer = site.pointer("host");
    eventually_eq("the problem", "NameMissing", || {
        site.status_of("host")["problem"].take()
    });
    issue(&["127.0.0.1"]);
    pointer.request().until_status(200);
    assert_eq!(pointer.boot().read("/etc/hostname"), "host\n");
    assert_eq!(site.pointer("host"), pointer);
    assert!(
        site.api()
            .get(SECRET, &site.system_namespace, "kindling-ca")
            .is_none()
    );
}

//! The inputs of `tests/cases` that are about networks, host inventory and Flatcar.

use std::fs;
use std::process::Command;

use kindling_schemas::ignition;
use kindling_tests::{
    Outcome, Run, kindling, nmcli_read, program, repository, scratch, write_file,
};
use serde_json::Value;

fn run(case: &str, arguments: &[&str]) -> Outcome {
    let folder = repository().join("tests/cases").join(case);
    kindling().current_dir(folder).args(arguments).run()
}

/// Returns each problem of a run of `check` as `SEVERITY LINE FIELD`, and all of its output.
fn problems(outcome: Outcome) -> (Vec<String>, String) {
    let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    let line = |it: &Value| {
        let field = it["field"]
            .as_str()
            .unwrap()
            .trim_start_matches("spec.network.");
        format!(
            "{} {} {field}",
            it["severity"].as_str().unwrap(),
            it["line"]
        )
    };
    let lines = report["problems"].as_array().unwrap().iter().map(line);
    (lines.collect(), outcome.stdout)
}

fn check(case: &str) -> (Vec<String>, String) {
    problems(run(case, &["check", ".", "-o", "json"]))
}

/// Checks a case's input with some of its text replaced.
fn check_edited(case: &str, old: &str, new: &str) -> (Vec<String>, String) {
    let text = fs::read_to_string(
        repository()
            .join("tests/cases")
            .join(case)
            .join("input.yaml"),
    )
    .unwrap();
    assert!(text.contains(old));
    check_text(&text.replace(old, new))
}

fn check_text(text: &str) -> (Vec<String>, String) {
    let mut check = kindling();
    problems(
        check
            .args(["check", "-", "-o", "json"])
            .start_with_input(text.as_bytes())
            .wait(),
    )
}

fn render(case: &str) -> Value {
    let outcome = run(case, &["render", ".", "--machine", "m"]);
    assert_eq!(outcome.stderr, "");
    serde_json::from_str(&outcome.stdout).unwrap()
}

/// Returns the text of the rendered file whose path ends in this way.
fn file(config: &Value, ending: &str) -> String {
    let mut files = config["storage"]["files"].as_array().unwrap().iter();
    let file = files
        .find(|it| it["path"].as_str().unwrap().ends_with(ending))
        .expect(ending);
    let contents = serde_json::from_value(file["contents"].clone()).unwrap();
    String::from_utf8(ignition::decode(&contents).unwrap().unwrap()).unwrap()
}

#[test]
fn addresses_that_cannot_work_get_a_warning() {
    let ip = "nmstate.interfaces[0].ipv4.address[0].ip";
    let mac = "interfaces[0].macAddress";
    let expected = [(10, ip), (20, ip), (30, ip), (38, mac), (48, mac)];
    assert_eq!(
        check("address-mistakes").0,
        expected.map(|(line, field)| format!("warning {line} {field}"))
    );
    assert_eq!(
        check("gateway-empty").0,
        ["warning 25 nmstate.routes.config[0].next-hop-address"]
    );
}

#[test]
fn a_bond_option_that_network_manager_refuses_is_an_error() {
    let expected = "error 8 nmstate.interfaces[0].link-aggregation.options.primary";
    assert_eq!(check("bond-options-conflict").0, [expected]);
}

#[test]
fn a_bridges_group_address_is_written_as_a_mac_address() {
    let read = nmcli_read(&file(&render("bridge-group-address"), "br0.nmconnection"));
    assert_eq!(read["bridge.group-address"], "01:80:C2:00:00:00");
}

#[test]
fn a_keyfile_needs_no_id() {
    assert_eq!(check("keyfile-without-id").0, [""; 0]);
}

#[test]
fn an_ssh_key_that_is_cut_short_gets_a_warning() {
    assert_eq!(
        check("ssh-key-cut").0,
        ["warning 5 spec.sshAuthorizedKeys[0]"]
    );
}

#[test]
fn a_number_that_yaml_reads_as_octal_gets_a_warning() {
    let (found, output) = check("vlan-id-octal");
    assert_eq!(found, ["warning 9 nmstate.interfaces[1].vlan.id"; 2]);
    assert!(
        output.contains("reads 0100 as octal, which is 64") && output.contains("the name says 100")
    );
    let (found, _) = check_edited(
        "metal3-networkdata-key",
        "prefix-length: 24",
        "prefix-length: 024",
    );
    assert_eq!(
        found,
        ["warning 16 stringData.networkData.interfaces[0].ipv4.address[0].prefix-length"]
    );
}

#[test]
fn flatcar_takes_ordinary_nmstate() {
    assert!(file(&render("flatcar-bond-lacp"), "bond0.netdev").contains("\nMode=802.3ad\n"));
    assert!(file(&render("flatcar-vlan-base"), "eno1.network").contains("\nVLAN=eno1.40\n"));

    let text =
        fs::read_to_string(repository().join("tests/cases/flatcar-default-values/input.yaml"))
            .unwrap();
    let (start, end) = (text.find("accept-all").unwrap(), text.find("ipv4").unwrap());
    let plain = kindling()
        .args(["render", "-", "--machine", "m"])
        .start_with_input([&text[..start], &text[end..]].concat().as_bytes())
        .wait()
        .success();
    assert_eq!(
        render("flatcar-default-values"),
        serde_json::from_str::<Value>(&plain).unwrap()
    );
}

#[test]
fn flatcars_kernel_arguments_are_those_that_its_parser_reads() {
    let kargs = |case| run(case, &["kargs", ".", "--machine", "m"]);
    let start = "rd.neednet=1 ip=192.0.2.10::192.0.2.1:255.255.255.0::";
    for (case, end, warning) in [
        ("flatcar-kargs-dns", "eno1:none:192.0.2.53", None),
        ("flatcar-kargs-idle-nic", "eno2:none", None),
        (
            "flatcar-kargs-dual-stack",
            "eno1:none",
            Some("ipv6.address[0]"),
        ),
    ] {
        let Outcome { stdout, stderr, .. } = kargs(case);
        assert_eq!(stdout, format!("{start}{end}\n"));
        assert!(
            warning.map_or(stderr.is_empty(), |it| stderr.contains(it)),
            "{stderr}"
        );
    }
    let refused = kargs("flatcar-kargs-vlan");
    assert_eq!((refused.code, &*refused.stdout), (Some(1), ""));
    assert!(
        refused.stderr.contains("cannot make a vlan"),
        "{}",
        refused.stderr
    );
}

#[test]
fn flatcar_gets_a_unit_that_puts_the_trust_bundle_into_effect() {
    let config = render("flatcar-trust-bundle");
    assert!(file(&config, "/etc/ssl/certs/kindling.pem").starts_with("-----BEGIN CERTIFICATE"));
    let unit = &config["systemd"]["units"][0];
    let text = unit["contents"].as_str().unwrap();
    let command = "/usr/sbin/update-ca-certificates";
    assert!(
        unit["enabled"] == true && text.contains(command) && text.contains("Before=sysinit.target")
    );

    // systemd also checks that the program exists, which this machine need not have.
    let folder = scratch();
    let path = folder.path().join(unit["name"].as_str().unwrap());
    let path = write_file(path, text.replace(command, "/bin/true"));
    let verified = Command::new(program("systemd-analyze"))
        .arg("verify")
        .arg(path)
        .run();
    assert!(
        !verified.stderr.contains("kindling-trust-bundle"),
        "{}",
        verified.stderr
    );
    assert_eq!(verified.code, Some(0), "{}", verified.stderr);
}

#[test]
fn a_metal3_secret_is_read_in_either_format() {
    let read = nmcli_read(&file(
        &render("metal3-networkdata-key"),
        "eno1.nmconnection",
    ));
    assert_eq!(read["ipv4.address1"], "192.0.2.10/24");
    let read = nmcli_read(&file(&render("metal3-openstack-format"), "p0.nmconnection"));
    assert_eq!(read["ipv4.address1"], "192.0.2.10/24");
    assert_eq!(read["ethernet.mac-address"], "52:54:00:00:01:01");
}

#[test]
fn a_problem_in_a_hosts_secret_has_its_field_and_line() {
    let (found, _) = check_edited("metal3-networkdata-key", "192.0.2.10", "192.0.2.300");
    assert_eq!(
        found,
        ["error 16 stringData.networkData.interfaces[0].ipv4.address[0].ip"]
    );
    let (found, _) = check_edited("metal3-openstack-format", "192.0.2.10", "192.0.2.255");
    assert_eq!(
        found,
        ["warning 16 stringData.networkData.networks[0].ip_address"]
    );
}

#[test]
fn a_problem_in_an_nmstateconfig_has_its_field_and_line() {
    let (found, output) = check("message-nmstateconfig-field");
    assert_eq!(
        found,
        ["error 12 spec.config.interfaces[0].ipv6.address[0].prefix-length"]
    );
    assert!(output.contains("such as 64"), "{output}");
}

#[test]
fn a_problem_in_a_hardware_has_its_field_and_line() {
    let text = r#"apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: h
  labels: {v1alpha1.tinkerbell.org/ownerName: t, v1alpha1.tinkerbell.org/ownerNamespace: default}
spec:
  interfaces:
  - {}
  - dhcp:
      mac: "52:54:00:00:02"
      hostname: "no name"
      ip: {address: 192.0.2.21, netmask: 255.255.255.0, gateway: 198.51.100.1}
      classless_static_routes: [{destination_descriptor: all, router: 192.0.2.2}]
      name_servers: ["", dns]
      time_servers: ["a b"]
---
apiVersion: kindling.dev/v1alpha1
kind: BootConfig
metadata: {name: m, annotations: {kindling.dev/host-for: TinkerbellMachine/t}}
"#;
    let expected = [
        ("error 10", "mac"),
        ("error 11", "hostname"),
        ("warning 12", "ip.gateway"),
        (
            "error 13",
            "classless_static_routes[0].destination_descriptor",
        ),
        ("error 14", "name_servers[1]"),
        ("error 15", "time_servers[0]"),
    ];
    assert_eq!(
        check_text(text).0,
        expected.map(|(start, field)| format!("{start} spec.interfaces[1].dhcp.{field}"))
    );
}

#[test]
fn hardware_of_v1alpha2_is_refused_under_either_version() {
    let (found, output) = check("message-hardware-v1alpha2");
    assert_eq!(found, ["error 1 "]);
    assert!(output.contains("v1alpha2 is not supported"), "{output}");
    let (found, _) = check_edited("message-hardware-v1alpha2", "v1alpha2", "v1alpha1");
    assert_eq!(found, ["error 5 spec.networkInterfaces"]);
}

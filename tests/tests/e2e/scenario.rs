//! The main job's objects and the result they must give, the same on a cluster and in a folder.

use kindling_tests::manifests::{
    self, boot_config, boot_profile, ignition_file, machine, machine_config, static_network,
};
use kindling_tests::{Ca, Pointer, Root, chronyd_parse, eventually, nmcli_read};
use serde_json::{Value, json};

const KEYFILE: &str = "/etc/NetworkManager/system-connections/eno1.nmconnection";
const SSH_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f admin";
const TIME_SERVERS: [&str; 2] = ["ntp1.example.com", "192.0.2.1"];

pub struct Host {
    pub name: &'static str,
    address: &'static str,
}

pub const HOSTS: [Host; 2] = [
    Host {
        name: "node-0",
        address: "192.0.2.10",
    },
    Host {
        name: "node-1",
        address: "192.0.2.11",
    },
];

/// A pool whose one file is `/etc/motd`. The pool comes last, since it is served as soon as it exists.
pub fn small_pool(pool: &str) -> [Value; 2] {
    [motd(pool, "hello\n"), manifests::pool(pool)]
}

pub fn motd(pool: &str, text: &str) -> Value {
    machine_config("00", pool, ignition_file("3.2.0", "/etc/motd", text))
}

/// Ignition takes only absolute paths.
pub fn broken_machine_config(pool: &str) -> Value {
    machine_config(
        "50-broken",
        pool,
        ignition_file("3.2.0", "etc/relative", "x"),
    )
}

pub fn objects(pool: &str) -> Vec<Value> {
    let mut objects = small_pool(pool).to_vec();
    objects.extend([
        machine_config("10", pool, ignition_file("3.0.0", "/etc/order", "first\n")),
        machine_config("20", pool, ignition_file("3.4.0", "/etc/order", "last\n")),
        machine_config("00", &format!("not-{pool}"), ignition_file("3.2.0", "/etc/other-pool", "")),
        boot_profile(
            "site",
            json!({"selector": {}, "time": {"servers": TIME_SERVERS}, "sshAuthorizedKeys": [SSH_KEY]}),
        ),
    ]);
    let [first, second] = &HOSTS;
    // The two ways to give a Machine its settings: a BootConfig made beforehand, and a profile for its labels.
    let mut own = first.settings();
    own["pool"] = pool.into();
    let mut by_label = second.settings();
    by_label["selector"] = json!({"matchLabels": {"host": second.name}});
    objects.extend([
        boot_config(first.name, own),
        boot_profile(second.name, by_label),
    ]);
    objects.extend(
        HOSTS
            .iter()
            .map(|host| manifests::labelled(machine(host.name, pool), "host", host.name)),
    );
    objects
}

impl Host {
    fn hostname(&self) -> String {
        format!("{}.example.com", self.name)
    }

    fn settings(&self) -> Value {
        json!({"hostname": self.hostname(), "network": static_network("eno1", self.address)})
    }

    pub fn assert_booted(&self, root: &Root) {
        assert_eq!(root.read("/etc/motd"), "hello\n");
        assert_eq!(root.read("/etc/order"), "last\n");
        assert!(!root.path("/etc/other-pool").exists());
        assert_eq!(root.read("/etc/hostname").trim_end(), self.hostname());
        assert_eq!(root.ssh_keys(), [SSH_KEY]);

        assert_eq!(root.mode(KEYFILE), 0o600);
        let connection = nmcli_read(&root.read(KEYFILE));
        assert_eq!(connection["connection.interface-name"], "eno1");
        assert_eq!(connection["ipv4.method"], "manual");
        assert_eq!(connection["ipv4.address1"], format!("{}/24", self.address));
        assert_eq!(connection.get("ipv4.address2"), None);

        let directives = chronyd_parse(&root.read("/etc/chrony.conf")).unwrap();
        let servers = directives
            .iter()
            .filter_map(|line| line.strip_prefix("server ")?.split(' ').next());
        assert_eq!(servers.collect::<Vec<_>>(), TIME_SERVERS);
    }
}

/// Waits for a pointer to be rewritten for `ca`, checks it against the `old` one, and returns it.
pub fn rewritten(old: &Pointer, ca: &Ca, current: impl Fn() -> Pointer) -> Pointer {
    let new = eventually("the pointer to get the new CA", || {
        Some(current()).filter(|it| it.trusts(&ca.pem.cert))
    });
    assert_eq!((&new.token, &new.url), (&old.token, &old.url));
    // The pointer may still trust the old CA too, so ask with the new one alone.
    new.request().trusting(&ca.pem.cert).until_status(200);
    new
}

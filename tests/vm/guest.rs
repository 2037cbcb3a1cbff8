//! Boots the guest in QEMU, and reads what `report.sh` says of it.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use kindling_tests::{Process, Run, manifests, program, scratch, write_file};
use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(600);

/// What this image needs to boot. None of it is about the network or Ignition.
pub const KERNEL_ARGUMENTS: &str = "console=ttyS0 root=LABEL=root rw \
    rd.shell=0 rd.emergency=poweroff panic=-1 quiet systemd.journald.forward_to_console=1 \
    systemd.default_timeout_start_sec=600";

/// Ignition retries a fetch for ever, and its first attempts may come before the address.
const SIGNS_OF_FAILURE: [&str; 4] = [
    "Kernel panic",
    "Ignition failed",
    "Failed to start",
    "attempt #25",
];

const REPORT_UNIT: &str = "[Unit]
After=NetworkManager.service chrony.service
[Service]
ExecStart=/bin/sh /etc/report.sh
StandardOutput=file:/dev/ttyS1
[Install]
WantedBy=multi-user.target
";

/// Notes the state of the clock at the moment when a kubelet would start.
const KUBELET_UNIT: &str = "[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=-/usr/bin/chronyc -n tracking
StandardOutput=file:/run/clock-at-kubelet-start
[Install]
WantedBy=multi-user.target
";

/// The Ignition config that makes a guest report.
pub fn reporting() -> Value {
    let mut config = manifests::ignition_file("3.2.0", "/etc/report.sh", include_str!("report.sh"));
    config["systemd"]["units"] = json!([
        {"name": "report.service", "enabled": true, "contents": REPORT_UNIT},
        {"name": "kubelet.service", "enabled": true, "contents": KUBELET_UNIT},
    ]);
    config
}

/// Returns the folder of the guest's kernel, initramfs and disk.
pub fn image() -> PathBuf {
    env::var_os("KINDLING_VM_IMAGE")
        .expect("KINDLING_VM_IMAGE: run scripts/test-vm")
        .into()
}

/// Returns a machine with these NICs and a disk that has no bootloader. Its firmware too writes to standard output.
pub fn qemu(network: &[String]) -> Command {
    let mut qemu = Command::new(program("qemu-system-x86_64"));
    qemu.current_dir(image());
    qemu.args(
        "-accel tcg -machine q35,graphics=off -smp 2 -m 1024 -nodefaults -display none -no-reboot"
            .split(' '),
    );
    qemu.args(["-device", "virtio-rng-pci", "-serial", "file:/dev/stdout"]);
    qemu.args([
        "-drive",
        "id=disk,file=disk.raw,format=raw,if=none,snapshot=on",
    ]);
    qemu.args(["-device", "virtio-blk-pci,drive=disk,bootindex=2"]);
    qemu.args(network);
    qemu
}

pub struct Guest {
    report: String,
    qemu: Process,
}

impl Guest {
    /// Boots a kernel that is given to QEMU, as a bootloader would.
    pub fn boot_kernel(
        pointer: &str,
        kargs: &str,
        network: &[String],
        servers: &mut [Process],
    ) -> Self {
        let files = scratch();
        let pointer = write_file(files.path().join("pointer.ign"), pointer);
        let first_boot = "ignition.firstboot ignition.platform.id=qemu";
        let mut qemu = qemu(network);
        qemu.args(["-kernel", "vmlinuz", "-initrd", "initrd.img"]);
        qemu.args([
            "-append",
            &format!("{KERNEL_ARGUMENTS} {first_boot} {kargs}"),
        ]);
        qemu.args([
            "-fw_cfg",
            &format!("name=opt/com.coreos/config,file={}", pointer.display()),
        ]);
        Self::boot(qemu, servers)
    }

    /// Boots for the first time, and waits for the report. It fails at once if one of the `servers` ends.
    pub fn boot(mut qemu: Command, servers: &mut [Process]) -> Self {
        let files = scratch();
        let report = write_file(files.path().join("report"), "");
        let qemu = qemu
            .args(["-serial", &format!("file:{}", report.display())])
            .start();

        let mut guest = Self {
            report: String::new(),
            qemu,
        };
        let start = Instant::now();
        while !guest.report.contains("end: of report") {
            thread::sleep(Duration::from_secs(1));
            let console = guest.console();
            let sign = console
                .lines()
                .find(|line| SIGNS_OF_FAILURE.iter().any(|sign| line.contains(sign)));
            assert_eq!(sign, None, "the boot failed");
            assert!(
                !console.contains("(userspace) =") || console.contains("Started report.service"),
                "the boot ended without the units that Ignition enabled"
            );
            assert!(guest.qemu.is_running(), "the VM stopped before it reported");
            assert!(
                servers.iter_mut().all(Process::is_running),
                "a server ended during the boot"
            );
            assert!(
                start.elapsed() < DEADLINE,
                "the VM did not report within {DEADLINE:?}"
            );
            guest.report = fs::read_to_string(&report).unwrap();
        }
        guest
    }

    pub fn console(&self) -> String {
        self.qemu.stdout()
    }

    pub fn lines(&self, topic: &str) -> Vec<&str> {
        self.report
            .lines()
            .filter_map(|line| line.strip_prefix(topic)?.strip_prefix(": "))
            .collect()
    }

    /// The items of a topic that is a JSON list.
    pub fn list(&self, topic: &str) -> Vec<Value> {
        serde_json::from_str(&self.lines(topic).concat()).expect("a JSON list")
    }

    /// The value on a `name : value` line, as chronyc writes them.
    pub fn field(&self, topic: &str, name: &str) -> Option<&str> {
        let mut fields = self
            .lines(topic)
            .into_iter()
            .filter_map(|line| line.split_once(':'));
        fields
            .find(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim())
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!(
                "---- the console\n{}\n---- the report\n{}",
                self.console(),
                self.report
            );
        }
    }
}

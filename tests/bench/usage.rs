//! What a process has used, from `/proc`.

use std::fs;
use std::time::Duration;

/// The process's CPU time, user and kernel.
pub fn cpu(pid: u32) -> Duration {
    user_and_kernel(pid, 11)
}

/// The CPU time of all the processes that the benchmark has run to their end.
pub fn cpu_of_children() -> Duration {
    user_and_kernel(std::process::id(), 13)
}

/// `first` is the position of the user time among the fields after the command's name.
fn user_and_kernel(pid: u32, first: usize) -> Duration {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("a running process");
    let fields = stat.rsplit_once(") ").expect("a command name").1.split(' ');
    let ticks: u64 = fields
        .skip(first)
        .take(2)
        .map(|field| field.parse::<u64>().expect("a count"))
        .sum();
    // Linux counts in hundredths of a second on every architecture.
    Duration::from_millis(ticks * 10)
}

/// The most that it has had resident since it started.
pub fn peak_mib(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("a running process");
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .expect("a peak");
    line.trim_end_matches("kB")
        .trim()
        .parse::<f64>()
        .expect("a size")
        / 1024.0
}

/// Starts [`peak_mib`] again from what is resident now, and returns that.
pub fn forget_peak(pid: u32) -> f64 {
    fs::write(format!("/proc/{pid}/clear_refs"), "5").expect("a running process");
    peak_mib(pid)
}

/// Waits until the processes have done all that was put off, so that it counts towards what caused it.
pub fn until_idle(pids: &[u32]) {
    let total = || pids.iter().copied().map(cpu).sum::<Duration>();
    let mut before = total();
    loop {
        std::thread::sleep(Duration::from_millis(if cfg!(debug_assertions) {
            200
        } else {
            1500
        }));
        let now = total();
        if now - std::mem::replace(&mut before, now) <= Duration::from_millis(10) {
            return;
        }
    }
}

pub fn hardware() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    format!(
        "{cores} cores of {}",
        model.map_or("an unknown CPU", |(_, name)| name)
    )
}

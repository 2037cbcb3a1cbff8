//! A daemon with `--metrics-listen`.

use std::process::Command;

use crate::{Endpoint, Process, Request, Run, eventually_eq};

pub struct Watched {
    pub process: Process,
    pub address: String,
}

impl Watched {
    pub fn start(command: &mut Command) -> Self {
        let address = Endpoint::reserve().address;
        Self {
            process: command.args(["--metrics-listen", &address]).start(),
            address,
        }
    }

    pub fn get(&self, path: &str) -> Request {
        Request::get(format!("http://{}{path}", self.address))
    }

    /// Returns the sum of the series that begin with `kindling_` and then `start`, if there are any.
    pub fn metric(&self, start: &str) -> Option<f64> {
        let (text, start) = (
            self.get("/metrics").try_send().ok()?.text(),
            format!("kindling_{start}"),
        );
        let values = text
            .lines()
            .filter_map(|line| line.strip_prefix(&start)?.rsplit(' ').next());
        values
            .map(|value| value.parse::<f64>().expect("a number"))
            .reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn wait_for_metric(&self, start: &str, value: u32) {
        eventually_eq(start, Some(f64::from(value)), || self.metric(start));
    }

    /// Returns the causes of failed handshakes that have been counted.
    pub fn failed_handshakes(&self) -> Vec<String> {
        let text = self.get("/metrics").send().text();
        let series = text
            .lines()
            .filter_map(|line| line.strip_prefix("kindling_tls_handshake_failures_total"));
        let mut causes: Vec<_> = series
            .filter(|line| !line.ends_with(" 0"))
            .map(|line| line.split('"').nth(1).unwrap().into())
            .collect();
        causes.sort();
        causes
    }
}

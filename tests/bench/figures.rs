//! Samples, and the table that the benchmark prints as it goes.

use std::fmt::Display;
use std::time::Duration;

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn add(&mut self, sample: Duration) {
        self.0
            .insert(self.0.partition_point(|other| *other < sample), sample);
    }

    /// By nearest rank.
    pub fn quantile(&self, share: f64) -> Duration {
        self.0[((self.0.len() as f64 * share).ceil() as usize).max(1) - 1]
    }

    pub fn median(&self) -> Duration {
        self.quantile(0.5)
    }
}

impl Display for Samples {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:.2?} ({:.2?} to {:.2?})",
            self.median(),
            self.quantile(0.0),
            self.quantile(1.0)
        )
    }
}

pub fn ratio(one: Duration, other: Duration) -> String {
    format!(
        "{:.2} times: {one:.2?} against {other:.2?}",
        one.div_duration_f64(other)
    )
}

pub struct Figures(());

impl Figures {
    pub fn begin() -> Self {
        println!("| Measure | Figure |\n|---|---|");
        Self(())
    }

    pub fn row(&self, measure: impl Display, figure: impl Display) {
        println!("| {measure} | {figure} |");
    }
}

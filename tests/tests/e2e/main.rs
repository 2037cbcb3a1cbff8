//! Every end-to-end test, in one executable: it links once, and its tests share one API server.

mod availability;
mod certificates;
mod check;
mod cluster;
mod commands;
mod drop_in;
mod explain;
mod harness;
mod input;
mod kubectl;
mod limits;
mod mco;
mod scenario;
mod serve;
mod soak;
mod specs;
mod status_codes;

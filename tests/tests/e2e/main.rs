//! Every end-to-end test, in one executable: it links once, and its tests share one API server.

mod certificates;
mod cluster;
mod commands;
mod drop_in;
mod explain;
mod harness;
mod kubectl;
mod scenario;
mod serve;
mod status_codes;

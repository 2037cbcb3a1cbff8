//! Every end-to-end test, in one executable: it links once, and its tests share one API server.

mod approval;
mod availability;
mod adoption;
mod availability;
mod certificates;
mod check;
mod cluster;
mod commands;
mod crashes;
mod drop_in;
mod explain;
mod harness;
mod input;
mod kubectl;
mod limits;
mod mco;
mod names;
mod restore;
mod rotation;
mod scenario;
mod serve;
mod soak;
mod specs;
mod status_codes;
mod tokens;
mod trail;

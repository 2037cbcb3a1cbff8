//! Table tests of the planners. Each row gives objects and a time, and checks what is planned.

mod address_claims;
mod ca_rotation;
mod fixture;
mod gitops;
mod join;
mod profiles;
mod providers;
mod reports;
mod secrets;
mod token_life;

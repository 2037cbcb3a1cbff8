//! A pool's layer: what its selector matches, or else the config that the Machine Config Operator rendered.

mod drift;
mod go_json;
mod joining;
mod layer;
mod machine_config;
mod managed;
mod merger;
mod selected;

pub(crate) use self::drift::check_drift;
pub(crate) use self::joining::unexpected_addresses;
pub(crate) use self::layer::PoolLayer;
pub(crate) use self::machine_config::{CONFIG_FIELD, parse_machine_config};
pub(crate) use self::managed::{KUBECONFIG, MACHINE_CONFIG_COPIES};
pub(crate) use self::selected::apply_outside_pool;

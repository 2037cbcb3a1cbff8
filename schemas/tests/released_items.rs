//! What a program that was written against the release can rely on, beside the names.

use kindling_schemas::kinds::{Kind, MachineConfig, Phase};
use serde_json::json;

#[test]
fn released_kinds_keep_their_numbers() {
    let released = [
        Kind::BootConfig,
        Kind::BootProfile,
        Kind::Secret,
        Kind::ConfigMap,
        Kind::WebhookConfig,
        Kind::Pool,
        Kind::MachineConfig,
        Kind::ControllerConfig,
        Kind::OsConfig,
        Kind::OsBuild,
        Kind::Machine,
        Kind::CapiMachine,
        Kind::CapiCluster,
        Kind::BareMetalHost,
        Kind::Hardware,
        Kind::NmStateConfig,
    ];
    for (number, kind) in released.into_iter().enumerate() {
        assert_eq!(kind as usize, number, "{kind:?}");
    }
}

#[test]
fn released_phases_keep_their_numbers() {
    let released = [
        Phase::Pending,
        Phase::Issued,
        Phase::Fetched,
        Phase::Joined,
        Phase::Expired,
    ];
    assert_eq!(released.map(|phase| phase as usize), [0, 1, 2, 3, 4]);
}

#[test]
fn another_crate_can_make_a_machine_config() {
    let config = MachineConfig {
        object: json!({"spec": {"fips": true}}),
        butane: None,
    };
    assert!(config.spec().fips);
}

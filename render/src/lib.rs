//! Turns layers of configuration into one Ignition config

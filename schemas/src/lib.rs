//! Ignition, the Kubernetes kinds and diagnostics, with no I/O

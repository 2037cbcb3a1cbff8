//! The server that answers pointers with Ignition configs

//! The controller that keeps pointers, tokens and the CA

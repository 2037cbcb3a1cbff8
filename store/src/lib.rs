//! Reads and writes Kindling's objects, in a cluster or a directory

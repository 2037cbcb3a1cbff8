//! Every end-to-end test, in one executable: it links once, and its tests share one API server.

mod harness;

//! Today's program against what the last release wrote and printed, which `tests/release` records.

mod credentials;
mod printed;
mod recording;
mod stored;

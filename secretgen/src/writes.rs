//! Makes and logs the writes of a plan.

use kindling_schemas::diagnostic::OneLine;
use kindling_schemas::{Op, Write};
use kindling_store::{Store, WriteError};
use tracing::{debug, info, warn};

/// Makes the writes in order, up to the first that fails.
pub(crate) async fn write_all(store: &Store, writes: &[Write]) -> Result<(), WriteError> {
    for write in writes {
        match (store.write(write).await, &write.op) {
            (Ok(()), Op::Create(_) | Op::Delete { .. }) => info!("{write}: done"),
            (Ok(()), _) => debug!("{write}: done"),
            // An Event is not worth holding anything up for.
            (Err(error), Op::Event { .. }) => warn!("cannot {write}: {error}"),
            (Err(WriteError::Conflict), _) => {
                debug!("{write}: it has changed");
                return Err(WriteError::Conflict);
            }
            (Err(error), _) => {
                let message = format!("cannot {write}: {error}");
                warn!("{}", OneLine(&message));
                return Err(if let WriteError::Failed(_) = error {
                    WriteError::Failed(message)
                } else {
                    error
                });
            }
        }
    }
    Ok(())
}

//! What the server's handlers share.

use kindling_store::Store;
use kindling_store::bootstrap::BootstrapFolder;

use crate::configs::Configs;
use crate::media::assets::Assets;
use crate::metrics::Metrics;
use crate::readiness::Readiness;
use crate::reports::Reports;

/// Where `/config/<pool>` comes from.
#[derive(Clone, Debug)]
pub enum AnonymousPools {
    /// It is not served.
    Off,
    /// It is rendered from the pools of the store.
    FromStore,
    /// It is read from the files of OpenShift's bootstrap node.
    Bootstrap(BootstrapFolder),
}

pub(crate) struct ServerState {
    pub(crate) store: Store,
    pub(crate) configs: Configs,
    pub(crate) reports: Reports,
    pub(crate) pools: AnonymousPools,
    pub(crate) readiness: Readiness,
    pub(crate) assets: Assets,
    pub(crate) metrics: Metrics,
}

//! Whether a machine is to send reports, and where to.

use url::Url;

use super::inputs::MachineInputs;
use crate::Token;
use crate::report::{self, ReportTarget};

impl MachineInputs {
    /// Returns whether its config has it report its boot. No report could be tied to one holder of a shared pointer.
    pub fn reports_boot(&self) -> bool {
        !self.config.body.is_shared() && self.resolved().report_boot().is_some()
    }

    /// Returns whether its config or its installer sends a report.
    pub fn sends_reports(&self) -> bool {
        self.reports_boot() || self.installs()
    }

    /// Returns where the holder of this boot token sends its reports, once the controller has said so in the status.
    pub fn report_target(&self, token: &Token) -> Option<ReportTarget> {
        let config = &self.config.body;
        let reporting = config.reporting()?;
        Some(ReportTarget {
            url: Url::parse(reporting.url.as_ref()?).ok()?.into(),
            ca_bundle: reporting.ca_bundle.clone()?,
            credential: report::credential(token, config.token.as_ref()?.round),
        })
    }
}

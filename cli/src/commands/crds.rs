//! `kindling crds`

use itertools::Itertools;
use kindling_schemas::{crd, manifest};

use super::Outcome;
use crate::output;

pub(crate) fn run() -> Outcome {
    output::data(crd::all().iter().map(manifest::to_yaml).join("---\n"))
}

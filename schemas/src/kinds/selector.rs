//! Kubernetes label selectors.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::json_schema::{Rule, require_each};
use crate::{Diagnostic, Pairs, Reason};

const VALUES_SUIT_OPERATOR: Rule = Rule {
    cel: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    hint: "give values with In and NotIn, and none with Exists and DoesNotExist",
};

/// Selects objects by their labels.
#[derive(Clone, Debug, Default, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must all be present, with these values.
    match_labels: Option<BTreeMap<String, String>>,
    /// Requirements that must all hold.
    #[schemars(length(max = 1024), transform = require_each(VALUES_SUIT_OPERATOR))]
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Clone, Debug, Hash, Deserialize, JsonSchema)]
struct Requirement {
    /// The label.
    key: String,
    /// How the label relates to the values.
    operator: Operator,
    /// The values, for In and NotIn.
    values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Hash, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub(crate) fn matches(&self, labels: &Pairs) -> bool {
        self.match_labels
            .iter()
            .flatten()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self
                .requirements()
                .all(|requirement| requirement.holds(labels))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first_label().is_none() && self.requirements().next().is_none()
    }

    /// Returns one label that every match has, by which selectors can be indexed.
    pub(crate) fn first_label(&self) -> Option<(&str, &str)> {
        let (key, value) = self.match_labels.as_ref()?.first_key_value()?;
        Some((key, value))
    }

    /// Reports each requirement whose values do not suit its operator.
    pub(crate) fn check(&self, path: &str, problems: &mut Vec<Diagnostic>) {
        for (index, requirement) in self.requirements().enumerate() {
            let has_values = requirement
                .values
                .as_ref()
                .is_some_and(|values| !values.is_empty());
            let (message, hint) = match (requirement.operator, has_values) {
                (Operator::In | Operator::NotIn, false) => ("is empty", "list at least one value"),
                (Operator::Exists | Operator::DoesNotExist, true) => (
                    "has no meaning with this operator",
                    "remove it, or use In or NotIn",
                ),
                _ => continue,
            };
            let field = format!("{path}.matchExpressions[{index}].values");
            problems.push(Diagnostic::error(
                Reason::InvalidSelector,
                field,
                message,
                hint,
            ));
        }
    }

    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.match_expressions.iter().flatten()
    }
}

impl Requirement {
    fn holds(&self, labels: &Pairs) -> bool {
        let value = labels.get(&self.key);
        let listed = || {
            self.values
                .iter()
                .flatten()
                .any(|listed| Some(listed.as_str()) == value)
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

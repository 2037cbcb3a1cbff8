//! Kubernetes label selectors.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::ascii::is_alphanumeric_or;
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
    /// Returns whether an object with these labels is selected.
    pub fn matches(&self, labels: &Pairs) -> bool {
        self.match_labels
            .iter()
            .flatten()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self
                .requirements()
                .all(|requirement| requirement.holds(labels))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.match_labels.iter().all(BTreeMap::is_empty) && self.requirements().next().is_none()
    }

    /// Returns each label that every match has, with the values that it may have. Selectors are indexed by these.
    pub(crate) fn required_labels(&self) -> impl Iterator<Item = (&String, &[String])> {
        let labels = self.match_labels.iter().flatten();
        let sets = self
            .requirements()
            .filter(|it| matches!(it.operator, Operator::In));
        labels
            .map(|(key, value)| (key, std::slice::from_ref(value)))
            .chain(sets.map(|it| (&it.key, it.values.as_deref().unwrap_or_default())))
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

/// Reads the form that `kubectl -l` takes. It refuses empty text, which is mostly an unset variable of a script.
impl FromStr for Selector {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut is_in_set = false;
        let terms = text.split(|c: char| {
            is_in_set = c == '(' || is_in_set && c != ')';
            c == ',' && !is_in_set
        });
        let requirements: Option<Vec<_>> = terms.map(Requirement::parse).collect();
        let hint = "write KEY=VALUE, KEY!=VALUE, KEY, !KEY, KEY in (A,B) or KEY notin (A,B), joined by commas";
        Ok(Self {
            match_labels: None,
            match_expressions: Some(requirements.ok_or(hint)?),
        })
    }
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let term = term.trim();
        let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = match head.trim().rsplit_once(' ')? {
                (key, "in") => (key, Operator::In),
                (key, "notin") => (key, Operator::NotIn),
                _ => return None,
            };
            (key, operator, set.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Operator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, Vec::new())
        } else {
            (term, Operator::Exists, Vec::new())
        };
        let is_word = |word: &str| is_alphanumeric_or(word, "-_.");
        let key = key.trim();
        let values = Vec::from_iter(values.into_iter().map(|value| value.trim().to_owned()));
        let is_key = key
            .splitn(2, '/')
            .all(|part| !part.is_empty() && is_word(part));
        (is_key && values.iter().all(|value| is_word(value))).then(|| Self {
            key: key.into(),
            operator,
            values: Some(values),
        })
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_selectors_of_kubectl() {
        let labels = Pairs::from_iter([("rack", "r1"), ("example.com/role", "db"), ("spare", "")]);
        for (text, expected) in [
            ("rack=r1", Some(true)),
            ("rack == r1, example.com/role=db", Some(true)),
            ("rack=r1,example.com/role=web", Some(false)),
            ("rack!=r1", Some(false)),
            ("zone!=a", Some(true)),
            ("spare=", Some(true)),
            ("spare,!zone", Some(true)),
            ("!rack", Some(false)),
            ("rack in (r2, r1),zone notin (a,b)", Some(true)),
            ("rack notin(r1)", Some(false)),
            ("", None),
            ("rack=r1,", None),
            ("=r1", None),
            ("rack=r1 zone=a", None),
            ("rack in (r1", None),
            ("rack is (r1)", None),
            ("rack>1", None),
        ] {
            let selected = text.parse().map(|it: Selector| it.matches(&labels));
            assert_eq!(selected.ok(), expected, "{text}");
        }
    }
}

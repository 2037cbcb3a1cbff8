//! Lets a template through the checks that the CRDs make of a setting's strings.
//!
//! A check of one field cannot see `templated`. So it passes any text with a brace, and a rule of the whole spec
//! repeats it for such text unless the object is templated. The test for a brace is the cheapest there is, which
//! matters because the API server limits the estimated cost of each rule.

use serde_json::{Value, json};

use crate::json_schema;
use crate::kinds::Settings;
use crate::kinds::templates::may_hold_templates;

const RULES: &str = "x-kubernetes-validations";
const BRACE: &str = "[{]";

/// Changes each spec within an object's schema.
pub(super) fn accept(schema: &mut Value) {
    let is_spec = schema["properties"].get("templated").is_some();
    let settings = json_schema::of::<Settings>();
    let mut repeated = Vec::new();
    for (name, field) in properties(schema) {
        if !is_spec {
            accept(field);
        } else if settings["properties"].get(name).is_some() && may_hold_templates(name) {
            relax(field, &Place::spec().field(name), &mut repeated);
        }
    }
    if !repeated.is_empty() {
        let own = schema[RULES].as_array().into_iter().flatten().cloned();
        schema[RULES] = own.chain(repeated).collect();
    }
}

fn properties(schema: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    schema
        .get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
}

/// How a rule of the spec reaches a value.
#[derive(Clone)]
struct Place {
    /// The CEL that comes before the test of the value, and that which comes after.
    before: String,
    after: String,
    /// The CEL for the value.
    value: String,
    /// The field that the API server names. It has no way to name an item, so this ends at the first list.
    path: String,
}

impl Place {
    fn spec() -> Self {
        Self {
            before: "has(self.templated) && self.templated || ".into(),
            after: String::new(),
            value: "self".into(),
            path: String::new(),
        }
    }

    fn is_in_list(&self) -> bool {
        !self.after.is_empty()
    }

    fn field(&self, name: &str) -> Self {
        let mut place = self.clone();
        place.value += &format!(".{name}");
        place.before += &format!("!has({}) || ", place.value);
        if !self.is_in_list() {
            place.path += &format!(".{name}");
        }
        place
    }

    fn item(&self) -> Self {
        let mut place = self.clone();
        place.value = format!("item{}", self.after.len());
        place.before += &format!("{}.all({}, ", self.value, place.value);
        place.after += ")";
        place
    }

    /// Returns the rule of the spec that holds text with a brace to `test`, in which the text is `self`.
    fn rule(&self, test: &str, hint: &str) -> Value {
        let test = format!("!self.contains('{{') || {test}").replace("self", &self.value);
        json!({
            "rule": format!("{}{test}{}", self.before, self.after),
            "message": format!("{hint}; a template needs templated: true"),
            "fieldPath": self.path,
        })
    }
}

/// Relaxes the checks of each string within a field, and adds the rules of the spec that make up for that.
fn relax(schema: &mut Value, place: &Place, repeated: &mut Vec<Value>) {
    for (name, field) in properties(schema) {
        relax(field, &place.field(name), repeated);
    }
    if let Some(item) = schema.get_mut("items") {
        relax(item, &place.item(), repeated);
    }
    let is_string = schema["type"] == "string";
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    let rules = keywords.get_mut(RULES).and_then(Value::as_array_mut);
    for rule in rules.into_iter().flatten().filter(|_| is_string) {
        let [test, hint] = ["rule", "message"].map(|key| rule[key].as_str().unwrap_or_default());
        repeated.push(place.rule(test, hint));
        rule["rule"] = format!("self.contains('{{') || {test}").into();
    }
    if let Some(Value::String(pattern)) = keywords.get_mut("pattern") {
        // The API server could not bound the cost for a list, whose strings need no length for a pattern.
        if is_string && !place.is_in_list() {
            let hint = format!("write text that matches {pattern}");
            repeated.push(place.rule(&format!("self.matches(r'{pattern}')"), &hint));
        }
        *pattern = format!("{pattern}|{BRACE}");
    }
    if let Some(choices) = keywords.shift_remove("enum") {
        if !place.is_in_list() {
            repeated.push(place.rule("false", "use one of the supported values"));
        }
        keywords.insert(
            "anyOf".into(),
            json!([{"enum": choices}, {"pattern": BRACE}]),
        );
    }
}

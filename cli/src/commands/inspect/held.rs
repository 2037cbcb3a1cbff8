//! The kinds and namespaces that a server reports as held, since it cannot watch them.

use kindling_schemas::world::MachineInputs;

/// One line of the answer to `/readyz`: `held: <resource>[ in namespace <namespace>]: <cause>`.
pub(super) struct Held(pub(super) String);

impl Held {
    /// Reads every such line of a body.
    pub(super) fn parse_all(body: &str) -> Vec<Self> {
        let lines = body.lines().filter_map(|line| line.strip_prefix("held: "));
        lines.map(|line| Self(line.into())).collect()
    }

    /// Returns whether this machine's config may need an object of the held kind and namespace.
    pub(super) fn concerns(&self, inputs: &MachineInputs) -> bool {
        let (scope, _cause) = self.0.split_once(": ").unwrap_or_default();
        let (resource, held_in) = scope.split_once(" in namespace ").unwrap_or((scope, ""));
        let (plural, _group) = resource.split_once('.').unwrap_or((resource, ""));
        inputs.dependencies().iter().any(|(kind, namespace)| {
            kind.plural() == plural && (held_in.is_empty() || held_in == &**namespace)
        })
    }
}

#[cfg(test)]
mod tests {
    use kindling_schemas::World;
    use kindling_schemas::kinds::Object;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_held_line_concerns_only_the_machines_that_depend_on_it() {
        let config = Object::decode(&json!({"metadata": {"namespace": "lab", "name": "a"}}));
        let inputs = World::new(crate::live::every_pool()).inputs(config.into());
        let body = "ok\n\
                    held: bootprofiles.kindling.dev in namespace lab: denied\n\
                    held: bootprofiles.kindling.dev: failing\n\
                    held: bootprofiles.kindling.dev in namespace lab-2: denied\n\
                    held: baremetalhosts.metal3.io in namespace lab: failing\n\
                    held: 3 more";
        let concerns = Vec::from_iter(Held::parse_all(body).iter().map(|it| it.concerns(&inputs)));
        assert_eq!(concerns, [true, true, false, false, false]);
    }
}

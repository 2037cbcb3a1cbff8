//! What the webhook answers: a new Machine with the label is made to ask for a Secret of its own.
//!
//! The answer follows from the request alone, so a dry run is safe and every replica gives the same.

use std::collections::BTreeSet;

use kindling_schemas::kinds::{Data, Kind, Machine, Object};
use kindling_schemas::names;
use kube::core::admission::{AdmissionResponse, Operation};
use kube::core::response::Status;
use serde::Deserialize;
use serde_json::{Value, json};

use super::machine_api::faults::{FAILS_WITHOUT_SECRET, OVERRIDDEN};
use super::machine_api::{in_control_plane_set, reference_to, wants_own_secret};

/// A ControlPlaneMachineSet tries its template under this name and with no owner, and then replaces every
/// Machine that differs from the result.
const TEMPLATE_TRIAL: &str = "tmp-machine-dry-run";

/// A request to the webhook that cannot be answered.
#[derive(Debug, thiserror::Error)]
#[error("the body is not an AdmissionReview with a request.uid")]
pub struct NotAReview;

#[derive(Deserialize)]
struct Review {
    request: Request,
}

/// The fields of an AdmissionRequest that the answer depends on. The Machine is decoded as in a watch.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    operation: Option<Operation>,
    namespace: Option<String>,
    dry_run: Option<bool>,
    #[serde(default)]
    object: Value,
}

#[derive(Debug, PartialEq)]
enum Decision {
    Leave,
    /// The label has no effect, for this reason.
    Warn(&'static str),
    Refuse(&'static str),
    /// This field of the providerSpec gets this value.
    Set(&'static str, Value),
}

/// Returns the AdmissionReview that answers one. `namespaces` are those that the controller watches, where an
/// empty name stands for all.
pub fn review(body: &[u8], namespaces: &BTreeSet<String>) -> Result<Value, NotAReview> {
    // The parser's own errors can quote the Machine.
    let Review { request } = serde_json::from_slice(body).map_err(|_| NotAReview)?;
    // kube's only other constructor needs every field of a request.
    let mut response = AdmissionResponse::invalid("");
    response.allowed = true;
    response.result = Status::default();
    let label = names::PER_MACHINE;
    match decide(&request, namespaces) {
        Decision::Leave => {}
        Decision::Warn(why) => {
            response.warnings = Some(vec![format!("{label} has no effect: {why}")])
        }
        Decision::Refuse(why) => {
            response = response.deny(format!("this Machine has the label {label}, but {why}"));
            response.result.code = 400;
        }
        Decision::Set(field, value) => {
            let patch = json!([{"op": "add", "path": format!("/spec/providerSpec/value/{field}"), "value": value}]);
            let patch = serde_json::from_value(patch).map_err(|_| NotAReview)?;
            response = response.with_patch(patch).map_err(|_| NotAReview)?;
        }
    }
    response.uid = request.uid;
    // kube writes the patch as a list of numbers, while the API specifies base64.
    let patch = response.patch.take();
    let mut review = json!(response.into_review());
    if let Some(patch) = patch {
        review["response"]["patch"] = Data::encode(patch);
    }
    Ok(review)
}

fn decide(request: &Request, namespaces: &BTreeSet<String>) -> Decision {
    let object = &request.object;
    let is_machine = object["apiVersion"] == Kind::Machine.api_version()
        && object["kind"] == Kind::Machine.name();
    if request.operation != Some(Operation::Create) || !is_machine {
        return Decision::Leave;
    }
    let mut machine = Object::<Machine>::decode(object);
    machine.meta.key.namespace = request.namespace.as_deref().unwrap_or_default().into();
    let generated = object["metadata"]["generateName"]
        .as_str()
        .unwrap_or_default();
    let trial = request.dry_run == Some(true) && generated.starts_with(TEMPLATE_TRIAL);
    let body = &machine.body;
    if !machine.meta.is_labelled(names::PER_MACHINE) {
        Decision::Leave
    } else if !namespaces.contains(&*machine.meta.key.namespace) && !namespaces.contains("") {
        Decision::Warn("Kindling does not watch this namespace")
    } else if trial || in_control_plane_set(&machine) {
        Decision::Warn("a ControlPlaneMachineSet's Machines use the pool's Secret")
    } else if body.user_data_overridden && !body.launched {
        Decision::Refuse(OVERRIDDEN)
    } else if wants_own_secret(&machine) {
        // This may be a Machine from a backup, which must keep its token.
        Decision::Leave
    } else if body.launched {
        Decision::Warn("this Machine already has an instance")
    } else if body.provider.is_some_and(|it| it.fails_without_secret) {
        Decision::Refuse(FAILS_WITHOUT_SECRET)
    } else if body.provider.is_none() && body.user_data.is_none() {
        Decision::Refuse(
            "its provider is unknown; name any Secret in spec.providerSpec.value.userDataSecret",
        )
    } else {
        Decision::Set(
            body.reference_field(),
            reference_to(&machine, names::PLACEHOLDER_SECRET),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decided(change: Value) -> Decision {
        let provider =
            json!({"kind": "GCPMachineProviderSpec", "userDataSecret": {"name": "shared"}});
        let mut request = json!({"uid": "u", "operation": "CREATE", "namespace": "lab", "object": {
            "apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
            "metadata": {"name": "a", "labels": {names::PER_MACHINE: "true"}},
            "spec": {"providerSpec": {"value": provider}},
        }});
        json_patch::merge(&mut request, &change);
        decide(
            &serde_json::from_value(request).unwrap(),
            &["lab".into()].into(),
        )
    }

    fn with_provider(value: Value) -> Decision {
        decided(json!({"object": {"spec": {"providerSpec": {"value": value}}}}))
    }

    #[test]
    fn only_a_new_labelled_machine_without_a_secret_of_its_own_is_changed() {
        let placeholder = json!({"name": names::PLACEHOLDER_SECRET});
        assert_eq!(
            decided(json!({})),
            Decision::Set("userDataSecret", placeholder.clone())
        );
        assert_eq!(
            with_provider(json!({"kind": "IBMCloudMachineProviderSpec"})),
            Decision::Refuse(FAILS_WITHOUT_SECRET)
        );
        assert_eq!(decided(json!({"operation": "UPDATE"})), Decision::Leave);
        assert_eq!(
            decided(json!({"object": {"metadata": {"labels": null}}})),
            Decision::Leave
        );
        assert_eq!(
            decided(json!({"object": {"apiVersion": "cluster.x-k8s.io/v1beta1"}})),
            Decision::Leave
        );
        assert_eq!(
            with_provider(json!({"userDataSecret": {"name": "a-user-data"}})),
            Decision::Leave
        );
        assert_eq!(
            with_provider(json!({"userDataSecret": placeholder})),
            Decision::Leave
        );
        assert!(matches!(
            decided(json!({"object": {"spec": {"providerID": "gce://a"}}})),
            Decision::Warn(_)
        ));
    }

    #[test]
    fn bare_metal_is_known_without_its_kind() {
        let provider = json!({"kind": null, "userDataSecret": null, "userData": {"name": "shared", "namespace": "far"}});
        let wanted = json!({"name": names::PLACEHOLDER_SECRET, "namespace": "lab"});
        assert_eq!(with_provider(provider), Decision::Set("userData", wanted));
    }

    #[test]
    fn a_machine_that_would_not_read_its_secret_is_refused() {
        for provider in [
            json!({"gcpMetadata": [{"key": "user-data"}]}),
            json!("text"),
            json!(null),
        ] {
            assert!(matches!(with_provider(provider), Decision::Refuse(_)));
        }
    }
}

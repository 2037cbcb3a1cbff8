//! The Machine API's providers, whose documented steps are replayed.

use kindling_tests::kind::{BOOT_CONFIG, CONFIG_MAP, Kind, MACHINE, SECRET};
use kindling_tests::manifests::{boot_config, labelled, machine, object, tls_secret};
use kindling_tests::{Ca, Pointer, Response, Run, Site, docs, eventually, eventually_eq, kindling};
use serde_json::{Value, json};

use crate::certificate_faults::with_clock;
use crate::cluster::add_pool;

pub const PLACEHOLDER: &str = "kindling-per-machine";
const USUAL: &str = "userDataSecret";
const AWS: &str = "AWSMachineProviderConfig";
const HOST: Kind = Kind("metal3.io/v1alpha1", "BareMetalHost");

/// The providerSpec's kind, its field, and whether a reference has a namespace and the provider heeds it.
const PROVIDERS: [(&str, &str, Option<bool>); 8] = [
    (AWS, USUAL, None),
    ("AzureMachineProviderSpec", USUAL, Some(false)),
    ("GCPMachineProviderSpec", USUAL, None),
    ("VSphereMachineProviderSpec", USUAL, None),
    ("NutanixMachineProviderConfig", USUAL, None),
    ("PowerVSMachineProviderConfig", USUAL, None),
    ("OpenstackProviderSpec", USUAL, Some(true)),
    ("BareMetalMachineProviderSpec", "userData", Some(true)),
];

pub fn machine_on(name: &str, pool: &str, provider: Value) -> Value {
    let mut machine = machine(name, pool);
    machine["spec"]["providerSpec"]["value"] = provider;
    machine
}

pub fn on_aws(name: &str, pool: &str, secret: &str) -> Value {
    machine_on(name, pool, json!({"kind": AWS, USUAL: {"name": secret}}))
}

pub fn provider_spec(machine: &Value) -> &Value {
    &machine["spec"]["providerSpec"]["value"]
}

/// The set's kind is not installed, so no garbage collector can find the owner missing.
pub fn in_control_plane_set(mut machine: Value) -> Value {
    machine["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "machine.openshift.io/v1", "kind": "ControlPlaneMachineSet",
        "name": "cluster", "uid": "of-the-set", "controller": true,
    }]);
    machine
}

pub fn create(site: &Site, namespace: &str, machine: &Value, query: &str) -> Response {
    let request = site
        .api()
        .request(&(site.api().path(MACHINE, namespace) + query))
        .method("POST");
    request.body("application/json", machine.to_string()).send()
}

/// Applies the manual's manifests, and returns the Machine that one of its sets would ask for.
pub fn machine_of_set(site: &Site, set: &str, pool: &str) -> Value {
    let objects = docs::manifests("docs/how-to/providers/machine-api.md");
    let stored: Vec<_> = objects.iter().map(|object| site.apply(object)).collect();
    let found = stored
        .iter()
        .find(|it| it["kind"] == "MachineSet" && it["metadata"]["name"] == set);
    let mut machine = object(MACHINE, "", found.unwrap()["spec"]["template"].clone());
    machine["metadata"]["generateName"] = format!("{set}-").into();
    labelled(machine, "kindling.dev/pool", pool)
}

#[test]
fn every_provider_finds_the_machines_own_secret_by_its_own_rules() {
    let site = Site::shared();
    let (pool, elsewhere) = (
        add_pool(&site, "worker"),
        site.create_namespace("elsewhere"),
    );
    let name_of = |kind: &str| kind[..5].to_lowercase();
    let follow = |reference: &Value, heeds: Option<bool>| {
        let namespace = reference["namespace"]
            .as_str()
            .filter(|_| heeds == Some(true));
        site.api().get(
            SECRET,
            namespace.unwrap_or(&site.namespace),
            reference["name"].as_str()?,
        )
    };
    // The machine controller is quicker than Kindling: it sets its finalizer and phase, and finds no Secret.
    for (kind, field, heeds) in PROVIDERS {
        let (name, mut reference) = (name_of(kind), json!({"name": PLACEHOLDER}));
        if heeds.is_some() {
            reference["namespace"] = json!(elsewhere);
        }
        site.apply(&machine_on(
            &name,
            &pool,
            json!({"kind": kind, field: reference, "other": "kept"}),
        ));
        site.patch(
            MACHINE,
            &name,
            &json!({"metadata": {"finalizers": ["machine.machine.openshift.io"]}}),
        );
        site.api().patch_status(
            MACHINE,
            &site.namespace,
            &name,
            &json!({"phase": "Provisioning"}),
        );
        assert_eq!(follow(&reference, heeds), None);
    }
    let consumer = json!({"apiVersion": MACHINE.0, "kind": MACHINE.1, "namespace": site.namespace, "name": "barem"});
    let claimed =
        json!({"online": true, "consumerRef": consumer, "userData": {"name": PLACEHOLDER}});
    site.apply(&object(HOST, "rack-1", json!({"spec": claimed})));

    let _daemons = site.start();
    for (kind, field, heeds) in PROVIDERS {
        let name = name_of(kind);
        let (spec, mut secret) = eventually(&format!("the Secret of {name}"), || {
            let spec = provider_spec(&site.get(MACHINE, &name)?).clone();
            follow(&spec[field], heeds).map(|secret| (spec, secret))
        });
        let mut reference = json!({"name": format!("{name}-user-data")});
        if heeds.is_some() {
            reference["namespace"] = json!(site.namespace);
        }
        assert_eq!(
            spec,
            json!({"kind": kind, field: reference, "other": "kept"})
        );
        let config = site.patch(BOOT_CONFIG, &name, &json!({"spec": {"hostname": name}}));
        let host_for = config["metadata"]["annotations"]["kindling.dev/host-for"].as_str();
        assert_eq!(host_for, (field == "userData").then_some("Machine/barem"));
        if host_for.is_some() {
            let host = site.patch(HOST, "rack-1", &json!({"spec": {"userData": reference}}));
            secret = follow(&host["spec"]["userData"], heeds).unwrap();
        }
        assert!(
            secret["data"]["disableTemplating"].is_string()
                && secret["data"]["userData"].is_string()
        );
        site.mark_launched(&name);
        let pointer = Pointer::from_secret(&secret);
        eventually("the edit", || {
            pointer
                .request()
                .expecting(200)
                .ok()
                .filter(|it| it.text().contains("/etc/hostname"))
        });
        let root = pointer.boot();
        assert_eq!(
            [root.read("/etc/hostname"), root.read("/etc/motd")],
            [format!("{name}\n"), "hello\n".into()]
        );
    }
}

#[test]
fn the_manuals_set_gives_a_machine_with_a_generated_name_its_profile() {
    let site = Site::shared();
    let machine = machine_of_set(&site, "edge", &add_pool(&site, "worker"));
    let _daemons = site.start();
    let created = create(&site, &site.namespace, &machine, "").json();
    let root = site
        .provider_pointer(created["metadata"]["name"].as_str().unwrap())
        .boot();
    assert!(
        root.read("/etc/chrony.conf")
            .contains("ntp.edge.example.com")
    );
}

#[test]
fn a_machine_waits_while_its_cloud_would_refuse_the_user_data() {
    let site = Site::shared();
    let (pool, ca) = (add_pool(&site, "worker"), Ca::generate());
    let publish = |bundle: &str| {
        site.apply(&object(
            CONFIG_MAP,
            "outside",
            json!({"data": {"ca.crt": bundle}}),
        ))
    };
    publish(&(0..40).fold(ca.pem.cert.clone(), |bundle, _| {
        bundle + &Ca::generate().pem.cert
    }));
    let serving = tls_secret("kindling-serving", &ca.issue(&["127.0.0.1"]));
    site.api().apply(&site.system_namespace, &serving);
    site.apply(&boot_config("late", json!({"pool": pool})));
    site.apply(&on_aws("aws", &pool, PLACEHOLDER));
    site.apply(&on_aws("named", &pool, "named-user-data"));
    site.apply(&machine("vsphere", &pool));
    let source = format!("--ca-from=configmap/{}/outside/ca.crt", site.namespace);
    let _daemons = [site.secretgen().arg(source).start(), site.mcs().start()];

    let large = site.provider_pointer("vsphere");
    assert!(large.text.len() > 16_384);
    assert_eq!(large.boot().read("/etc/motd"), "hello\n");
    // This one's Secret is older than its Machine.
    site.wait_for_condition("late", "Ready", "True");
    site.apply(&on_aws("late", &pool, PLACEHOLDER));
    for name in ["aws", "named", "late"] {
        eventually_eq("the reason", "UserDataTooLarge", || {
            site.wait_for_condition(name, "Ready", "False")["reason"].take()
        });
        let message = site.wait_for_condition(name, "Ready", "False")["message"].to_string();
        assert!(
            message.contains("AWS takes at most 16384") && message.contains("CA bundle"),
            "{message}"
        );
    }
    site.let_controller_catch_up();
    for name in ["aws", "late"] {
        assert_eq!(
            provider_spec(&site.get(MACHINE, name).unwrap())[USUAL]["name"],
            PLACEHOLDER
        );
    }
    assert_eq!(site.get(SECRET, "named-user-data"), None);

    publish(&ca.pem.cert);
    for name in ["aws", "named", "late"] {
        let pointer = site.provider_pointer(name);
        assert!(pointer.text.len() <= 16_384);
        assert_eq!(pointer.boot().read("/etc/motd"), "hello\n");
    }
}

#[test]
fn machines_that_cannot_have_their_own_secret_are_left_alone_and_told_why() {
    let site = Site::shared();
    let pool = add_pool(&site, "master");
    let far = json!({"name": "far-user-data", "namespace": site.system_namespace});
    let machines = [
        in_control_plane_set(on_aws("shared", &pool, &format!("{pool}-user-data"))),
        in_control_plane_set(on_aws("asks", &pool, PLACEHOLDER)),
        machine_on(
            "stray",
            &pool,
            json!({"kind": "BareMetalMachineProviderSpec", USUAL: {"name": PLACEHOLDER}}),
        ),
        machine_on(
            "far",
            &pool,
            json!({"kind": "OpenstackProviderSpec", USUAL: far}),
        ),
    ];
    let stored = machines.map(|machine| site.apply(&machine));
    let gcp = json!({"kind": "GCPMachineProviderSpec", USUAL: {"name": PLACEHOLDER}, "gcpMetadata": [{"key": "user-data"}]});
    site.apply(&machine_on("gcp", &pool, gcp));
    let _daemons = site.start();

    for (name, reason) in [
        ("asks", "ControlPlaneMachineSet"),
        ("stray", "WrongField"),
        ("gcp", "UserDataOverridden"),
    ] {
        assert_eq!(
            site.wait_for_event_on(MACHINE, name, reason)["type"],
            "Warning"
        );
    }
    assert_eq!(
        site.provider_pointer("shared").boot().read("/etc/motd"),
        "hello\n"
    );
    site.let_controller_catch_up();
    for machine in stored {
        let name = machine["metadata"]["name"].as_str().unwrap();
        assert_eq!(
            (
                site.get(MACHINE, name).as_ref(),
                site.get(BOOT_CONFIG, name)
            ),
            (Some(&machine), None)
        );
    }
}

#[test]
fn a_refused_patch_of_the_machine_shows_until_it_is_allowed() {
    let site = Site::shared();
    let (pool, name) = (add_pool(&site, "worker"), site.unique("frozen"));
    let group = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": ["machine.openshift.io"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["machines"]});
    let here = json!({"matchLabels": {"kubernetes.io/metadata.name": site.namespace}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [{"expression": "'valid' in object.metadata.labels", "message": "numCPUs is too low"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", policy),
        ("ValidatingAdmissionPolicyBinding", binding),
    ] {
        site.apply(&object(Kind(group, kind), &name, json!({"spec": spec})));
    }
    let (machine, mut attempt) = (machine("node", &pool), 0);
    site.apply(&machine);
    eventually("the policy to take effect", || {
        attempt += 1;
        let changed = labelled(machine.clone(), "attempt", &attempt.to_string());
        site.api().try_apply(&site.namespace, &changed).err()
    });

    let _daemons = site.start();
    let event = site.wait_for_event_on(MACHINE, "node", "PatchRefused");
    assert!(event.to_string().contains("numCPUs is too low"), "{event}");
    assert_eq!(
        site.wait_for_condition("node", "Ready", "False")["reason"],
        "PatchRefused"
    );

    site.patch(
        MACHINE,
        "node",
        &json!({"metadata": {"labels": {"valid": "yes"}}}),
    );
    site.provider_pointer("node");
    site.wait_for_condition("node", "Ready", "True");

    // The API server says when a Machine was created, so it is the command that lives two hours later.
    for verb in ["approve", "rearm"] {
        for (offset, is_late) in [("+0", false), ("+2h", true)] {
            let mut command = with_clock(kindling(), offset);
            command.args([verb, "-n", &site.namespace, "node", "--kubeconfig"]);
            let outcome = command.arg(&site.cluster.kubeconfig).run();
            assert_eq!(
                outcome.stderr.contains("oc adm certificate approve"),
                is_late,
                "{outcome:?}"
            );
            outcome.success();
        }
    }
}

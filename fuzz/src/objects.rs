//! From manifests to what a machine is served.

use kindling_render::{Renderer, early};
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::{BootConfig, Kind};
use kindling_schemas::manifest::{self, Locator};
use kindling_schemas::world::{Change, MachineInputs, PoolAccess};
use kindling_schemas::{Key, World};
use serde_json::{Value, json};

use crate::ignition::assert_valid;

/// The input is the bytes of a file.
pub(crate) fn manifest(input: &[u8]) -> bool {
    let (contents, locator) = (manifest::read(input), Locator::new(input));
    for found in &contents.manifests {
        assert!(locator.find(&found.place, "metadata.name").is_some());
        for problem in found.kind.decode(&found.value).problems() {
            locator.find(&found.place, &problem.field);
        }
    }
    let Ok(documents) = manifest::documents(input) else {
        return false;
    };
    for document in documents {
        let yaml = manifest::to_yaml(&document);
        assert_eq!(
            manifest::documents(yaml.as_bytes()),
            Ok(vec![document]),
            "{yaml}"
        );
    }
    true
}

/// The input is a JSON list of objects of any kind.
pub(crate) fn world(input: &[u8]) -> bool {
    let objects: Vec<Value> = serde_json::from_slice(input).unwrap_or_default();
    let objects = Vec::from_iter(objects.iter().filter_map(|object| {
        Some(Kind::find(object["apiVersion"].as_str()?, object["kind"].as_str()?)?.decode(object))
    }));
    let mut world = empty_world();
    world.apply(objects.iter().cloned().map(Change::Put));
    kindling_secretgen::add_generated_boot_configs(&mut world);
    kindling_render::check(&world, None);
    let renderer = Renderer::default();
    for config in world.all::<BootConfig>() {
        serve(
            &renderer,
            &world.inputs(config),
            &[Spec::V2_2, Spec::LATEST],
        );
    }
    world.apply(
        objects
            .iter()
            .map(|object| Change::Remove(object.kind(), object.meta().key.clone())),
    );
    !objects.is_empty()
}

/// The input is the `spec` of one BootConfig, as JSON.
pub(crate) fn settings(input: &[u8]) -> bool {
    let Ok(spec) = serde_json::from_slice::<Value>(input) else {
        return false;
    };
    let mut world = empty_world();
    let config = json!({"metadata": {"namespace": "lab", "name": "a"}, "spec": spec});
    world.apply([Change::Put(Kind::BootConfig.decode(&config))]);
    let inputs = world.inputs(
        world
            .get(&Key::new("lab", "a"))
            .expect("decoding drops no object"),
    );
    if let (Some(line), _) = early::kernel_arguments(&inputs) {
        assert!(!line.contains(char::is_control), "{line:?}");
    }
    let [one, other] = [(); 2].map(|()| serve(&Renderer::default(), &inputs, &[Spec::LATEST]));
    assert_eq!(one, other, "the same inputs give the same bytes");
    !one.is_empty()
}

pub(crate) fn empty_world() -> World {
    World::new(PoolAccess {
        namespaces: [manifest::DEFAULT_NAMESPACE.into()].into(),
        everywhere: true,
    })
}

/// Returns the body in each of the specs that can express it.
fn serve(renderer: &Renderer, inputs: &MachineInputs, specs: &[Spec]) -> Vec<String> {
    let rendered = renderer.machine(inputs);
    let body = |spec: &Spec| {
        let body = String::from_utf8(rendered.body(*spec).ok()?.to_vec()).expect("a body is UTF-8");
        assert_valid(&body.parse().expect("a body is JSON"), *spec);
        Some(body)
    };
    specs.iter().filter_map(body).collect()
}

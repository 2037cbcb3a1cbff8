//! Templates, from a tenant's text to a served config.

use kindling_render::Renderer;
use kindling_schemas::Key;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Kind;
use kindling_schemas::world::Change;
use serde_json::{Value, json};

use crate::objects::empty_world;

/// The input is one template. Whatever it writes must arrive as one string, with nothing else changed.
pub(crate) fn expanded(input: &[u8]) -> bool {
    let template = String::from_utf8_lossy(input);
    let Some(config) = served(&template, true) else {
        return false;
    };
    assert_eq!(Some(&config), served(&template, true).as_ref());
    let output = config["passwd"]["users"][0]["gecos"].clone();
    let output = output.as_str().unwrap_or_default();
    assert!(output.len() <= (1 << 20) + input.len(), "{}", output.len());
    assert_eq!(Some(config), served(output, false));
    true
}

/// Returns the config of a machine whose one user has this text as its comment.
fn served(text: &str, templated: bool) -> Option<Value> {
    let ipv4 = json!({"enabled": true, "address": [{"ip": "192.0.2.7", "prefix-length": 24}]});
    let spec = json!({
        "templated": templated,
        "values": {"rack": "r-12", "vlan": 40, "fast": true, "again": "{{ 1 }}"},
        "hostname": "a.example.com",
        "network": {"nmstate": {"interfaces": [{"name": "eth0", "type": "ethernet", "ipv4": ipv4}]}},
        "ignition": {"ignition": {"version": "3.4.0"}, "passwd": {"users": [{"name": "u", "gecos": text}]}},
    });
    let metadata = json!({"namespace": "lab", "name": "a", "labels": {"a/b": "c"}});
    let mut world = empty_world();
    let config = Kind::BootConfig.decode(&json!({"metadata": metadata, "spec": spec}));
    world.apply([Change::Put(config)]);
    let rendered = Renderer::default().machine(&world.inputs(world.get(&Key::new("lab", "a"))?));
    let body = rendered.body(Spec::LATEST).ok()?.to_vec();
    Some(serde_json::from_slice(&body).expect("a body is JSON"))
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    [
        "{{ machine.name }}.{{ values.rack | upper }} {{ machine.labels['a/b'] }} {{ values.again }}",
        "{{ values.vlan * 2 + 3 ** 2 // -1 % 7 }} {{ '=' * 8 ~ machine.ip[:3] ~ machine.hostname[::-1] }}",
        "{% set a = values.rack | split('-') %}{{ a[-1] | int + (a | length) }}{{ a | sort | unique | join(',') }}",
        "{% if values.x is defined %}a{% elif values.vlan in [1, 40] and not values.fast %}b{% else %}c{% endif %}",
        "{% for a in machine.addresses | selectattr('ip') -%}\n{{ loop.index }} {{ a.ip }}/{{ a.prefix }}{%+ endfor %}",
        "{% for k, v in values | items if k != 'a' %}{{ '%5s=%s' | format(k, v) | indent(2) }}{% endfor %}",
        "{% for n in range(1, 9, 2) %}{{ n | string | replace('1', 'x') if n is odd else \"\\n\" }}{% endfor %}",
        "{% raw %}{{ .Name }}{% endraw %}{# note #}{{ host | default('none') | trim }}",
    ]
    .map(Vec::from)
    .into()
}

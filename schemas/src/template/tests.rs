use serde_json::{Value, json};

use super::{Address, Expander, FUEL, Labels, Variables, check_syntax};
use crate::{Diagnostic, Key};

fn expander() -> Expander {
    let values = json!({"rack": "r12", "vlan": 40, "slot": "007", "fast": true, "half": 0.5});
    let variables = Variables {
        values: serde_json::from_value(values).unwrap(),
        name: Some("node-3"),
        namespace: "lab",
        labels: Labels {
            known: [("example.com/zone", "b"), ("bad", "a\nb")]
                .into_iter()
                .collect(),
            has_others: false,
        },
        addresses: Some(vec![Address {
            interface: "eth0".into(),
            ip: [10, 0, 0, 3].into(),
            prefix: 24,
        }]),
        ..Variables::default()
    };
    Expander::new(Key::new("lab", "node-3"), &variables, FUEL)
}

fn expand(template: &str) -> Result<Value, Diagnostic> {
    let mut value = Value::from(template);
    match expander().expand(&mut value).into_iter().next() {
        None => Ok(value),
        Some(error) => Err(error),
    }
}

#[test]
fn a_shells_length_is_not_dropped_as_a_comment() {
    let script = "echo ${#list}; echo ${#}";
    assert_eq!(expand(script).unwrap_err().reason, "InvalidTemplate");
    let raw = format!("{{% raw %}}{script}{{% endraw %}}");
    assert_eq!(expand(&raw).unwrap(), script);
}

#[test]
fn everyday_jinja_works() {
    for (template, expected) in [
        ("{{ machine.name }}.{{ values.rack }}\n", "node-3.r12\n"),
        (
            "{{ values.slot }} {{ values.fast }} {{ values.half }}",
            "007 true 0.5",
        ),
        ("{{ machine.labels['example.com/zone'] | upper }}", "B"),
        ("{{ values.vlan * 2 + values.slot | int }}", "87"),
        (
            "{{ 2 * -values.vlan }} {{ 2 * 3 ** 2 * (1 + 1) }}",
            "-80 36",
        ),
        ("{{ '=' * machine.name | length }}", "======"),
        ("{{ values.rack + '-' ~ values.vlan }}", "r12-40"),
        ("{{ (machine.name | split('-'))[-1] | int + 10 }}", "13"),
        (
            "{% set parts = machine.name | split('-') %}{{ parts | first }}",
            "node",
        ),
        (
            "{{ '%03d' | format(values.vlan) }} {{ machine.name[:4] }}",
            "040 node",
        ),
        (
            "{{ values.site | default('none') }}{{ host.name if host is defined }}",
            "none",
        ),
        (
            "{% if values.rack in ['r1', 'r12'] %}a{% elif true %}b{% endif %}",
            "a",
        ),
        (
            "{% for a in machine.addresses %}{{ a.interface }}={{ a.ip }}/{{ a.prefix }}{% endfor %}",
            "eth0=10.0.0.3/24",
        ),
        (
            "{{ machine.addresses | join(',', attribute='ip') }} {{ machine.ip }}",
            "10.0.0.3 10.0.0.3",
        ),
        (
            "{% for k, v in values | items if k < 'i' -%}\n {{ k }}={{ v }};{%- endfor %}",
            "fast=true;half=0.5;",
        ),
        (
            "{% for n in range(1, 4) %}{{ n }}{% endfor %}{{ ' a ' | trim }}",
            "123a",
        ),
        (
            "{% raw %}{{ [.Name] * }}{% endraw %}{# [[ #}{{ '}} * [' }}",
            "{{ [.Name] * }}}} * [",
        ),
        (
            "{{ values.a | default(values.b) | d(values.vlan | default(values.c)) }}",
            "40",
        ),
        (
            "{{ 'a' in machine.labels }} {{ machine.labels['a'] | default(1) }} {{ values.a is undefined }}",
            "false 1 true",
        ),
        ("${HOME} <a> & {b}", "${HOME} <a> & {b}"),
    ] {
        assert_eq!(expand(template), Ok(expected.into()), "{template}");
    }
}

#[test]
fn an_undefined_name_is_an_error_that_gives_it() {
    for (template, name) in [
        ("{{ values.rak }}", "values.rak"),
        ("{{ values.rak | upper }}", "values.rak"),
        ("{{ values.rak | trim }}", "values.rak"),
        ("{{ values.rak | int }}", "values.rak"),
        ("{{ values.rak | length }}", "values.rak"),
        ("{{ values.rak | split('-') | first }}", "values.rak"),
        ("{{ 'a' | replace('a', values.rak) }}", "values.rak"),
        ("{{ 'a b' | split(values.rak) | first }}", "values.rak"),
        ("{{ range(2) | join(values.rak) }}", "values.rak"),
        ("{{ values.rak is odd }}", "values.rak"),
        ("{{ 1 in [values.rak] }}", "values.rak"),
        ("{{ values.a | default(values.rak) }}", "values.rak"),
        (
            "{{ values.rak | upper }}{{ values.a | default(1) }}",
            "values.rak",
        ),
        ("{{ values.rak + 1 }}", "values.rak"),
        ("{{ 'a' ~ values.rak }}", "values.rak"),
        ("{% if values.rak %}a{% endif %}", "values.rak"),
        ("{% if values.rak == 1 %}a{% endif %}", "values.rak"),
        ("{% for a in values.rak %}a{% endfor %}", "values.rak"),
        ("{{ machine.labels['a/b'] }}", "machine.labels.a/b"),
        ("{{ machine.providerID }}", "machine.providerID"),
        ("{{ host.name }}", "host"),
        ("{{ rack }}", "rack"),
    ] {
        let error = expand(template).expect_err(template);
        let message = format!("{name} is undefined, for machine lab/node-3");
        assert_eq!(
            (error.reason, error.message),
            ("UndefinedName", message),
            "{template}"
        );
    }
    let error = expand("one\ntwo\n{{ values.rak }}\n").unwrap_err();
    assert!(error.message.contains("in line 3 of"), "{error}");
    assert!(error.hint().contains("values.rack"), "{error}");
    let error = expand("{{ values.n }}").unwrap_err();
    assert!(error.hint().contains("name in quotes"), "{error}");
    let error = expand("{{ machine.labels.example.com/zone }}").unwrap_err();
    assert_eq!(error.hint(), r#"write machine.labels["example.com/zone"]"#);
}

#[test]
fn what_is_not_text_is_not_printed() {
    for template in [
        "{{ values }}",
        "{{ machine.addresses }}",
        "{{ machine.labels.bad }}",
    ] {
        let error = expand(template).expect_err(template);
        assert_eq!(error.reason, "InvalidTemplate", "{template}");
    }
}

/// If one of these were run as minijinja has it, the test would not end, or would exhaust the memory or the stack.
#[test]
fn costly_templates_are_refused() {
    let doubled = |first: &str, step: &str| {
        let steps = format!("{{% set a = {step} %}}").repeat(60);
        format!("{{% set a = {first} %}}{steps}{{{{ a ~ '' }}}}")
    };
    let mut templates = Vec::from(
        [
            "{{ 'x' * 10**10 }}",
            "{{ 'x' * 99999999 }}",
            "{% for i in range(10**10) %}{% endfor %}",
            "{% for i in range(99999) %}{% endfor %}",
            "{% for i in range(999) %}{% for j in range(999) %}{% endfor %}{% endfor %}",
            "{{ '%999999999s' | format('a') }}",
            "{{ 'a\nb' | indent(9999999999) }}",
            "{{ ('a' * 9999) | replace('a', 'a' * 9999) }}",
            "{{ [[0] * 10**8] * 10**8 ~ '' }}",
            "{{ 1 in [0] * 10**8 }}",
            "{{ (range(9) * 10**7) ~ '' }}",
            "{{ (10**7 * range(9)) ~ '' }}",
            "{{ (10**7 * -1 | string | split('')) ~ '' }}",
            "{{ (10**7 * 0 is odd | default(range(9), true)) ~ '' }}",
            "{{ range(9) | batch(10**12) | list }}",
            "{% set n = namespace() %}{% set n.a = n %}{{ n ~ '' }}",
            "{% for a in 'ab' recursive %}{{ loop('ab') }}{% endfor %}",
            "{% include 'a' %}",
            "{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}",
        ]
        .map(String::from),
    );
    templates.extend([
        doubled("'x'", "a ~ a"),
        doubled("range(9)", "a + a"),
        doubled("none[:]", "a + a"),
        doubled("1", "[a, a]"),
        doubled("1", "(a, a)"),
        doubled("1", "a, a"),
        doubled("1", "1 if 0else(a, a)"),
        doubled("1", "{1: a, 2: a}"),
        doubled("1", "dict(b=a, c=a)"),
        doubled("range(2)", "a | zip(a, a)"),
        format!("{{{{ {}1 }}}}", "a ~ ".repeat(50_000)),
        format!("{{{{ {}1 }}}}", "not ".repeat(50_000)),
        format!("{{{{ {}", "(".repeat(50_000)),
        "{% if 1 %}".repeat(149),
        format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(3000)),
        format!(
            "{{% set a = range(9) %}}{}",
            "{% set a = a[:][:][:][:] %}".repeat(500)
        ),
        format!("{{{{ 1 }}}}{}", "x".repeat(2 << 20)),
    ]);
    for template in templates {
        assert!(expand(&template).is_err(), "{template:.80}");
    }
}

#[test]
fn the_deepest_template_that_is_allowed_fits_the_stack() {
    let deep = format!("{}{}1{}", "(".repeat(8), "not ".repeat(80), ")".repeat(8));
    let template = format!(
        "{}{{% if 0 %}}{}{{% else %}}{{{{ {deep} }}}}{}",
        "{% if 1 %}".repeat(15),
        "{% elif 0 %}".repeat(100),
        "{% endif %}".repeat(16)
    );
    assert_eq!(expand(&template), Ok("true".into()));
}

#[test]
fn a_machines_templates_share_their_fuel() {
    let one = "{{ 'x' * 400000 }}";
    assert!(expand(one).is_ok());
    let errors = expander().expand(&mut json!(vec![one; 100]));
    assert_eq!(
        Vec::from_iter(errors.iter().map(|it| it.reason)),
        ["LimitExceeded"]
    );
}

#[test]
fn syntax_is_checked_without_a_machine() {
    let errors = check_syntax(&json!({
        "fine": "{{ values.any }}",
        "list": ["plain", "a\n{{ .Name }}\nb"],
        "open": "{% if a %}",
        "{{ key }}": 1,
    }));
    let fields = Vec::from_iter(errors.iter().map(|it| it.field.as_str()));
    assert_eq!(fields, ["list[1]", "open", "{{ key }}"]);
    assert!(errors[0].message.ends_with("in line 2 of the template"));
}

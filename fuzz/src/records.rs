//! JSON that other programs, or an earlier run, have written. Every reader gets every input, since each soon
//! refuses one that is meant for another.

use std::sync::LazyLock;

use kindling_schemas::kinds::{BootConfig, Data, Object};
use kindling_schemas::names;
use kindling_schemas::pointer::Pointer;
use kindling_schemas::token::TokenState;
use kindling_secretgen::diagnosis::{ObservedPointer, host};
use kindling_secretgen::{Bundle, fuzzing};
use serde_json::{Value, json};

use crate::seeds;

const URL: &str = "https://kindling.example.com:8443/boot/lab/a";
static BUNDLE: LazyLock<Bundle> =
    LazyLock::new(|| Bundle::parse(seeds::CA.as_bytes()).expect("it is a CA"));

pub(crate) fn any(input: &[u8]) -> bool {
    let in_state_folder = kindling_store::directory::fuzzing::load(input) > 0;
    in_state_folder
        | [pointer, review, token_state]
            .map(|read| read(input).is_some())
            .contains(&true)
}

/// Reads a pointer as `kindling inspect` does, and returns the server that it names.
fn inspected_server(input: &[u8]) -> Option<String> {
    let pointer = Pointer::from_json(serde_json::from_slice(input).ok()?)?;
    assert!(kindling_render::mask::pointer(&pointer).is_some());
    let url = ObservedPointer::of(&pointer).server?;
    assert!(
        url.username().is_empty() && url.password().is_none() && url.query().is_none(),
        "{url}"
    );
    assert!(!host(&url).is_empty(), "{url}");
    Some(url.into())
}

fn pointer(input: &[u8]) -> Option<()> {
    inspected_server(input);
    let token = "0f".repeat(32);
    let retarget = |pointer| fuzzing::retarget(pointer, URL, &token, &BUNDLE);
    let new = retarget(serde_json::from_slice(input).ok()?)?;
    let text = new.to_string();
    assert!(fuzzing::tokens_in(&text).contains(&&*token), "{text}");
    if crate::ignition::one(&serde_json::from_slice(input).ok()?).is_some() {
        assert!(
            crate::ignition::one(&new).is_some(),
            "a valid pointer became {text}"
        );
        assert!(inspected_server(text.as_bytes()).is_some(), "{text}");
    }
    Some(())
}

fn review(input: &[u8]) -> Option<()> {
    let answer = kindling_secretgen::review(input, &["lab".into()].into()).ok()?;
    let asked: Value = serde_json::from_slice(input).expect("a review is JSON");
    assert_eq!(answer["response"]["uid"], asked["request"]["uid"]);
    if Data::decode_value(&answer["response"]["patch"]).is_some() {
        let patched = &asked["request"]["object"]["spec"]["providerSpec"]["value"];
        assert!(patched.is_object(), "the patch adds a field to {patched}");
    }
    Some(())
}

fn token_state(input: &[u8]) -> Option<()> {
    let read = |text: &str| -> Option<TokenState> {
        let metadata =
            json!({"namespace": "lab", "name": "a", "annotations": {names::TOKEN_STATE: text}});
        Object::<BootConfig>::decode(&json!({"metadata": metadata}))
            .body
            .token
    };
    let state = read(str::from_utf8(input).ok()?)?;
    assert!(state.round_id().ends_with(&state.round.to_string()));
    assert_eq!(read(&state.to_annotation()), Some(state));
    Some(())
}

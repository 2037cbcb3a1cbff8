//! Changes one value of a JSON input. Changing its bytes would mostly test the JSON parser.

use std::hash::{DefaultHasher, Hasher};

use serde_json::{Value, json};

/// libFuzzer's own mutation: it takes a buffer, its length in use and its limit, and returns the new length.
type MutateBytes = fn(&mut [u8], usize, usize) -> usize;

/// Changes a value to one from the seeds, to an edge value, or by mutating its bytes.
pub struct Mutator {
    /// Every value in the seeds, with its JSON pointer.
    samples: Vec<(String, Value)>,
    edge_values: Vec<Value>,
}

struct Random(DefaultHasher);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0.write_u8(0);
        self.0.finish() as usize % limit.max(1)
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }
}

impl Mutator {
    /// Collects the values of the seeds that are JSON.
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let mut samples = Vec::new();
        for seed in seeds
            .iter()
            .filter_map(|seed| serde_json::from_slice::<Value>(seed).ok())
        {
            let places = places(&seed, String::new()).into_iter();
            samples.extend(
                places.filter_map(|at| seed.pointer(&at).cloned().map(|value| (at, value))),
            );
        }
        let numbers = [0, 1, 8, 31, 32, 63, 64]
            .map(|bits| 1_i128 << bits)
            .map(|n| [n - 1, n, -n]);
        let mut edge_values = Vec::from_iter(
            numbers
                .as_flattened()
                .iter()
                .filter_map(|n| n.to_string().parse().ok()),
        );
        edge_values.extend([
            json!(null),
            json!(true),
            json!(false),
            json!(""),
            json!([]),
            json!([{}]),
            json!({}),
        ]);
        Self {
            samples,
            edge_values,
        }
    }

    /// Returns the changed input, or `None` to leave it to libFuzzer's mutation of the bytes.
    pub fn mutate(&self, input: &[u8], seed: u32, bytes: MutateBytes) -> Option<Vec<u8>> {
        let mut random = Random(DefaultHasher::new());
        random.0.write_u32(seed);
        let mut root: Value = serde_json::from_slice(input).ok()?;
        let at = random.pick(&places(&root, String::new()))?.clone();
        // What stood under the same field in a seed is likely to be understood here.
        let same_field = Vec::from_iter(
            self.samples
                .iter()
                .filter(|(place, _)| field(place) == field(&at)),
        );
        let sample = &random
            .pick(&same_field)
            .copied()
            .or(random.pick(&self.samples))?
            .1;
        match (random.below(10), root.pointer_mut(&at)?) {
            (0, _) => return None,
            (1, value) => *value = random.pick(&self.edge_values)?.clone(),
            (2, value) => *value = random.pick(&self.samples)?.1.clone(),
            (3..5, Value::Object(map)) => {
                let key = map.keys().nth(random.below(map.len()))?.clone();
                let value = map.shift_remove(&key)?;
                map.extend((random.below(2) == 0).then(|| (changed(key, bytes), value)));
            }
            (5.., Value::Object(map)) => {
                let (key, value) = *random.pick(&Vec::from_iter(sample.as_object()?))?;
                map.insert(key.clone(), value.clone());
            }
            (3..5, Value::Array(items)) if !items.is_empty() => {
                drop(items.remove(random.below(items.len())))
            }
            (5.., Value::Array(items)) => items.push(random.pick(sample.as_array()?)?.clone()),
            (5.., Value::String(text)) => *text = changed(text.clone(), bytes),
            (5.., value) => {
                *value = changed(value.to_string(), bytes)
                    .parse()
                    .unwrap_or(random.below(5000).into())
            }
            (_, value) => *value = sample.clone(),
        }
        Some(root.to_string().into())
    }
}

fn changed(text: String, bytes: MutateBytes) -> String {
    let (size, mut buffer) = (text.len(), text.into_bytes());
    buffer.resize(size + 32, 0);
    let size = bytes(&mut buffer, size, size + 32);
    String::from_utf8_lossy(&buffer[..size]).into()
}

/// Returns the last name in a JSON pointer, and whether an index follows it.
fn field(pointer: &str) -> (Option<&str>, bool) {
    let named = pointer.trim_end_matches(|c: char| c.is_ascii_digit() || c == '/');
    (
        named.rsplit('/').next(),
        pointer[named.len()..].contains('/'),
    )
}

/// Returns the JSON pointer of the value, and of every value in it.
fn places(value: &Value, at: String) -> Vec<String> {
    let fields = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (key.replace('/', "~1"), value));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(i, value)| (i.to_string(), value));
    let mut found = Vec::from_iter(
        fields
            .chain(items)
            .flat_map(|(step, value)| places(value, format!("{at}/{step}"))),
    );
    found.push(at);
    found
}

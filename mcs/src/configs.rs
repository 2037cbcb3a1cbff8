//! Caches rendered configs. A machine's is made when its inputs change, so that a fleet which boots at once finds
//! them ready, and is dropped once it has been fetched.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kindling_render::{Body, Rendered, Renderer};

use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::BootConfig;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use kindling_schemas::{Digest, Key, Reason, World};
use kindling_store::Store;
use parking_lot::Mutex;

use crate::refusal::Unavailable;

/// A machine with more than this of its own is rendered for each request, since a fleet of them would not fit.
const MAX_CACHED_BYTES: usize = 4 << 10;
/// How many machines to check before requests get a turn.
const BATCH_SIZE: usize = 64;

type RenderResult = Result<Body, Unavailable>;
type Form = (Spec, Compression);

/// What was rendered from one state of a machine's inputs.
struct CachedRender {
    digest: Digest,
    forms: Vec<(Form, CachedBody)>,
}

#[derive(Clone)]
enum CachedBody {
    Rendered(RenderResult),
    /// It is rendered for each request.
    TooLarge,
}

#[derive(Default)]
struct RenderCache {
    renderer: Renderer,
    /// Each request compares the digest with that of the inputs as they are now, so nothing here can go
    /// stale. Entries are dropped only to free memory.
    machines: Mutex<HashMap<Key, CachedRender>>,
}

#[derive(Default)]
pub(crate) struct Configs(Arc<RenderCache>);

impl Configs {
    pub(crate) async fn machine(
        &self,
        inputs: MachineInputs,
        spec: Spec,
        compression: Compression,
    ) -> RenderResult {
        match self.0.cached(&inputs, (spec, compression)) {
            Some(CachedBody::Rendered(result)) => result,
            Some(CachedBody::TooLarge) | None => {
                self.on_blocking_pool(move |cache| cache.render(&inputs, (spec, compression)))
                    .await?
            }
        }
    }

    pub(crate) async fn pool(&self, inputs: Arc<PoolInputs>, spec: Spec) -> RenderResult {
        self.on_blocking_pool(move |cache| {
            body(&cache.renderer.pool(&inputs), (spec, Compression::None))
        })
        .await?
    }

    /// Rendering is kept off the thread that serves, since the first machine of a pool pays for the whole pool.
    async fn on_blocking_pool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&RenderCache) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let cache = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&cache)).await;
        done.map_err(|_| {
            Unavailable::new(
                Reason::InternalError,
                "rendering failed; see the server's log",
            )
        })
    }

    /// Renders ahead of the fetches and drops what is no longer needed, for as long as the store lives.
    pub(crate) async fn follow(&self, store: &Store) {
        let mut changes = store.subscribe();
        let mut due: BTreeSet<_> = store
            .world()
            .all::<BootConfig>()
            .map(|it| it.meta.key.clone())
            .collect();
        loop {
            while due.is_empty() || !changes.is_empty() {
                let Some(affected) = changes.recv().await else {
                    return;
                };
                due.extend(affected.boot_configs.iter().cloned());
            }
            let batch = std::iter::from_fn(|| due.pop_first()).take(BATCH_SIZE);
            let wanted: Vec<_> = batch
                .filter_map(|key| self.0.plan_ahead(&store.world(), &key))
                .collect();
            if !wanted.is_empty() {
                // The machine's own request meets any failure again.
                let all = move |cache: &RenderCache| {
                    wanted
                        .iter()
                        .for_each(|(it, form)| drop(cache.render(it, *form)))
                };
                let _ = self.on_blocking_pool(all).await;
            } else if !due.is_empty() {
                tokio::task::yield_now().await;
            }
        }
    }
}

impl RenderCache {
    fn cached(&self, inputs: &MachineInputs, form: Form) -> Option<CachedBody> {
        let (digest, mut machines) = (inputs.digest(), self.machines.lock());
        let cached = machines.get(&inputs.config.meta.key)?;
        if cached.digest != digest {
            // The entry would keep an old pool's bytes alive.
            machines.remove(&inputs.config.meta.key);
            return None;
        }
        cached
            .forms
            .iter()
            .find(|(known, _)| *known == form)
            .map(|(_, result)| result.clone())
    }

    fn render(&self, inputs: &MachineInputs, form: Form) -> RenderResult {
        let (result, digest) = (body(&self.renderer.machine(inputs), form), inputs.digest());
        let too_large = !inputs.config.body.is_shared()
            && result
                .as_ref()
                .is_ok_and(|it| it.own_bytes > MAX_CACHED_BYTES);
        let mut machines = self.machines.lock();
        let cached = machines
            .entry(inputs.config.meta.key.clone())
            .or_insert(CachedRender {
                digest,
                forms: Vec::new(),
            });
        cached
            .forms
            .retain(|(known, _)| cached.digest == digest && *known != form);
        cached.forms.reserve_exact(1);
        let body = if too_large {
            CachedBody::TooLarge
        } else {
            CachedBody::Rendered(result.clone())
        };
        cached.forms.push((form, body));
        cached.digest = digest;
        result
    }

    /// Drops what the machine will not ask for. Returns what it probably will, unless that is cached already.
    fn plan_ahead(&self, world: &World, key: &Key) -> Option<(MachineInputs, Form)> {
        let Some(config) = world
            .get::<BootConfig>(key)
            .filter(|config| config.body.awaits_a_fetch())
        else {
            self.machines.lock().remove(key);
            return None;
        };
        let (asked_for, inputs) = (world.oldest_spec_beside(&config), world.inputs(config));
        let form = (
            asked_for.unwrap_or(inputs.pointer_spec()),
            inputs.pointer_compression(),
        );
        // The credential for a report follows from the token, which only the request has.
        if inputs.reports_boot() {
            return None;
        }
        // Until some machine of the pool has asked, the spec would be a guess.
        (self.cached(&inputs, form).is_none() && asked_for.is_some()).then_some((inputs, form))
    }
}

fn body(rendered: &Rendered, (spec, compression): Form) -> RenderResult {
    rendered
        .body_with(spec, compression)
        .map_err(|errors| Unavailable::of(&errors))
}

#[cfg(test)]
mod tests {
    use kindling_schemas::kinds::Kind;
    use kindling_schemas::names;
    use kindling_schemas::token::TokenState;
    use kindling_schemas::world::{Change, PoolAccess};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_small_config_is_kept_from_when_its_spec_is_known_until_it_is_fetched() {
        let mut world = World::new(PoolAccess {
            namespaces: Default::default(),
            everywhere: true,
        });
        let (cache, key) = (RenderCache::default(), Key::new("lab", "a"));
        // Returns whether the change had it rendered, and the hash of what is kept.
        let mut put = |name: &str, spec: Value, fetched: bool| {
            let (subject, fetched) = (format!("lab/{name}"), fetched.then(jiff::Timestamp::now));
            let token = TokenState {
                subject,
                sha256: "0".repeat(64),
                fetched,
                ..TokenState::default()
            };
            let annotations = json!({names::TOKEN_STATE: token.to_annotation()});
            let status = fetched
                .map(|time| json!({"lastFetch": {"time": time, "ignitionVersion": "3.4.0"}}));
            let metadata = json!({"namespace": "lab", "name": name, "annotations": annotations});
            let object = json!({"metadata": metadata, "spec": spec, "status": status});
            world.apply([Change::Put(Kind::BootConfig.decode(&object))]);
            let rendered = cache
                .plan_ahead(&world, &key)
                .map(|(inputs, form)| cache.render(&inputs, form));
            let cached = cache.cached(
                &world.inputs(world.get(&key).unwrap()),
                (Spec::V3_4, Compression::None),
            );
            (
                rendered.is_some(),
                match cached {
                    Some(CachedBody::Rendered(body)) => Some(body.unwrap().hash()),
                    _ => None,
                },
            )
        };
        assert_eq!(put("a", json!({"hostname": "a"}), false), (false, None));
        let (rendered, first) = put("b", json!({}), true);
        assert!(rendered && first.is_some());
        assert_eq!(
            put("a", json!({"hostname": "a"}), false),
            (false, first.clone())
        );
        let (rendered, second) = put("a", json!({"hostname": "c"}), false);
        assert!(rendered && second.is_some() && second != first);
        assert_eq!(put("a", json!({"hostname": "c"}), true), (false, None));

        let large = json!({"kernelArguments": ["x".repeat(MAX_CACHED_BYTES)]});
        assert_eq!(put("a", large.clone(), false), (true, None));
        assert_eq!(put("a", large, false), (false, None));
    }
}

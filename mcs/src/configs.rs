//! Renders each config when it is asked for, and remembers only the failures.

use std::sync::Arc;

use kindling_render::{Body, Renderer};
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::world::{MachineInputs, PoolInputs};
use kindling_schemas::{Digest, Reason};
use quick_cache::sync::Cache;

use crate::refusal::Unavailable;

/// A waiting machine asks every five seconds, and finding its errors takes a render in which nothing is shared.
const MAX_FAILURES: usize = 16 << 10;

type RenderResult = Result<Body, Unavailable>;

pub(crate) struct Configs {
    renderer: Arc<Renderer>,
    /// The key has the digest of the machine's inputs, so an entry cannot go stale.
    failures: Cache<(Digest, Spec), Unavailable>,
}

impl Default for Configs {
    fn default() -> Self {
        Self {
            renderer: Arc::default(),
            failures: Cache::new(MAX_FAILURES),
        }
    }
}

impl Configs {
    pub(crate) async fn machine(
        &self,
        inputs: MachineInputs,
        spec: Spec,
        compression: Compression,
    ) -> RenderResult {
        let key = (inputs.digest(), spec);
        if let Some(failure) = self.failures.get(&key) {
            return Err(failure);
        }
        let render = move |renderer: &Renderer| renderer.body(&inputs, spec, compression);
        self.on_blocking_pool(render).await?.map_err(|errors| {
            let failure = Unavailable::of(errors);
            self.failures.insert(key, failure.clone());
            failure
        })
    }

    pub(crate) async fn pool(&self, inputs: Arc<PoolInputs>, spec: Spec) -> RenderResult {
        let render = move |renderer: &Renderer| renderer.pool(&inputs).body(spec);
        let body = self.on_blocking_pool(render).await?;
        body.map_err(Unavailable::of)
    }

    /// Rendering is kept off the thread that serves, since the first machine pays for all that it shares.
    async fn on_blocking_pool<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Renderer) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let renderer = self.renderer.clone();
        let done = tokio::task::spawn_blocking(move || work(&renderer)).await;
        done.map_err(|_| {
            Unavailable::new(
                Reason::InternalError,
                "rendering failed; see the server's log",
            )
        })
    }
}

//! The measures of the controller.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use kindling_tests::Ca;
use kindling_tests::kind::{BOOT_CONFIG, MACHINE, SECRET};
use kindling_tests::manifests::{machine, tls_secret};
use serde_json::{Value, json};

use crate::figures::{Figures, Samples, ratio};
use crate::fleet::Fleet;
use crate::writer::each;
use crate::{usage, worker};

impl Fleet {
    /// A user-data Secret under another name, for a namespace that Kindling does not watch.
    fn bare_secrets(&self, namespace: &str) -> (String, impl Fn(usize) -> Value) {
        let model = self.site.get(SECRET, "node-00000-user-data").unwrap();
        let collection = self
            .site
            .api()
            .path(SECRET, &self.site.create_namespace(namespace));
        (collection, move |index| {
            let mut secret = model.clone();
            let [labels, annotations] =
                ["labels", "annotations"].map(|key| &model["metadata"][key]);
            secret["metadata"] = json!({"name": format!("bare-{index}"), "labels": labels, "annotations": annotations});
            secret
        })
    }

    /// From the answer to each Machine's creation until a watch shows its Secret, in turns with a bare create.
    pub fn machine_to_secret(&self, figures: &Figures, count: usize) {
        let (machines, secrets) = (self.path(MACHINE), self.path(SECRET));
        let (bare_collection, bare_secret) = self.bare_secrets("creates");
        let (mut ours, mut bare) = (Samples::default(), Samples::default());
        // Long enough for the controller's later writes about one Machine to be over.
        let pause = || tokio::time::sleep(Duration::from_millis(50));
        self.runtime.block_on(async {
            let mut changes = self.writer.watch(&secrets).await;
            for index in 0..count {
                let name = format!("late-{index}");
                self.writer
                    .create(&machines, machine(&name, "worker"))
                    .await;
                let start = Instant::now();
                let seen = loop {
                    let (seen, metadata) = changes.recv().await.expect("the watch goes on");
                    if metadata["name"] == format!("{name}-user-data") {
                        break seen;
                    }
                };
                ours.add(seen.saturating_duration_since(start));
                pause().await;
                let (secret, start) = (bare_secret(index), Instant::now());
                self.writer.create(&bare_collection, secret).await;
                bare.add(start.elapsed());
                pause().await;
            }
        });
        for (name, quantile) in [("99th percentile", 0.99), ("median", 0.5)] {
            let [ours, bare] = [&ours, &bare].map(|samples| samples.quantile(quantile));
            figures.row(
                format!("Machine to Secret, {name}, against a bare create"),
                ratio(ours, bare),
            );
        }
    }

    /// From the write of a new CA until a watch has shown every Secret rewritten. The bare writes make the same
    /// change to as many Secrets, with the same watch on them.
    pub fn change_of_ca(&self, figures: &Figures) {
        let count = self.site.api().list(SECRET, &self.site.namespace).len();
        let (bare_collection, bare_secret) = self.bare_secrets("rewrites");
        self.runtime.block_on(each(0..count, async |index| {
            self.writer
                .create(&bare_collection, bare_secret(index))
                .await
        }));
        let until_all_change = async |collection: &str, change: &dyn Fn()| {
            let mut changes = self.writer.watch(collection).await;
            let (start, mut seen) = (Instant::now(), HashSet::new());
            change();
            while seen.len() < count {
                seen.insert(changes.recv().await.expect("the watch goes on").1["name"].to_string());
            }
            start.elapsed()
        };
        let (ca, secrets, before) = (
            tls_secret("kindling-ca", &Ca::generate().pem),
            self.path(SECRET),
            self.writes(),
        );
        let replace = || {
            drop(
                self.site
                    .api()
                    .patch(SECRET, &self.site.system_namespace, "kindling-ca", &ca),
            )
        };
        let ours = self.runtime.block_on(until_all_change(&secrets, &replace));
        self.until_idle();
        let writes = self.writes() - before;

        let new = self.site.get(SECRET, "node-00000-user-data").unwrap();
        let patch = json!({"metadata": {"annotations": new["metadata"]["annotations"]}, "data": {"userData": new["data"]["userData"]}});
        let bare = self.runtime.block_on(async {
            let rewrite = each(0..count, async |index| {
                self.writer
                    .patch(format!("{bare_collection}/bare-{index}"), patch.clone())
                    .await
            });
            // The watch starts first, so that it misses none.
            let later = async {
                tokio::time::sleep(Duration::from_secs(1)).await;
                let start = Instant::now();
                rewrite.await;
                start.elapsed()
            };
            tokio::join!(until_all_change(&bare_collection, &|| {}), later).1
        });
        figures.row(
            format!("A CA change across {count} Secrets, against bare writes"),
            format!("{}; {writes} API writes", ratio(ours, bare)),
        );
    }

    /// The CPU time that both daemons spend on an edit to one machine.
    pub fn cpu_per_event(&self, count: usize) -> Duration {
        let used = || usage::cpu(self.controller.id()) + usage::cpu(self.server.id());
        let (configs, before) = (self.path(BOOT_CONFIG), used());
        let patch = json!({"spec": {"time": {"servers": [format!("ntp{}.example.com", self.fetches.len())]}}});
        self.runtime.block_on(async {
            for index in 0..count {
                self.writer
                    .patch(format!("{configs}/{}", worker::name(index)), patch.clone())
                    .await;
            }
        });
        self.until_idle();
        (used() - before) / count as u32
    }

    pub fn idle(&self, figures: &Figures, span: Duration) {
        let before = self.writes();
        std::thread::sleep(span);
        figures.row(
            "An idle fleet",
            format!(
                "{} API writes in {span:?}, beside Lease renewals",
                self.writes() - before
            ),
        );
    }
}

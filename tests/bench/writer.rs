//! A client for the API server that keeps its connections, as the controller's does.

use std::path::Path;
use std::time::Instant;

use futures::{AsyncBufReadExt, StreamExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::sync::mpsc;

/// As many writes as the controller has under way at most.
pub const AT_ONCE: usize = 16;

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";

#[derive(Clone)]
pub struct Writer(kube::Client);

impl Writer {
    pub async fn new(kubeconfig: &Path) -> Self {
        let file = Kubeconfig::read_from(kubeconfig).unwrap();
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
            .await
            .unwrap();
        Self(config.try_into().unwrap())
    }

    async fn send(&self, method: &str, path: &str, content_type: &str, body: Vec<u8>) -> String {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("Content-Type", content_type);
        let answer = self.0.request_text(request.body(body).unwrap()).await;
        answer.unwrap_or_else(|error| panic!("cannot {method} {path}: {error}"))
    }

    pub async fn get(&self, path: &str) -> String {
        self.send("GET", path, "application/json", Vec::new()).await
    }

    pub async fn create(&self, collection: &str, object: Value) {
        self.send(
            "POST",
            collection,
            "application/json",
            object.to_string().into(),
        )
        .await;
    }

    pub async fn patch(&self, path: String, patch: Value) {
        self.send(
            "PATCH",
            &path,
            "application/merge-patch+json",
            patch.to_string().into(),
        )
        .await;
    }

    /// The metadata of each object that changes from now on, and when that was seen.
    pub async fn watch(&self, collection: &str) -> mpsc::UnboundedReceiver<(Instant, Value)> {
        let list: Value =
            serde_json::from_str(&self.get(&format!("{collection}?limit=1")).await).unwrap();
        let version = list["metadata"]["resourceVersion"].as_str().unwrap();
        let request =
            http::Request::get(format!("{collection}?watch=true&resourceVersion={version}"));
        let request = request.header("Accept", METADATA).body(Vec::new()).unwrap();
        let mut lines = Box::pin(self.0.request_stream(request).await.unwrap().lines());
        let (sender, receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Some(Ok(line))) =
                tokio::select! { line = lines.next() => Some(line), () = sender.closed() => None }
            {
                let mut event: Value = serde_json::from_str(&line).unwrap();
                let _ = sender.send((Instant::now(), event["object"]["metadata"].take()));
            }
        });
        receiver
    }

    /// The writes that the API server has had, apart from those that renew a Lease. `label` narrows them down.
    pub async fn writes(&self, label: &str) -> u64 {
        let is_write = |line: &&str| {
            line.starts_with("apiserver_request_total{")
                && line.contains(label)
                && !line.contains("resource=\"leases\"")
                && ["POST", "PUT", "PATCH", "APPLY", "DELETE"]
                    .iter()
                    .any(|verb| line.contains(&format!("verb=\"{verb}\"")))
        };
        let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap() as u64;
        self.get("/metrics")
            .await
            .lines()
            .filter(is_write)
            .map(count)
            .sum()
    }
}

/// Does the work for each item, [`AT_ONCE`] at a time.
pub async fn each<T>(items: impl IntoIterator<Item = T>, work: impl AsyncFn(T)) {
    futures::stream::iter(items)
        .for_each_concurrent(AT_ONCE, |item| work(item))
        .await;
}

//! Reaching a running installation, on a cluster or in a state folder, for a command that runs once.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, bail};
use kindling_schemas::world::{Change, Join, PoolAccess};
use kindling_schemas::{Key, ObjectRef, World, Write};
use kindling_store::cluster::{Cluster, MachineEvent, Scope};
use kindling_store::{Store, WriteError, directory};
use tokio::runtime::Runtime;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::cluster;
use crate::commands::secretgen::ControllerArgs;
use crate::output::{self, Outcome};

/// How long the controller may go without making progress on what it was asked.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

// The arguments that say which cluster or state folder to reach.
#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub(crate) struct TargetArgs {
    /// Default: KUBECONFIG, ~/.kube/config, or the pod's own credentials
    #[arg(long, value_name = "FILE", conflicts_with = "state")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig to use. Default: its current one
    #[arg(long, value_name = "NAME", conflicts_with = "state")]
    context: Option<String>,
    /// The state folder of `kindling serve`, running or not, in place of a cluster. Default, without the two flags
    /// above: KINDLING_STATE, or a folder .kindling here or further up
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Where")]
pub(crate) struct NamespaceArgs {
    /// The namespace of a name that has none. Default: the context's; in a folder, any
    #[arg(short, long, value_name = "NS", value_parser = cluster::namespace)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
}

impl NamespaceArgs {
    /// Returns the namespace to look in, which is empty for all. As in kubectl, `-A` wins over `-n`.
    pub(crate) fn or<'a>(&'a self, default: &'a str) -> &'a str {
        if self.all_namespaces {
            ""
        } else {
            self.namespace.as_deref().unwrap_or(default)
        }
    }

    /// Reads `[NS/]NAME`.
    pub(crate) fn key(&self, name: &str, default: &str) -> Key {
        let (namespace, name) = name.split_once('/').unwrap_or((self.or(default), name));
        Key::new(namespace, name)
    }
}

pub(crate) enum Target {
    Cluster(Cluster),
    State(PathBuf),
}

/// An open connection to the target, and the runtime that drives it.
pub(crate) struct Session {
    pub(crate) target: Target,
    pub(crate) runtime: Runtime,
}

/// A store that follows the target, for a command that writes and then waits for the controller.
pub(crate) struct Client {
    pub(crate) store: Store,
    cluster: Option<Cluster>,
}

impl TargetArgs {
    pub(crate) fn open(&self) -> anyhow::Result<Session> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .build()?;
        let connect = Cluster::connect_in(self.kubeconfig.clone(), self.context.clone());
        let target = match self.state() {
            Some(state) => Target::State(state),
            None => Target::Cluster(runtime.block_on(connect)?),
        };
        Ok(Session { target, runtime })
    }

    /// Returns the state folder, unless the command is for a cluster.
    fn state(&self) -> Option<PathBuf> {
        // A command may open its target several times, and is to find the same one and say so once.
        static FOUND: LazyLock<Option<PathBuf>> = LazyLock::new(find_state);
        if self.state.is_some() || self.kubeconfig.is_some() || self.context.is_some() {
            return self.state.clone();
        }
        let variable = env::var_os("KINDLING_STATE").filter(|path| !path.is_empty());
        variable.map(PathBuf::from).or_else(|| FOUND.clone())
    }
}

/// Looks for the state folder as Git looks for its own. Further up, as in /tmp, one of another user does not count.
fn find_state() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let user = rustix::process::geteuid().as_raw();
    let found = here.ancestors().find_map(|folder| {
        let state = folder.join(".kindling");
        let metadata = state.metadata().ok()?;
        (metadata.is_dir() && (folder == here || metadata.uid() == user)).then_some(state)
    })?;
    output::note(format_args!(
        "Using {}. For a cluster, give --context or --kubeconfig.",
        found.display()
    ));
    Some(found)
}

impl Session {
    /// Returns the context's namespace. A state folder has none.
    pub(crate) fn namespace(&self) -> &str {
        match &self.target {
            Target::Cluster(cluster) => cluster.namespace(),
            Target::State(_) => "",
        }
    }

    /// Returns the Events about Machines, as [`Cluster::machine_events`] does. A state folder keeps none.
    pub(crate) fn machine_events(
        &self,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<Vec<MachineEvent>, String> {
        match &self.target {
            Target::Cluster(cluster) => self
                .runtime
                .block_on(cluster.machine_events(namespace, name)),
            Target::State(_) => Ok(Vec::new()),
        }
    }

    /// Reads the scopes, or the whole state folder, and then runs `work`.
    pub(crate) fn run(
        self,
        scopes: Vec<Scope>,
        work: impl AsyncFnOnce(&Client) -> Outcome,
    ) -> Outcome {
        let Self { target, runtime } = self;
        let stop = CancellationToken::new();
        let outcome = runtime.block_on(async {
            let mut controller = None;
            let (store, cluster) = match target {
                Target::Cluster(cluster) => (watch(&cluster, scopes), Some(cluster)),
                Target::State(state) => {
                    let attached = directory::attach(&state)?;
                    // With no `serve` running, this process stands in for its controller.
                    if !attached.served
                        && let Some(options) = attached
                            .settings
                            .as_ref()
                            .and_then(ControllerArgs::of_state)
                    {
                        let run = kindling_secretgen::run(
                            attached.store.clone(),
                            options,
                            Default::default(),
                            stop.clone(),
                        );
                        controller = Some(tokio::spawn(run));
                    }
                    (attached.store, None)
                }
            };
            store.until_read().await.map_err(anyhow::Error::msg)?;
            let client = Client { store, cluster };
            let result = work(&client).await;
            stop.cancel();
            if let Some(controller) = controller {
                controller.await?;
            }
            result
        });
        runtime.shutdown_background();
        outcome
    }
}

/// Lets every namespace use pools, since only the daemons know which ones may.
pub(crate) fn every_pool() -> PoolAccess {
    PoolAccess {
        namespaces: Default::default(),
        everywhere: true,
    }
}

fn watch(cluster: &Cluster, scopes: Vec<Scope>) -> Store {
    cluster.watch(
        scopes,
        every_pool(),
        Join::Placeholder,
        Duration::from_secs(300),
    )
}

impl Client {
    pub(crate) fn is_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    /// Returns a store with these scopes, for what can be named only after a first look.
    pub(crate) async fn also(&self, scopes: Vec<Scope>) -> anyhow::Result<Store> {
        let store = self
            .cluster
            .as_ref()
            .map_or_else(|| self.store.clone(), |cluster| watch(cluster, scopes));
        store.until_read().await.map_err(anyhow::Error::msg)?;
        Ok(store)
    }

    /// Reads one more object of a cluster. It returns `None` if that cannot be read, or for a state folder.
    pub(crate) async fn peek(&self, object: &ObjectRef) -> Option<World> {
        let scope = Scope::one(object.kind, &object.key);
        let found = self.cluster.as_ref()?.read(&scope).await.ok()?;
        let mut world = World::new(every_pool());
        world.apply(found.into_iter().map(Change::Put));
        Some(world)
    }

    /// Carries out a write, and plans it again if someone else's gets in between.
    pub(crate) async fn write(&self, plan: impl Fn(&World) -> anyhow::Result<Write>) -> Outcome {
        for _ in 0..100 {
            let write = plan(&self.store.world())?;
            match self.store.write(&write).await {
                Ok(()) => return Ok(()),
                Err(WriteError::Conflict) => sleep(POLL_INTERVAL).await,
                Err(error) => bail!("cannot {write}: {error}"),
            }
        }
        bail!("the object keeps changing; try again")
    }

    /// Waits for the controller to make `is_done` true.
    pub(crate) async fn until(&self, is_done: impl Fn(&World) -> bool) -> Outcome {
        Self::until_none(|| usize::from(!is_done(&self.store.world()))).await
    }

    /// Waits until the controller has nothing `left` to do. The timeout starts again whenever that count falls.
    pub(crate) async fn until_none(mut left: impl FnMut() -> usize) -> Outcome {
        let mut before = usize::MAX;
        while before > 0 {
            let progress = async {
                loop {
                    let now = left();
                    if now < before {
                        return now;
                    }
                    sleep(POLL_INTERVAL).await;
                }
            };
            let late = "the request is recorded, but the controller has not carried it out; check that it is running, \
                        and the BootConfigs' conditions";
            before = timeout(CONTROLLER_TIMEOUT, progress)
                .await
                .ok()
                .context(late)?;
        }
        Ok(())
    }
}

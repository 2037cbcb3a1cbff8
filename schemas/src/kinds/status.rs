//! The status of a BootConfig and of a BootProfile. The server writes the fetches and refusals, and the controller
//! the rest.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{AsRefStr, Display, EnumString, IntoStaticStr, VariantArray};

use crate::Reason;
use crate::json_schema::plain_enum;
use crate::words::impl_words;

/// What a condition of a BootConfig is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, AsRefStr, Display, EnumString, IntoStaticStr)]
#[non_exhaustive]
pub enum ConditionType {
    /// The Secret is usable.
    Ready,
    /// The config can be served.
    ConfigValid,
    /// Machines will accept the server's certificate.
    CertificateValid,
    /// The machine may fetch its config. It is present only where a profile requires approval.
    Approved,
    /// The machine's disk has been written, so the netboot listener will not install it again.
    Installed,
    /// The machine has fetched its config.
    Fetched,
    /// The machine has reported that it has started up.
    Booted,
    /// The machine's Node has joined.
    Joined,
    /// The token has expired, or its Node has joined.
    TokenEnded,
    /// The server refused a request, and no fetch or rearm has come since.
    Refused,
    /// Someone must act: the config or the Secret is unusable, or the machine's next step is overdue.
    Stalled,
    /// The config or the Secret waits for something that another controller will bring.
    Reconciling,
    /// The fetch is overdue, but no Machine waits for it, as with a host that is not yet racked.
    Overdue,
    /// Cluster API has paused the BootConfig or its Cluster.
    Paused,
}

impl_words!(ConditionType);

/// What has happened to the machine's first boot so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BootConfigStatus {
    /// The generation of the spec that the controller has last judged, or -1 before the first.
    pub observed_generation: Option<i64>,
    /// A summary for display. Programs should read the conditions.
    pub phase: Option<Phase>,
    /// For display: the reason of the first condition that shows something wrong.
    pub problem: Option<String>,
    /// The user-data Secret, in this namespace.
    pub data_secret_name: Option<String>,
    /// For Cluster API v1beta1: the Secret has been made. It is never taken back.
    pub ready: Option<bool>,
    /// The same for Cluster API v1beta2.
    pub initialization: Option<Initialization>,
    /// Ready says that the Secret is usable, and ConfigValid that the config can be served.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The start of the fingerprint of the CA in the token's first pointer. A machine launched then still has it.
    #[serde(rename = "issuedUnderCA")]
    pub issued_under_ca: Option<String>,
    /// The highest spec.rearmGeneration so far, if that is above 0.
    pub rearm_generation: Option<i64>,
    /// The fetch that started the token's clock.
    pub first_fetch: Option<FirstFetch>,
    /// The latest complete download of the config by Ignition.
    pub last_fetch: Option<Fetch>,
    /// The latest request that got no config. Repeats of one reason are recorded every ten minutes.
    pub last_refusal: Option<Refusal>,
    /// When the machine last took each of its boot media. Repeats are recorded every ten minutes.
    pub netboot: Option<NetbootStatus>,
    /// Where the machine sends its reports, if it is to send any.
    pub reporting: Option<Reporting>,
    /// The installer's report that the disk has been written.
    pub install_report: Option<MachineReport>,
    /// The machine's report that it has started up.
    pub boot_report: Option<MachineReport>,
}

impl BootConfigStatus {
    /// Returns the phase, which is Pending until the controller has written one.
    pub fn phase(&self) -> Phase {
        self.phase.unwrap_or(Phase::Pending)
    }

    /// Returns the condition of this [`ConditionType`].
    pub fn condition(&self, kind: impl AsRef<str>) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.kind == kind.as_ref())
    }
}

/// Whether the profile is valid, and how many machines it is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BootProfileStatus {
    /// The generation of the spec that the controller has last judged, or -1 before the first.
    pub observed_generation: Option<i64>,
    /// How many BootConfigs it selects. The number may be ten seconds old.
    pub machines: Option<i64>,
    /// Ready says that the profile is valid. Stalled is present while it is not.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The flag that Cluster API's v1beta2 contract reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Initialization {
    /// The Secret has been made, and the server can know its token.
    pub data_secret_created: Option<bool>,
}

/// How far the first boot has come.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    VariantArray,
    Display,
)]
#[schemars(transform = plain_enum)]
pub enum Phase {
    /// No token has been issued.
    Pending,
    /// The token has been issued, and not yet used.
    Issued,
    /// The machine has fetched its config.
    Fetched,
    /// Its Node has joined.
    Joined,
    /// The token has expired.
    Expired,
    // This comes before `Joined` in time. It stands last so that the others keep their released numbers.
    /// The machine has reported that it has started up.
    Booted,
}

/// A Kubernetes condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: String,
    /// Why, as one stable word.
    pub reason: String,
    /// Why, and what to do about it.
    #[serde(default)]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: Timestamp,
    /// The generation of the spec that this was worked out from.
    #[serde(default)]
    pub observed_generation: i64,
}

impl Condition {
    /// Returns whether its status is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Returns whether it says that a step of the first boot is late. `Stalled` has other reasons too.
    pub fn is_overdue(&self) -> bool {
        self.is_true() && Reason::OVERDUE.iter().any(|reason| self.reason == *reason)
    }
}

/// A complete download of the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Fetch {
    /// When the download ended.
    pub time: Timestamp,
    /// The IP address that it came from.
    pub address: String,
    /// The client's User-Agent, which names the release of Ignition.
    pub client: String,
    /// The Ignition spec that was served.
    pub ignition_version: String,
    /// Identifies the config that was served. It changes whenever the bytes do.
    pub config_hash: String,
    /// The state of the pool that it held: the rendered MachineConfig, or the pool's name and a hash.
    pub pool_config: String,
    /// Identifies what the machine's own layers gave, without credentials, so that inspect can tell of a change.
    pub settings_hash: Option<String>,
}

impl Fetch {
    /// Says who fetched what.
    pub fn describe(&self) -> String {
        format!(
            "from {} by {}: spec {}, config {}",
            self.address, self.client, self.ignition_version, self.config_hash
        )
    }

    /// Returns the message of the condition `Fetched`, given the time of the first fetch.
    pub fn condition_message(&self, first: Timestamp) -> String {
        format!("fetched at {first} {}", self.describe())
    }
}

/// The fetch that started the token's clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FirstFetch {
    /// When the download ended.
    pub time: Timestamp,
    /// Which token it counts for: the start of its hash, and how often it had been rearmed.
    pub token: String,
    /// Whether the config that was fetched has the machine report its boot.
    pub reports_boot: Option<bool>,
}

/// What the controller tells the servers, so that any of them can have a machine report and can take the report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Reporting {
    /// Which token it holds for, as in firstFetch.
    pub token: String,
    /// The hash of the credential that a report must show.
    #[serde(rename = "credentialSHA256")]
    pub credential_sha256: String,
    /// The URL of the machine's config. It is kept only while the token is live.
    pub url: Option<String>,
    /// The CAs that verify the server, as PEM. They are kept only while the token is live.
    pub ca_bundle: Option<String>,
}

/// When the machine last took each of its boot media.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetbootStatus {
    /// Its iPXE script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<MediumRequest>,
    /// The archive that holds its pointer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<MediumRequest>,
    /// Its ISO, or a part of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iso: Option<MediumRequest>,
}

/// A request for a boot medium that was answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MediumRequest {
    /// When the request came.
    pub time: Timestamp,
    /// The IP address that it came from.
    pub address: String,
}

/// A report that a machine has sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MachineReport {
    /// When the report came.
    pub time: Timestamp,
    /// The IP address that it came from.
    pub address: String,
    /// Which token it counts for, as in firstFetch.
    pub token: String,
    /// The systemd units that had failed, by the machine's own word.
    pub failed_units: Vec<String>,
}

/// A request that got no config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Refusal {
    /// When the request came.
    pub time: Timestamp,
    /// The IP address that it came from.
    pub address: String,
    /// Why it was refused, as one stable word.
    pub reason: String,
    /// Why it was refused, and what to do about it.
    pub message: String,
}

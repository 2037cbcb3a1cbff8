//! The stable words by which conditions, Events, diagnostics and metrics say why.

use serde::Serialize;
use strum::{Display, EnumString, IntoStaticStr};

use crate::words::impl_words;

/// Why something is as it is. Programs and alerts match on these words, so a variant is never renamed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[non_exhaustive]
pub enum Reason {
    // Files and manifests
    /// A map has the same key twice.
    DuplicateKey,
    /// Two manifests define the same object.
    DuplicateObject,
    /// A file that held objects is now empty, or a named file or tree has just lost content.
    FileEmptied,
    /// A manifest, or a file that one names, keeps changing.
    FileUnsettled,
    /// A folder that held manifests has none, as when it is not mounted.
    FolderEmptied,
    /// An object has just vanished from a folder, and its removal does not count yet.
    ManifestMissing,
    /// A file is not UTF-8 or UTF-16 text.
    InvalidEncoding,
    /// A document is meant for Kindling, but cannot be read as an object.
    InvalidManifest,
    /// A file of the state folder is damaged.
    InvalidState,
    /// The text is not YAML or JSON.
    InvalidSyntax,
    /// The input passes a stated limit.
    LimitExceeded,
    /// A folder has a kustomization, which Kindling does not build.
    NeedsKustomize,
    /// A local file is named where there is no folder, as on a cluster.
    NeedsFolder,
    /// The input holds no object and no Ignition config.
    NothingToCheck,
    /// The state folder cannot be written.
    StateUnwritable,
    /// There are more problems than are listed.
    TooManyProblems,
    /// A file or folder cannot be read. This can pass with no edit.
    Unreadable,

    // Fields of any object
    /// A label selector is missing or malformed.
    InvalidSelector,
    /// A field has a value that it does not allow.
    InvalidValue,
    /// A required field is absent.
    MissingField,
    /// A field is not in the schema.
    UnknownField,
    /// No pool or machine uses the object or file.
    Unused,
    /// A field has a value of another type.
    WrongType,

    // Ignition configs
    /// A Butane config is where an Ignition config belongs.
    ButaneConfig,
    /// The `ignition` setting has a key that is spelt as in Butane.
    ButaneField,
    /// A Butane config is for Flatcar, on a machine that is taken for CoreOS because no layer gives `os`.
    ButaneWithoutOs,
    /// A certificate authority is not PEM.
    CaNotPem,
    /// A `data:` URL in `ignition.config` holds no Ignition config.
    ChildNotAConfig,
    /// Two fields exclude each other.
    ConflictingFields,
    /// A filesystem would overwrite a disk's partitions, or be overwritten.
    DataOverwritten,
    /// A list has two entries with the same key.
    Duplicate,
    /// A payload does not have its stated hash.
    HashMismatch,
    /// A hash is not hexadecimal.
    HashNotHex,
    /// Ignition would ignore the field.
    IgnoredField,
    /// A proxy for https URLs is reached over plain HTTP.
    InsecureProxy,
    /// A certificate is cut short, or has text after it.
    InvalidCertificate,
    /// A `data:` URL in `ignition.config` holds a config that Ignition refuses.
    InvalidChild,
    /// A payload's compression is unknown, or is not the stated one.
    InvalidCompression,
    /// A filesystem entry breaks one of Ignition's rules.
    InvalidFilesystem,
    /// A hash is malformed.
    InvalidHash,
    /// A label is too long, or has a character that is not allowed.
    InvalidLabel,
    /// A LUKS entry breaks one of Ignition's rules.
    InvalidLuks,
    /// A file's mode is out of range.
    InvalidMode,
    /// A partition breaks one of Ignition's rules.
    InvalidPartition,
    /// A path is not absolute or not clean.
    InvalidPath,
    /// A RAID entry breaks one of Ignition's rules.
    InvalidRaid,
    /// A systemd unit's name or contents are malformed.
    InvalidUnit,
    /// Ignition cannot use the URL.
    InvalidUrl,
    /// NetworkManager would skip a keyfile for its mode, owner or name.
    KeyfileSkipped,
    /// The image has a link where Ignition needs a directory.
    LinkedPath,
    /// A mode looks like octal digits written as a decimal number.
    ModeMeantAsOctal,
    /// A unit is enabled, but has no `[Install]` section.
    NoInstallSection,
    /// A config of spec 2 has no equivalent in spec 3.
    NotConvertible,
    /// The config needs a newer spec than the one asked for.
    NotExpressible,
    /// A list has null where an object belongs.
    NullObject,
    /// Two entries claim the same path.
    PathConflict,
    /// The image has something at the path, and the entry does not overwrite it.
    PathExists,
    /// The image does not allow writing at the path.
    ReadOnlyPath,
    /// Ignition would make a directory in a user's home for root.
    RootOwnedParent,
    /// The spec ignores a mode's setuid, setgid or sticky bit.
    SpecialModeIgnored,
    /// The initramfs needs Tang on every boot, and has the static network only on the first.
    TangUnreachable,
    /// A payload decompresses past the limit.
    TooLarge,
    /// The Ignition spec is not one that Kindling knows.
    UnknownSpec,

    // Host settings
    /// A name or address is not among those that the Machine reports.
    AddressMismatch,
    /// The machine waits for an address from a pool.
    AddressPending,
    /// A layer asks for an address from a pool, which only a cluster can give.
    AddressPoolInFolder,
    /// The network settings are valid, but probably not what was meant.
    DoubtfulNetwork,
    /// The time settings are valid, but probably not what was meant.
    DoubtfulTime,
    /// Another machine has the same IP address.
    DuplicateAddress,
    /// Another machine has the same hostname.
    DuplicateHostname,
    /// Another machine has the same MAC address.
    DuplicateMAC,
    /// The hostname is malformed.
    InvalidHostname,
    /// A kernel argument is malformed.
    InvalidKernelArgument,
    /// The netboot settings are malformed, or do not suit the machine.
    InvalidNetboot,
    /// The network settings are malformed, or contradict each other.
    InvalidNetwork,
    /// The proxy settings are malformed.
    InvalidProxy,
    /// An SSH key is malformed.
    InvalidSSHKey,
    /// A template is malformed, or fails when it is expanded.
    InvalidTemplate,
    /// The time settings are malformed.
    InvalidTime,
    /// The trust bundle holds something other than certificates.
    InvalidTrustBundle,
    /// A setting looks like a template, in an object that does not have `templated`.
    NotTemplated,
    /// A template uses a name that the machine does not have.
    UndefinedName,
    /// The network settings would cost the machine the static address that its provider gives.
    ProviderAddressDisplaced,
    /// The setting has no equivalent on Flatcar.
    UnsupportedOnFlatcar,

    // Layers
    /// The config cannot be served.
    ConfigInvalid,
    /// More than one inventory object matches the machine.
    HostAmbiguous,
    /// The machine waits for an inventory object.
    HostNotFound,
    /// A layer's `ignition.config.replace` would discard the other layers.
    LayersDiscarded,
    /// A required BootProfile does not exist, or does not select the machine.
    ProfileMissing,
    /// A layer is in a Secret, and Secrets are turned off as sources.
    SecretSourcesOff,
    /// A key that `ignitionFrom` names holds no document.
    SourceEmpty,
    /// A key that `ignitionFrom` names holds a pointer.
    SourceIsPointer,
    /// A file, Secret or ConfigMap that a layer names is missing, or lacks its label or key.
    SourceNotFound,
    /// The config can be served, and has no warnings.
    Valid,
    /// The config can be served, and has warnings.
    Warnings,

    // Pools
    /// A layer changes something that the Machine Config Operator manages.
    ConfigDrift,
    /// A managed pool has no ControllerConfig.
    ControllerConfigNotFound,
    /// A managed pool's kubeconfig lacks its URL, token or CA.
    JoinCredentialsMissing,
    /// A manifest has a field or a kind that only the Machine Config Operator carries out.
    NeedsOperator,
    /// The pool selects no MachineConfig.
    PoolEmpty,
    /// The namespace may not use pools.
    PoolForbidden,
    /// There is no pool of that name.
    PoolNotFound,
    /// The server does not serve pools without a token.
    PoolNotServed,
    /// A managed pool's rendered MachineConfig is missing.
    RenderedConfigNotFound,
    /// Earlier releases dropped a repeated kernel argument with this warning. Stored conditions may still have it.
    RepeatDropped,
    /// A rendered config has a file that the server itself must write.
    ReservedPath,
    /// The Machine Config Operator will overwrite a layer's SSH keys.
    SSHKeysManaged,
    /// A pool selects a MachineConfig that has no label.
    Unlabelled,

    // Joining
    /// The setting `join` is malformed, or does not suit the machine.
    InvalidJoin,
    /// The kubeconfig of the cluster to join is malformed, or is not safe to use.
    InvalidKubeconfig,
    /// The cluster to join cannot be reached, or refuses a request about the join token.
    JoinTokenFailed,
    /// The controller has yet to make or renew the join token.
    JoinTokenPending,
    /// The Machine's Cluster has no control plane to join yet.
    WaitingForControlPlane,

    // Pointers and their Secrets
    /// A Secret that was handed to Kindling cannot be adopted.
    AdoptionFailed,
    /// The pointer's spec is too old for its compression.
    CompressionUnsupported,
    /// The Secret is usable.
    Issued,
    /// The BootConfig's Machine is gone.
    MachineDeleted,
    /// The system gave no random bytes for a token.
    NoRandomness,
    /// The Secret does not hold a pointer.
    NotAPointer,
    /// The pointer has been written to its Secret.
    PointerIssued,
    /// The pointer's spec is newer than the boot image's.
    PointerUnreadable,
    /// Someone else's Secret has the name.
    SecretConflict,
    /// The Secret lacks the key that the provider reads.
    SecretIncomplete,
    /// The Secret is gone.
    SecretMissing,
    /// The Secret no longer holds the token that was issued.
    TokenLost,
    /// The pointer passes the provider's limit on user data.
    UserDataTooLarge,
    /// The API server refused a write.
    WriteRefused,

    // Providers
    /// A Cluster API Machine names a BootConfig whose Secret was adopted.
    AdoptedSecret,
    /// A restored Machine waits for its BootConfig.
    AwaitingRestore,
    /// The machine has no BootConfig.
    BootConfigMissing,
    /// A ControlPlaneMachineSet owns the Machine, so it cannot have a Secret of its own.
    ControlPlaneMachineSet,
    /// The provider fails a Machine for good if its Secret does not exist yet.
    FailsWithoutSecret,
    /// A MachinePool owns the BootConfig.
    MachinePoolUnsupported,
    /// A pool or shared BootConfig has the Machine's name.
    NameConflict,
    /// No controller has seen the BootConfig.
    NoController,
    /// The Machine names no user-data Secret.
    NoUserData,
    /// Cluster API has not paused the BootConfig.
    NotPaused,
    /// The Machine has another bootstrap provider.
    OtherProvider,
    /// The API server refuses the patch that points the Machine at its Secret.
    PatchRefused,
    /// Cluster API has paused the BootConfig or its Cluster.
    Paused,
    /// A Secret has the name that Machines use to ask for one of their own.
    PlaceholderExists,
    /// A Cluster API Machine names a shared BootConfig.
    SharedBootConfig,
    /// GCP's metadata item `user-data` takes the Secret's place.
    UserDataOverridden,
    /// The BootConfig waits for its Cluster API Machine.
    WaitingForOwner,
    /// The Machine names its Secret in a field that its provider does not read.
    WrongField,

    // Certificates
    /// The CA cannot be read or used.
    CAInvalid,
    /// The CA's Secret is gone.
    CAMissing,
    /// The CA bundle is missing, or holds no certificate.
    CANotFound,
    /// The serving certificate or its CA has expired.
    CertificateExpired,
    /// The CA bundle does not verify the serving certificate.
    CertificateUntrusted,
    /// The serving certificate does not name the server's host.
    NameMissing,
    /// The certificate, the server or a profile's templates could not be checked.
    NotChecked,
    /// The machine's pointer has a CA that no longer verifies the server.
    StaleCA,
    /// Machines will accept the serving certificate.
    Verified,

    // Requests and the boot history
    /// The machine has been approved.
    Approved,
    /// A kernel, image or ISO that the machine boots from is missing from the assets, or does not suit it.
    AssetUnusable,
    /// The machine has reported that it has started up.
    Booted,
    /// The machine's config is no longer the one that it fetched.
    ConfigChanged,
    /// Someone has shown a token that has ended.
    EndedTokenUsed,
    /// The token has expired.
    Expired,
    /// The machine has fetched its config.
    Fetched,
    /// The machine's disk has been written.
    Installed,
    /// Rendering failed through a fault of Kindling's.
    InternalError,
    /// The machine's Node has joined.
    Joined,
    /// The machine has fetched its config, and has not reported its boot.
    NeverBooted,
    /// The machine's fetch is overdue.
    NeverFetched,
    /// The machine has fetched its config, and its Node is overdue.
    NeverJoined,
    /// The machine waits for approval.
    NotApproved,
    /// The server cannot vouch for its cache.
    NotReady,
    /// The fetch is overdue, but no Machine waits for it.
    Overdue,
    /// The server refused the machine's request.
    Refused,
    /// The server answers, but is not ready.
    ServerNotReady,
    /// The server does not answer.
    ServerUnreachable,
    /// The machine's next step is overdue.
    Stalled,
    /// The token has expired, or its Node has joined.
    TokenEnded,
    /// The machine has started up, and reports that some of its units failed.
    UnitsFailed,
    /// The token is not the machine's, or has been replaced.
    WrongToken,
}

impl_words!(Reason);

impl Reason {
    /// The reasons that say that a step of the first boot is late.
    pub const OVERDUE: [Self; 3] = [Self::NeverFetched, Self::NeverBooted, Self::NeverJoined];
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_stored_printed_and_read_under_its_name() {
        let reason = Reason::DuplicateMAC;
        assert_eq!(reason.to_string(), "DuplicateMAC");
        assert_eq!(serde_json::json!(reason), "DuplicateMAC");
        assert_eq!("DuplicateMAC", reason);
        assert_ne!(String::from("Duplicate"), reason);
        assert_eq!(Reason::parse("DuplicateMAC"), Some(reason));
        assert_eq!(Reason::parse("DuplicateMac"), None);
    }
}

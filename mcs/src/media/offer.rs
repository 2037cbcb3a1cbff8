//! Decides whether a machine may have its archive now, and makes it.

use std::net::IpAddr;

use kindling_render::media;
use kindling_schemas::ignition::Spec;
use kindling_schemas::kinds::Secret;
use kindling_schemas::kinds::settings::Compression;
use kindling_schemas::pointer::{SECRET_KEYS, TOKEN_KEY};
use kindling_schemas::world::MachineInputs;
use kindling_schemas::{Key, Reason, Token, Write, names};
use kindling_store::WriteError;
use serde_json::json;

use crate::boot;
use crate::refusal::{BootRefusal, Unavailable};
use crate::reports::{Medium, request_from};
use crate::state::ServerState;

/// A machine whose fetch would be answered, with its pointer.
pub(super) struct Offer {
    pub(super) inputs: MachineInputs,
    pub(super) token: Token,
    pointer: String,
}

/// Why a machine gets no archive.
#[derive(derive_more::From)]
pub(super) enum Withheld {
    /// It is past its network boot.
    StartsFromDisk,
    /// It has to wait.
    Refused(BootRefusal),
}

impl From<Unavailable> for Withheld {
    fn from(cause: Unavailable) -> Self {
        Self::Refused(BootRefusal::NotReady(cause))
    }
}

/// Returns whether the machine is past its network boot. A stale cache can say so safely.
pub(super) fn starts_from_disk(server: &ServerState, key: &Key) -> bool {
    boot::cached_inputs(&server.store, key).is_some_and(|inputs| is_past_boot(server, &inputs))
}

fn is_past_boot(server: &ServerState, inputs: &MachineInputs) -> bool {
    let config = &inputs.config;
    let unwritten = server
        .reports
        .first_fetch(&config.meta.key, &config.body.round_id());
    inputs.starts_from_disk(unwritten.is_some())
}

/// Returns the token and the pointer in the machine's Secret.
fn user_data(server: &ServerState, key: &Key) -> Option<(Token, String)> {
    let secret_key = key.sibling(&names::secret_name(&key.name));
    let secret = server.store.world().get::<Secret>(&secret_key)?;
    let data = &secret.body.data;
    let pointer = SECRET_KEYS.into_iter().find_map(|key| data.text(key))?;
    Some((Token::new(data.text(TOKEN_KEY)?), pointer.into()))
}

impl Offer {
    /// Makes every check of a fetch, so that no disk is wiped for a config that would then be refused.
    pub(super) async fn new(server: &ServerState, key: &Key) -> Result<Self, Withheld> {
        let no_pointer = || {
            let message = "the server has no current user-data Secret for this machine; see the condition Ready, \
                           and check that the server may list Secrets";
            Withheld::from(Unavailable::new(Reason::NotReady, message))
        };
        let (token, pointer) = user_data(server, key).ok_or_else(no_pointer)?;
        let inputs = match boot::admit(server, key, &token).await {
            Ok((inputs, true)) => inputs,
            // The token is being replaced, and the cache has only one of the two writes.
            Ok((_, false)) | Err(BootRefusal::WrongToken) => return Err(no_pointer()),
            Err(refusal) => return Err(refusal.into()),
        };
        // Ignition asks for its own spec, which is not known yet, and is often newer than the pointer's.
        server
            .configs
            .machine(inputs.clone(), Spec::LATEST, Compression::None)
            .await?;
        Ok(Self {
            inputs,
            token,
            pointer,
        })
    }

    pub(super) fn archive(&self) -> Result<Vec<u8>, Withheld> {
        let target = self
            .inputs
            .installs()
            .then(|| boot::report_target(&self.inputs, &self.token));
        let archive = media::archive(&self.inputs, &self.pointer, target.transpose()?.as_ref());
        Ok(archive.map_err(Unavailable::of)?)
    }

    pub(super) fn kernel_arguments(
        &self,
        medium: media::Medium,
    ) -> Result<Vec<String>, Unavailable> {
        media::kernel_arguments(&self.inputs, medium).map_err(Unavailable::of)
    }

    /// Records that the archive is being handed out. For an installer, that is a write of the very version of the
    /// BootConfig that was checked, so a server that has missed the report of an installation cannot start another.
    pub(super) async fn hand_out(
        &self,
        server: &ServerState,
        medium: Medium,
        peer: IpAddr,
    ) -> Result<(), Withheld> {
        if !self.inputs.installs() {
            server.reports.took(&self.inputs.config, medium, peer);
            return Ok(());
        }
        let mut inputs = self.inputs.clone();
        let mut why = "its BootConfig keeps changing".to_owned();
        for delay in boot::recheck_delays() {
            if is_past_boot(server, &inputs) {
                return Err(Withheld::StartsFromDisk);
            }
            let status = json!({"netboot": {medium.to_string(): request_from(peer)}});
            match server
                .store
                .write(&Write::patch_status(&inputs.config, status))
                .await
            {
                Ok(()) => return Ok(()),
                Err(WriteError::Conflict) => tokio::time::sleep(delay).await,
                Err(error) => {
                    why = error.to_string();
                    break;
                }
            }
            inputs = boot::admit(server, &self.inputs.config.meta.key, &self.token)
                .await?
                .0;
            // The archive that is about to be sent was made from the first version.
            if inputs.digest() != self.inputs.digest()
                || inputs.config.body.round_id() != self.inputs.config.body.round_id()
            {
                break;
            }
        }
        let message = format!("cannot make sure that the machine is not installed already: {why}");
        Err(Unavailable::new(Reason::NotReady, message).into())
    }
}

//! Why a request gets no config: what the client is told, what is counted, and what the operator is shown.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use kindling_schemas::diagnostic::summary;
use kindling_schemas::ignition::Spec;
use kindling_schemas::{Diagnostic, Key, Reason};

use crate::metrics::FetchResult;
use crate::response;

/// A reason and a message, as a 503 and a BootConfig's `lastRefusal` give them.
#[derive(Clone)]
pub(crate) struct Unavailable {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Unavailable {
    pub(crate) fn new(reason: impl Into<&'static str>, message: impl ToString) -> Self {
        Self {
            reason: reason.into(),
            message: message.to_string(),
        }
    }

    /// Takes the first error's reason, and sums all of them up.
    pub(crate) fn of(errors: Vec<Diagnostic>) -> Self {
        let reason = errors
            .first()
            .map_or(Reason::ConfigInvalid.as_str(), |error| error.reason);
        Self::new(reason, summary(&errors))
    }

    /// Logs `why` and leaves it out. It names objects and files, which a client without a token must not learn.
    pub(crate) fn not_ready(why: &str) -> Self {
        tracing::debug!("not ready: {why}");
        Self::new(
            Reason::NotReady,
            "the server's inputs are incomplete or out of date; its log says why",
        )
    }

    pub(crate) fn response(&self) -> Response {
        response::text(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{}: {}", self.reason, self.message),
        )
    }
}

/// Why a request to `/boot` is refused.
pub(crate) enum BootRefusal {
    NoToken,
    UnknownMachine,
    WrongToken,
    TokenEnded,
    NotApproved,
    UnknownSpec,
    /// A layer may be missing from the cache.
    NotReady(Unavailable),
    /// As `NotReady`, but the cause normally ends within moments.
    Pending(Unavailable),
    /// The machine's config cannot be rendered in this spec.
    RenderError(Spec, Unavailable),
}

impl BootRefusal {
    /// Returns what to count, and the cause to report on the BootConfig `key`.
    pub(crate) fn describe(self, key: &Key) -> (FetchResult, Option<Unavailable>) {
        let (result, reason, message) = match self {
            Self::NoToken => return (FetchResult::NoToken, None),
            Self::UnknownMachine => return (FetchResult::Unknown, None),
            Self::NotReady(cause) | Self::Pending(cause) => return (FetchResult::NotReady, Some(cause)),
            Self::RenderError(spec, cause) => return (FetchResult::RenderError(spec), Some(cause)),
            Self::WrongToken => (
                FetchResult::Unknown,
                Reason::WrongToken,
                "the token is not this machine's, or has been replaced; launch the machine with the Secret as it is now".into(),
            ),
            Self::TokenEnded => (
                FetchResult::TokenEnded,
                Reason::TokenEnded,
                format!("the token has ended. If that was the machine, run `kindling rearm {key}`; if not, it has leaked"),
            ),
            Self::NotApproved => (
                FetchResult::NotApproved,
                Reason::NotApproved,
                format!("the machine waits for approval; run `kindling approve {key}`"),
            ),
            Self::UnknownSpec => (
                FetchResult::UnknownSpec,
                Reason::UnknownSpec,
                "the client asks for a spec other than 2.2 or 3.x; use another boot image".into(),
            ),
        };
        (
            result,
            Some(Unavailable {
                reason: reason.into(),
                message,
            }),
        )
    }

    /// Returns the response to what [`describe`](Self::describe) has returned.
    pub(crate) fn response(result: FetchResult, cause: Option<&Unavailable>) -> Response {
        match (result, cause) {
            (FetchResult::NoToken, _) => {
                let response = response::text(
                    StatusCode::UNAUTHORIZED,
                    "send the token of the machine's pointer",
                );
                ([(WWW_AUTHENTICATE, "Bearer")], response).into_response()
            }
            // A client without a live token learns nothing. The 5xx keeps Ignition trying, so that the boot goes
            // on once the operator has fixed the cause.
            (FetchResult::Unknown | FetchResult::TokenEnded, _) | (_, None) => response::text(
                StatusCode::NETWORK_AUTHENTICATION_REQUIRED,
                "no machine has this name and token",
            ),
            (_, Some(cause)) => cause.response(),
        }
    }
}

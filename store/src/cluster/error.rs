//! How a request to the API server can fail.

use std::error::Error;
use std::time::Duration;

use http::StatusCode;

/// A longer `Retry-After` is cut to this, so that one wrong header cannot stop a daemon for days.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ApiError {
    #[error("{0}")]
    NotFound(String),
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Forbidden(String),
    /// The API server has forgotten the resource version that was asked for.
    #[error("the resource version is too old")]
    Expired,
    /// The same request would be refused again.
    #[error("{0}")]
    Refused(String),
    /// The same request may succeed later. A write may have been carried out all the same.
    #[error("{message}")]
    Transient {
        message: String,
        retry_after: Duration,
    },
}

impl ApiError {
    pub(super) fn transient(message: impl Into<String>) -> Self {
        Self::Transient {
            message: message.into(),
            retry_after: Duration::ZERO,
        }
    }

    pub(super) fn of_status(code: StatusCode, message: String, retry_after: Duration) -> Self {
        match code.as_u16() {
            403 => Self::Forbidden(message),
            404 => Self::NotFound(message),
            409 => Self::Conflict,
            410 => Self::Expired,
            // A 401 says nothing about the request, and ends when the kubelet renews the pod's token.
            401 | 408 | 429 | 500.. => Self::Transient {
                message,
                retry_after: retry_after.min(LONGEST_RETRY_AFTER),
            },
            _ => Self::Refused(message),
        }
    }

    /// Returns how long the API server has asked us to wait, which is zero if it has not.
    pub(super) fn retry_after(&self) -> Duration {
        match self {
            Self::Transient { retry_after, .. } => *retry_after,
            _ => Duration::ZERO,
        }
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        Self::transient(format!("cannot reach the API server: {cause}"))
    }
}

/// The parser's own message is dropped, because it can quote a Secret.
impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        let column = error.column();
        Self::transient(format!(
            "the API server's answer is unreadable at column {column}"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_about_the_request_itself_is_a_refusal() {
        let of = |code, seconds| {
            let code = StatusCode::from_u16(code).unwrap();
            ApiError::of_status(code, String::new(), Duration::from_secs(seconds))
        };
        for code in [401, 408, 429, 500, 502, 503, 504] {
            assert_eq!(of(code, 7).retry_after(), Duration::from_secs(7), "{code}");
        }
        for code in [400, 405, 413, 422] {
            assert_eq!(of(code, 7), ApiError::Refused(String::new()), "{code}");
        }
        assert_eq!(of(429, u64::MAX).retry_after(), LONGEST_RETRY_AFTER);
    }
}

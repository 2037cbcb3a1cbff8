//! The folder of kernels, images and ISOs.

use std::path::{Component, Path, PathBuf};

use axum::body::Body;
use axum::response::Response;
use http::header::CONTENT_LENGTH;
use http::{Request, StatusCode};
use kindling_schemas::Reason;
use kindling_schemas::resolve::Given;
use tower::ServiceExt;
use tower_http::services::ServeFile;

use crate::accept::header;
use crate::connection::Download;
use crate::refusal::Unavailable;

/// The folder of `--assets`, if one was given.
#[derive(Default)]
pub(crate) struct Assets(pub(crate) Option<PathBuf>);

impl Assets {
    /// Returns the regular file at this path, unless the path or a link in it leaves the folder or is hidden.
    ///
    /// Hidden names are refused so that neither a `.git` nor the state folder `.kindling` can be served.
    pub(super) async fn find(&self, path: &str) -> Option<PathBuf> {
        // The folder itself may be a link that a release of new images moves.
        let root = tokio::fs::canonicalize(self.0.as_ref()?).await.ok()?;
        let asked = Some(Path::new(path)).filter(|path| is_plain(path))?;
        let found = tokio::fs::canonicalize(root.join(asked)).await.ok()?;
        let is_file = tokio::fs::metadata(&found).await.ok()?.is_file();
        (is_file && is_plain(found.strip_prefix(&root).ok()?)).then_some(found)
    }

    /// Finds the file that a setting names.
    pub(super) async fn named_by(&self, path: &Given<String>) -> Result<PathBuf, Unavailable> {
        let (message, hint) = match self.0 {
            Some(_) => (
                "is not a file in the server's --assets",
                "put it there, and not as a link to elsewhere",
            ),
            None => (
                "is a path, but the server has no assets",
                "start it with --assets DIR",
            ),
        };
        self.find(&path.value).await.ok_or_else(|| {
            let message = format!("{:?} {message}", path.value);
            Unavailable::of(vec![path.origin.error(
                Reason::AssetUnusable,
                message,
                hint,
            )])
        })
    }
}

fn is_plain(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b".")))
}

/// Answers a GET or HEAD for a file, or for a range of it.
pub(super) async fn send(file: &Path, request: Request<Body>) -> Response {
    let Ok(response) = ServeFile::new(file).oneshot(request).await;
    let mut response = response.map(Body::new);
    if matches!(
        response.status(),
        StatusCode::OK | StatusCode::PARTIAL_CONTENT
    ) {
        let bytes = header(response.headers(), CONTENT_LENGTH)
            .parse()
            .unwrap_or_default();
        response.extensions_mut().insert(Download { bytes });
    }
    response
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[tokio::test]
    async fn no_path_or_link_leaves_the_folder_or_reaches_a_hidden_file() {
        let dir = tempfile::tempdir().unwrap();
        let (root, outside) = (dir.path().join("assets"), dir.path().join("secret"));
        for folder in ["fcos", ".kindling"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        for file in [
            root.join("fcos/kernel"),
            root.join(".kindling/ca.key"),
            outside.clone(),
        ] {
            fs::write(file, "").unwrap();
        }
        for (target, link) in [
            ("fcos/kernel", "latest"),
            ("../secret", "out"),
            ("..", "up"),
            (".kindling", "state"),
        ] {
            symlink(target, root.join(link)).unwrap();
        }
        let assets = Assets(Some(root));
        for path in ["fcos/kernel", "latest"] {
            assert!(
                assets
                    .find(path)
                    .await
                    .is_some_and(|it| it.ends_with("fcos/kernel"))
            );
        }
        let absolute = outside.to_str().unwrap();
        for path in [
            "",
            "fcos",
            "../secret",
            "fcos/../latest",
            absolute,
            "out",
            "up/secret",
            ".kindling/ca.key",
            "state/ca.key",
            "a\0",
        ] {
            assert_eq!(assets.find(path).await, None, "{path:?}");
        }
    }
}

//! Styles, scripts and icons. Their address changes with them, so a browser may keep them.

use std::sync::LazyLock;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use cairn_repo::hex;
use sha2::{Digest, Sha256};

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Assets;

pub(super) static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = Sha256::new();
    for file in Assets::iter().filter_map(|name| Assets::get(&name)) {
        hasher.update(file.metadata.sha256_hash());
    }
    format!("/assets/{}", hex(&hasher.finalize()[..6]))
});

/// A page of another release gets this release's assets, which is better than none.
pub(super) fn respond(path: &str) -> Option<Response> {
    let (_, name) = path.strip_prefix("/assets/")?.split_once('/')?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let caching =
        if path.starts_with(&*FOLDER) { "max-age=31536000, immutable" } else { "no-store" };
    Some(
        ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, caching)], Assets::get(name)?.data)
            .into_response(),
    )
}

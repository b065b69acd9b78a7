//! Styles, scripts and icons. Their address changes with them, so a browser may keep them.

use std::sync::LazyLock;

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use sha2::{Digest, Sha256};

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Assets;

pub(super) static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let files = Assets::iter().filter_map(|name| Assets::get(&name));
    let hash =
        files.fold(Sha256::new(), |all, it| all.chain_update(it.metadata.sha256_hash())).finalize();
    hash.iter().take(6).fold("/assets/".to_owned(), |path, byte| path + &format!("{byte:02x}"))
});

/// A page of another release gets this one's, which is better than none.
pub(super) fn answer(path: &str) -> Option<Response> {
    let (_, name) = path.strip_prefix("/assets/")?.split_once('/')?;
    let kind = match name.rsplit_once('.')?.1 {
        "css" => "text/css; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    let keep = if path.starts_with(&*FOLDER) { "max-age=31536000, immutable" } else { "no-store" };
    Some(
        ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, keep)], Assets::get(name)?.data)
            .into_response(),
    )
}

//! Storing the images that users and tools give to models, for as long as a session refers to them.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    path::Path,
    time::SystemTime,
};

use cairn_models::{IMAGE_SCHEME, MAX_IMAGE_FILE_BYTES, image_ids};
use serde::Deserialize;

use crate::{
    Authority, CallContext, Error, Operation, Result, clock::KEPT_SECONDS, logging::log_failure,
};

/// Stores an image from the web UI, and returns the line that refers to it.
#[derive(Deserialize)]
pub struct AddImage {
    pub name: String,
    pub base64: String,
}

impl Operation for AddImage {
    const NAME: &'static str = "images add";
    const AUTHORITY: Authority = Authority::User;
    type Reply = String;

    fn run(self, cx: &CallContext) -> Result<String> {
        note_added(
            cx,
            &self.name,
            cx.connection.engine.images().add_base64(&self.name, &self.base64),
        )
    }
}

/// Returns the line that refers to the image. The caller has checked that it may be read.
pub fn add_image_file(cx: &CallContext, name: &str, path: &Path) -> Result<String> {
    let read = || {
        // Opening a FIFO would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(std::io::Error::other("it is not a file"));
        }
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_IMAGE_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let store = cx.connection.engine.images();
    note_added(cx, name, read().map_err(|it| it.to_string()).and_then(|it| store.add(name, &it)))
}

/// The images that the log or the inbox of `session`, or of any session, refers to.
pub fn images_in_use(cx: &CallContext, session: Option<&str>) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    let mut note = |body: &str| ids.extend(image_ids(body).map(str::to_owned));
    cx.store()?.read(|tx| tx.visit_events_with(IMAGE_SCHEME, session, &mut note))?;
    Ok(ids)
}

/// Removes those of `ids` that no session refers to.
pub fn remove_unused_images(cx: &CallContext, ids: &HashSet<String>) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let (store, in_use) = (cx.connection.engine.images(), images_in_use(cx, None)?);
    for (id, path) in ids.iter().filter_map(|id| Some((id, store.path_of(id)?))) {
        // A new time puts off the next look at an image that is in use.
        let outcome = if in_use.contains(id) {
            File::options()
                .append(true)
                .open(path)
                .and_then(|it| it.set_modified(SystemTime::now()))
        } else {
            fs::remove_file(path)
        };
        outcome.map_err(|cause| Error::Io { action: "remove an image", cause })?;
    }
    Ok(())
}

/// Also removes old images that no session got, such as those that an MCP client has read.
fn note_added(
    cx: &CallContext,
    name: &str,
    added: std::result::Result<String, String>,
) -> Result<String> {
    let line =
        added.map_err(|why| Error::Refused(format!("cannot use the image {name}: {why}")))?;
    let folder = cx.connection.engine.images().0.unwrap_or_default();
    let is_old = |file: &fs::DirEntry| {
        let age = file.metadata().and_then(|it| it.modified()).map(|it| it.elapsed());
        age.is_ok_and(|age| age.is_ok_and(|age| age.as_secs() > KEPT_SECONDS as u64))
    };
    let old = folder.read_dir().into_iter().flatten().flatten().filter(is_old);
    let old = old.filter_map(|file| file.file_name().into_string().ok()).collect();
    log_failure("remove old images", remove_unused_images(cx, &old));
    Ok(line)
}

//! Changes a client's file as text, whole or not at all.

use std::{fs, path::PathBuf};

use cairn_repo::{Content, Step, apply_steps, real_path};
use serde_json::{Map, Value};

use super::{Error, Installed};

const BOM: &str = "\u{feff}";

pub(super) struct SettingsFile {
    pub(super) path: PathBuf,
    /// The user's own settings come to hold keys.
    pub(super) is_private: bool,
    pub(super) is_dry_run: bool,
}

impl SettingsFile {
    /// To `edit`, a file that does not exist is empty. A plugin or a project's file that it
    /// empties is removed.
    pub(super) fn edit(
        &self,
        edit: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Installed, Error> {
        let path = &self.path;
        let unusable = |problem: String| Error::Unusable { path: path.clone(), problem };
        // Settings are often links into a repository of dotfiles.
        let real = real_path(path);
        let before = Content::at(&real)?;
        let old = match &before {
            Content::Absent => "",
            Content::File { bytes, .. } => {
                str::from_utf8(bytes).map_err(|_| unusable("it is not in UTF-8".into()))?
            }
            Content::Link(_) => return Err(unusable("it is a link that leads nowhere".into())),
            Content::Folder => return Err(unusable("it is a folder".into())),
        };
        let (bom, old) = old.strip_prefix(BOM).map_or(("", old), |text| (BOM, text));
        let new = edit(old).map_err(unusable)?;
        let changed = new != old;
        if changed && !self.is_dry_run {
            if fs::metadata(path).is_ok_and(|metadata| metadata.permissions().readonly()) {
                return Err(unusable("it is read-only; --dry-run shows the entry to add".into()));
            }
            let is_plugin = path.extension() == Some("js".as_ref());
            let may_remove = is_plugin || !self.is_private && !path.is_symlink();
            let after = if may_remove && sets_nothing(&new) {
                Content::Absent
            } else {
                Content::File {
                    bytes: [bom, &new].concat().into(),
                    mode: self.is_private.then_some(0o600),
                }
            };
            apply_steps(&[Step::Replace { path: real, before, after }])?;
        }
        let entry = edit("").map_err(unusable)?;
        Ok(Installed { path: path.display().to_string(), changed, entry })
    }
}

/// Whether a file has no setting and no comment. Cursor's `version` only names the format.
fn sets_nothing(text: &str) -> bool {
    let is_unset = |(key, value): (&String, &Value)| {
        key == "version" || value.as_object().is_some_and(Map::is_empty)
    };
    text.trim().is_empty()
        || serde_json::from_str::<Map<String, Value>>(text).is_ok_and(|it| it.iter().all(is_unset))
}

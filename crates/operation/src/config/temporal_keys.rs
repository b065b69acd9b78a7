//! The keys and certificates with which Cairn connects to Temporal.

use std::path::PathBuf;

use cairn_models::Key;

use super::{Config, file::read, providers::is_variable_name, temporal::Temporal};

impl Config<'_> {
    /// No error quotes what may be a key.
    pub fn temporal_key(&self) -> Result<Option<Key>, String> {
        let text = match &self.file.temporal {
            Some(Temporal { api_key_file: Some(path), .. }) => {
                self.temporal_file("api_key_file", path)?
            }
            Some(Temporal { api_key_env: Some(name), .. }) => match self.environment.variable(name)
            {
                Some(text) => text.to_owned(),
                None if is_variable_name(name) => {
                    return Err(format!("{name}, which temporal.api_key_env names, is not set"));
                }
                None => {
                    return Err("temporal.api_key_env must name a variable that is set, and not hold the key itself".to_owned());
                }
            },
            _ => return Ok(None),
        };
        Key::new(&text).map(Some).ok_or("Temporal's API key must be one word".to_owned())
    }

    /// Reads the file at `path`, which the `setting` names.
    pub fn temporal_file(&self, setting: &str, path: &str) -> Result<String, String> {
        let path = self.resolve_path(path);
        // The name is left out, since a key may have been typed in its place.
        let folder =
            path.parent().filter(|it| it.is_dir()).map(|it| format!(" in {}", it.display()));
        let missing = format!(
            "temporal.{setting} names no file that can be read{}",
            folder.unwrap_or_default()
        );
        read(&path).ok().flatten().ok_or(missing)
    }

    /// The files with which a command could pose as the user to Temporal.
    pub fn temporal_key_files(&self) -> Vec<PathBuf> {
        let paths = self.file.temporal.iter().flat_map(|it| [&it.api_key_file, &it.tls_key_file]);
        paths.flatten().map(|it| self.resolve_path(it)).collect()
    }
}

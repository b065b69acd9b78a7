//! Ignore files in git's format, stacked from the outermost folder inwards.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::{RepoPath, Warning, decode_text};

pub(crate) const GITIGNORE: &str = ".gitignore";
pub(crate) const CAIRNIGNORE: &str = ".cairnignore";

#[derive(Clone, Default)]
pub(crate) struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    /// The rules that `root` inherits from the folders above it, up to the top of its repository.
    /// Rules that hide the root itself are dropped: the user has asked for that folder.
    pub(crate) fn inherited(root: &Path, file_name: &str) -> Self {
        let is_top = |folder: &Path| folder.join(".git").exists();
        let mut above = Vec::new();
        for (inner, folder) in root.ancestors().zip(root.ancestors().skip(1)) {
            if is_top(inner) {
                break;
            }
            above.push(folder);
        }
        let mut rules = Self::default();
        for folder in above.into_iter().rev() {
            rules = rules.with_file(folder, file_name, &mut Vec::new());
        }
        rules.0.retain(|file| !file.matched_path_or_any_parents(root, true).is_ignore());
        rules
    }

    pub(crate) fn with_file(&self, folder: &Path, name: &str, warnings: &mut Vec<Warning>) -> Self {
        self.with_lines_of(folder, name, |_| true, warnings)
    }

    /// Adds the `.gitignore` of `folder`, except for any rule that hides everything in it.
    pub(crate) fn with_all_but_catch_all(&self, folder: &Path) -> Self {
        let is_narrow = |line: &str| !matches!(line.trim_end(), "*" | "/*" | "**" | "/**" | "**/*");
        self.with_lines_of(folder, GITIGNORE, is_narrow, &mut Vec::new())
    }

    fn with_lines_of(
        &self,
        folder: &Path,
        name: &str,
        keep: impl Fn(&str) -> bool,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let file = folder.join(name);
        let mut rules = self.clone();
        // Like git, follow no link here.
        if !fs::symlink_metadata(&file).is_ok_and(|metadata| metadata.is_file()) {
            return rules;
        }
        let mut warn = |problem: String| {
            warnings.push(Warning::general(format!("{}: {problem}", file.display())));
        };
        let text = fs::read(&file).map(decode_text).unwrap_or_else(|error| {
            warn(error.to_string());
            String::new()
        });
        let mut builder = GitignoreBuilder::new(folder);
        for (index, line) in text.lines().enumerate().filter(|(_, line)| keep(line)) {
            if let Err(error) = builder.add_line(None, &with_literal_braces(line)) {
                warn(format!("line {} is not used: {error}", index + 1));
            }
        }
        match builder.build() {
            Ok(file) => rules.0.push(Arc::new(file)),
            Err(error) => warn(error.to_string()),
        }
        rules
    }

    pub(crate) fn ignores(&self, path: impl FnOnce() -> PathBuf, is_folder: bool) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let path = path();
        let mut verdicts = self.0.iter().rev().map(|file| file.matched(&path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Returns a function that tells whether a path is ignored. It needs no walk, and reads each
/// folder's ignore file once.
pub(crate) fn path_filter(root: &Path, file_name: &str) -> impl FnMut(&RepoPath) -> bool {
    let inherited = Rules::inherited(root, file_name);
    let mut known: HashMap<PathBuf, Rules> = HashMap::new();
    move |path| {
        let mut current = root.to_owned();
        let mut rules = inherited.clone();
        let native = path.to_native();
        let mut parts = native.components().peekable();
        while let Some(part) = parts.next() {
            let read = || rules.with_file(&current, file_name, &mut Vec::new());
            rules = known.entry(current.clone()).or_insert_with(read).clone();
            current.push(part);
            if rules.ignores(|| current.clone(), parts.peek().is_some() || current.is_dir()) {
                return true;
            }
        }
        false
    }
}

/// Escapes braces: git reads `{a,b}` literally, but the glob library would read it as a choice.
fn with_literal_braces(line: &str) -> String {
    let mut escaped = String::with_capacity(line.len());
    for c in line.chars() {
        if matches!(c, '{' | '}') && !escaped.ends_with('\\') {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

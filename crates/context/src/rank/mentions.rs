//! The files that a task names: by path, in a traceback, in a link, or as a module.

use std::sync::LazyLock;

use cairn_repo::{RepoPath, plain_form};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::{
    graph::join,
    index::{FileId, Index},
};

/// A name that fits more files than this, such as `index.js`, names none of them.
const MAX_TIES: usize = 3;
const MODULE_ENDINGS: [&str; 7] = [".py", ".rs", "/mod.rs", ".java", ".kt", ".scala", ".cs"];
const MAX_MENTIONS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub(super) struct Mention {
    /// From 0 to 1: how surely this file is what the task points at.
    pub(super) certainty: f32,
    pub(super) lines: Vec<u32>,
    pub(super) is_path: bool,
}

/// `nearby` is the folder that the user works in.
pub(super) fn find(task: &str, nearby: &RepoPath, index: &Index) -> HashMap<FileId, Mention> {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let path = r#"(?:[^\s"'`()<>:,;#=|*?]|::)+"#;
        Regex::new(&format!(r#"({path})(?:(?::|", line |#L|\()([0-9]{{1,7}}))?"#))
            .expect("the pattern is valid")
    });
    let mut mentions: HashMap<FileId, Mention> = HashMap::default();
    let mut seen = HashSet::default();
    let mut frames = Vec::new();
    for found in PATH.captures_iter(task) {
        let written = found[1].replace('\\', "/");
        let written = written.trim_end_matches(['.', '!', ']']).trim_start_matches("./");
        let line = found.get(2).and_then(|line| line.as_str().parse::<u32>().ok());
        let is_bare_word = !written.contains(['.', '/', ':']);
        if is_bare_word && !written.ends_with("file")
            || seen.len() > MAX_MENTIONS
            || !seen.insert((written.to_owned(), line))
        {
            continue;
        }
        let exact = join(nearby.as_str(), written).filter(|_| !nearby.as_str().is_empty());
        let exact = exact.and_then(|path| index.find(&path));
        let by_path = exact.map_or_else(|| by_path(written, index), |file| vec![file]);
        let is_path = !by_path.is_empty();
        let files = if is_path { by_path } else { by_module(written, index) };
        if files.len() > MAX_TIES {
            continue;
        }
        for file in &files {
            let mention = mentions.entry(*file).or_default();
            mention.certainty =
                mention.certainty.max(if is_path { 1.0 } else { 0.7 } / files.len() as f32);
            mention.is_path |= is_path;
            mention.lines.extend(line);
            if found[0].contains("\", line ") {
                frames.push(*file);
            }
        }
    }
    // A Python traceback ends nearest the fault; its outer frames are mostly the framework's.
    let mut depth = HashSet::default();
    for file in frames.into_iter().rev() {
        if depth.insert(file) {
            mentions.entry(file).or_default().certainty *=
                0.7f32.powi(depth.len() as i32 - 1).max(0.3);
        }
    }
    mentions
}

/// The files that share the longest ending with a path, which may be from another machine.
fn by_path(written: &str, index: &Index) -> Vec<FileId> {
    let parts: Vec<&str> = written.split('/').filter(|part| !part.is_empty()).collect();
    let shared = |file: &FileId| {
        let own = index.path(*file).as_str().rsplit('/');
        own.zip(parts.iter().rev()).take_while(|(a, b)| plain_form(a) == plain_form(b)).count()
    };
    let mut files = parts.last().map(|name| index.ending_in(name)).unwrap_or_default();
    let most = files.iter().map(shared).max().unwrap_or(0);
    // The same name in another folder is another project's file, unless only a prefix differs.
    let is_plausible = |file: &FileId| {
        most >= 2 || parts.len() == 1 || index.path(*file).as_str().matches('/').count() + 1 == most
    };
    files.retain(|file| shared(file) == most && is_plausible(file));
    files
}

/// `shop.stock.Item.count` and `shop::stock::count` may be in `shop/stock.*`.
fn by_module(written: &str, index: &Index) -> Vec<FileId> {
    let parts: Vec<&str> =
        written.split(['.', ':']).filter(|part| !part.is_empty()).take(12).collect();
    let tails = (2..=parts.len()).rev().flat_map(|length| {
        let module = parts[..length].join("/");
        MODULE_ENDINGS.map(|ending| format!("{module}{ending}"))
    });
    tails.map(|tail| index.ending_in(&tail)).find(|files| !files.is_empty()).unwrap_or_default()
}

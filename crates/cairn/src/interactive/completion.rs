//! Completes `/commands` and `@files`.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use cairn_repo::{Roots, locked};
use cairn_terminal::{Completer, Completion};

use super::slash::COMMANDS;

const MAX_FILES: usize = 40;
/// After this long the files are listed anew, since the agent may have made some.
const LISTING_LIFE: Duration = Duration::from_secs(3);

pub(crate) struct Completions {
    /// Each with its slash and its description.
    commands: Vec<(String, String)>,
    roots: Option<Roots>,
    listing: Arc<Mutex<Listing>>,
}

#[derive(Default)]
struct Listing {
    /// Each path, and the same in lower case.
    files: Vec<(String, String)>,
    /// `None` while the files are being listed.
    made_at: Option<Instant>,
}

impl Completions {
    pub(crate) fn for_session(roots: Option<Roots>, workflows: &[(String, String)]) -> Self {
        let own = COMMANDS.iter().map(|it| (it.0.to_owned(), it.2.to_owned()));
        let commands = own
            .chain(workflows.iter().map(|(name, what)| (format!("/{name}"), what.clone())))
            .collect();
        Self { commands, ..Self::of_files(roots) }
    }

    pub(crate) fn of_files(roots: Option<Roots>) -> Self {
        let this = Self { commands: Vec::new(), roots, listing: Arc::default() };
        this.list_files();
        this
    }

    /// Lists on another thread, so that typing never waits for a large repository.
    fn list_files(&self) {
        let (Some(roots), listing) = (self.roots.clone(), self.listing.clone()) else { return };
        thread::spawn(move || {
            let names = roots.list().files.into_iter().map(|it| it.to_string());
            let files = names.map(|it| (it.clone(), it.to_lowercase())).collect();
            *locked(&listing) = Listing { files, made_at: Some(Instant::now()) };
        });
    }

    fn files(&self, typed: &str) -> Vec<Completion> {
        let mut listing = locked(&self.listing);
        if listing.made_at.take_if(|it| it.elapsed() > LISTING_LIFE).is_some() {
            self.list_files();
        }
        let typed = typed.trim_start_matches('"').to_lowercase();
        let ranked = listing
            .files
            .iter()
            .filter_map(|(path, lower)| Some((rank(lower, &typed)?, path.len(), path)));
        let mut found: Vec<_> = ranked.collect();
        // Scattered letters match nearly anything, so they count only if nothing else does.
        if found.iter().any(|it| it.0 < Match::Scattered) {
            found.retain(|it| it.0 < Match::Scattered);
        }
        found.sort_unstable();
        let mention = |path: &str| {
            if path.contains(char::is_whitespace) {
                format!("@\"{path}\"")
            } else {
                format!("@{path}")
            }
        };
        found
            .iter()
            .take(MAX_FILES)
            .map(|it| Completion { text: mention(it.2), description: None })
            .collect()
    }
}

impl Completer for Completions {
    fn complete(&self, word: &str, is_first: bool) -> Vec<Completion> {
        if let Some(typed) = word.strip_prefix('@') {
            return self.files(typed);
        }
        let is_match =
            |it: &&(String, String)| is_first && word.starts_with('/') && it.0.starts_with(word);
        let completion = |(name, what): &(String, String)| Completion {
            text: name.clone(),
            description: Some(what.clone()),
        };
        self.commands.iter().filter(is_match).map(completion).collect()
    }
}

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    StartOfName,
    InName,
    InPath,
    Scattered,
}

fn rank(path: &str, typed: &str) -> Option<Match> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut letters = path.chars();
    Some(match name.find(typed) {
        Some(0) => Match::StartOfName,
        Some(_) => Match::InName,
        None if path.contains(typed) => Match::InPath,
        None if typed.chars().all(|wanted| letters.any(|it| it == wanted)) => Match::Scattered,
        None => return None,
    })
}

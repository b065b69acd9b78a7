//! Turns the paths that a user typed into files.

use std::{cell::OnceCell, ffi::OsStr, path::Path};

use globset::GlobBuilder;

use crate::{
    Access, Error, LineRange, Listing, RepoPath, Result, Roots, Skipped, Stamp, Warning,
    list::describe_link, plain_form, platform,
};

/// A file to work on.
#[derive(Clone, Debug)]
pub struct Target {
    pub path: RepoPath,
    /// No ranges stand for the whole file.
    pub ranges: Vec<LineRange>,
    pub access: Access,
    /// The file's stamp, if a watcher knows it.
    pub(crate) stamp: Option<Stamp>,
}

impl Target {
    /// The whole of a file.
    pub fn new(path: RepoPath, access: Access) -> Self {
        Self { path, ranges: Vec::new(), access, stamp: None }
    }
}

#[derive(Debug, Default)]
pub struct Located {
    /// The files in the order typed, each once.
    pub targets: Vec<Target>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

impl Roots {
    /// Each argument is a file, a folder, `FILE:RANGES` or a glob, tried in that order, so that a
    /// literal name always wins. No argument means every file.
    pub fn locate(&self, arguments: &[impl AsRef<OsStr>]) -> Result<Located> {
        let mut locator = self.locator();
        if arguments.is_empty() {
            locator.found.add(self.list());
        }
        for argument in arguments {
            let outcome = locator.locate(argument.as_ref());
            self.check_cancellation()?;
            outcome?;
        }
        self.check_cancellation()?;
        let mut found = locator.found;
        if let Some(listing) = locator.listing.take() {
            found.warnings.extend(listing.warnings);
        }
        if arguments.len() > 1 {
            found.merge_repeats();
        }
        Ok(found)
    }

    pub fn locator(&self) -> Locator<'_> {
        Locator { roots: self, listing: OnceCell::new(), found: Located::default() }
    }

    /// Finds the one file that `argument` names, with any line ranges.
    pub fn locate_file(&self, argument: &OsStr) -> Result<Target> {
        self.locator().file(argument)
    }

    /// Builds the error for a missing path, suggesting the most similar path that exists.
    pub fn not_found(&self, typed: &str) -> Error {
        self.not_found_among(typed, &self.list())
    }

    fn not_found_among(&self, typed: &str, listing: &Listing) -> Error {
        let is_range = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let path =
            typed.rsplit_once(':').filter(|(_, end)| is_range(end)).map_or(typed, |(path, _)| path);
        if let Err(error @ Error::OutsideRoots { .. }) = self.resolve(Path::new(path)) {
            return error;
        }
        let name = plain_form(path.rsplit('/').next().unwrap_or(path)).to_lowercase();
        let is_near = |file: &&RepoPath| {
            let own = plain_form(file.name());
            own.len().abs_diff(name.len()) <= 2
                && strsim::osa_distance(&own.to_lowercase(), &name) <= (name.len() / 5).min(2)
        };
        let near = listing.files.iter().filter(is_near);
        let nearest = near.min_by_key(|file| strsim::levenshtein(file.as_str(), path)).cloned();
        Error::NotFound { path: path.to_owned(), nearest }
    }
}

/// Locates arguments one at a time, so that each can fail alone. It lists the files at most once.
pub struct Locator<'a> {
    roots: &'a Roots,
    /// The listing is made only when needed, so that naming one file in a huge tree stays quick.
    listing: OnceCell<Listing>,
    found: Located,
}

impl Locator<'_> {
    pub fn files(&mut self, argument: &OsStr) -> Result<Located> {
        let outcome = self.locate(argument);
        let found = std::mem::take(&mut self.found);
        self.roots.check_cancellation()?;
        outcome?;
        Ok(found)
    }

    pub fn file(&mut self, argument: &OsStr) -> Result<Target> {
        let Located { mut targets, mut skipped, .. } = self.files(argument)?;
        match (targets.pop(), skipped.pop()) {
            (Some(target), _) if target.access == Access::Named => Ok(target),
            (None, Some(only)) if skipped.is_empty() => Err(only.into()),
            _ => Err(Error::NotOneFile(argument.to_string_lossy().into_owned())),
        }
    }

    fn locate(&mut self, argument: &OsStr) -> Result<()> {
        if let Some(path) = self.roots.find(argument.as_ref())? {
            if self.roots.native(&path).is_dir() {
                self.add_folder(&path);
            } else {
                self.found.targets.push(Target::new(path, Access::Named));
            }
            return Ok(());
        }
        let bytes = argument.as_encoded_bytes();
        if let Ok(link) = self.roots.resolve_entry(argument.as_ref())
            && self.roots.native(&link).is_symlink()
        {
            let (root, relative) = self.roots.owner(&link);
            self.found.skipped.push(Skipped { path: link, ..describe_link(root, &relative) });
            return Ok(());
        }
        let colon = memchr::memrchr(b':', bytes).filter(|colon| *colon > 0);
        if let Some(colon) = colon
            && let Some(path) = self.roots.find(&platform::path_from_bytes(&bytes[..colon]))?
        {
            let range = String::from_utf8_lossy(&bytes[colon + 1..]).into_owned();
            if self.roots.native(&path).is_dir() {
                return Err(Error::BadRange { range, problem: "a folder has no lines" });
            }
            let ranges = LineRange::parse_list(&range)?;
            self.found.targets.push(Target { ranges, ..Target::new(path, Access::Named) });
            return Ok(());
        }
        self.add_matches(&argument.to_string_lossy())
    }

    fn add_folder(&mut self, folder: &RepoPath) {
        let mut inside = self.listing().filtered(|path| path.is_within(folder));
        // Naming a submodule or an ignored folder asks for what is in it.
        if inside.files.is_empty() && folder != &RepoPath::default() {
            inside = self.roots.list_as_own_root(folder);
        }
        self.found.add(inside);
    }

    fn add_matches(&mut self, typed: &str) -> Result<()> {
        // A name that is not UTF-8 can be typed the way that Cairn shows it.
        if let Some(path) = self.listing().files.iter().find(|path| path.as_str() == typed).cloned()
        {
            self.found.targets.push(Target::new(path, Access::Named));
            return Ok(());
        }
        let is_glob = typed.contains(['*', '?', '[', '{']);
        let glob = GlobBuilder::new(&plain_form(typed.trim_start_matches("./")))
            .literal_separator(true)
            .build();
        let glob = match glob {
            Ok(glob) if is_glob => glob.compile_matcher(),
            _ => return Err(self.roots.not_found_among(typed, self.listing())),
        };
        let by_name = !typed.contains('/');
        let has_several_roots = self.roots.all.len() > 1;
        let matches = self.listing().filtered(|path| {
            glob.is_match(&*plain_form(if by_name { path.name() } else { path.as_str() }))
                || has_several_roots
                    && path
                        .as_str()
                        .split_once('/')
                        .is_some_and(|(_root, rest)| glob.is_match(rest))
        });
        if matches.files.is_empty() && matches.skipped.is_empty() {
            return Err(Error::NoMatch(typed.to_owned()));
        }
        self.found.add(matches);
        Ok(())
    }

    fn listing(&self) -> &Listing {
        self.listing.get_or_init(|| self.roots.list())
    }
}

impl Located {
    fn add(&mut self, listing: Listing) {
        let stamp = |at: usize| listing.stamps.as_ref()?[at];
        let target = |(at, path)| Target { stamp: stamp(at), ..Target::new(path, Access::Listed) };
        self.targets.extend(listing.files.into_iter().enumerate().map(target));
        self.skipped.extend(listing.skipped);
        self.warnings.extend(listing.warnings);
    }

    fn merge_repeats(&mut self) {
        let mut positions = std::collections::HashMap::new();
        let mut merged: Vec<Target> = Vec::new();
        for target in std::mem::take(&mut self.targets) {
            let position = *positions.entry(target.path.clone()).or_insert(merged.len());
            let Some(earlier) = merged.get_mut(position) else {
                merged.push(target);
                continue;
            };
            if earlier.ranges.is_empty() || target.ranges.is_empty() {
                earlier.ranges.clear();
            } else {
                earlier.ranges.extend(target.ranges);
            }
            if target.access == Access::Named {
                earlier.access = Access::Named;
            }
        }
        self.targets = merged;
        self.skipped.retain(|skipped| !positions.contains_key(&skipped.path));
        self.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        self.skipped.dedup();
    }
}

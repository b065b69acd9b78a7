use std::{ffi::OsString, fs::FileType, io};

use rayon::prelude::*;

use crate::{
    Listing, RepoPath, SkipReason, Skipped, Warning,
    git::GitFiles,
    git_folder,
    ignore_rules::{CAIRNIGNORE, GITIGNORE, Rules},
    other_tools, platform,
    root::Root,
    tracking::{SeenFolder, read_entries},
};

/// Far deeper than any real tree, and shallow enough for a thread's stack.
const MAX_DEPTH: usize = 200;

#[derive(Default)]
pub(super) struct Walked {
    pub(super) listing: Listing,
    /// The folders that were read, if the walk was to note them.
    pub(super) seen: Vec<SeenFolder>,
}

/// Walks a root. `by_git` is what git lists; without it, `.gitignore` files decide. With
/// `only`, just the entries directly in that folder are listed.
pub(super) fn walk(
    root: &Root,
    by_git: Option<&GitFiles>,
    only: Option<&RepoPath>,
    notes_folders: bool,
) -> Walked {
    let cairnignore = Rules::inherited(root.folder(), CAIRNIGNORE);
    let top = RepoPath::default();
    let list_in = |only, filter| {
        let cairnignore = cairnignore.clone();
        let path = RepoPath::default();
        Folder { root, by_git, path, depth: 0, filter, cairnignore, only, notes_folders }.list()
    };
    let list = |filter| list_in(only, filter);
    match by_git {
        Some(files) => return list(Filter::Git(&files.all)),
        None if !root.honours_gitignore => return list(Filter::Everything),
        None => {}
    }
    let inherited = Rules::inherited(root.folder(), GITIGNORE);
    let own = Filter::Rules(inherited.with_file(root.folder(), GITIGNORE, &mut Vec::new()));
    let walked = list(own.clone());
    let has_any = |it: &Walked| !it.listing.files.is_empty() || !it.listing.folders.is_empty();
    if has_any(&walked) || only.is_some() && has_any(&list_in(Some(&top), own)) {
        return walked;
    }
    // Source archives can carry a `/*` that only made sense in their packager's repository.
    let mut walked = list(Filter::Rules(inherited.with_all_but_catch_all(root.folder())));
    if !walked.listing.files.is_empty() {
        let message = ".gitignore has a rule that hides every file; that one rule is not used";
        walked.listing.warnings.push(Warning::general(message));
    }
    walked
}

pub(crate) fn describe_link(root: &Root, path: &RepoPath) -> Skipped {
    let detail = match root.follow(&path.to_native()) {
        Some(target) if path.is_within(&target) => "leads to a folder that holds it".to_owned(),
        Some(target) => format!("leads to {}", root.qualified(&target)),
        None if root.native(path).exists() => "leads outside the root".to_owned(),
        None => "leads nowhere".to_owned(),
    };
    Skipped::because(path, SkipReason::Symlink, detail)
}

#[derive(Clone)]
enum Filter<'a> {
    /// The paths that git lists below this folder.
    Git(&'a [Vec<u8>]),
    /// The rules from the folders above, or for the root its own as well.
    Rules(Rules),
    Everything,
}

struct Folder<'a> {
    root: &'a Root,
    by_git: Option<&'a GitFiles>,
    path: RepoPath,
    depth: usize,
    filter: Filter<'a>,
    cairnignore: Rules,
    only: Option<&'a RepoPath>,
    notes_folders: bool,
}

impl Walked {
    fn joined(mut self, mut other: Self) -> Self {
        self.seen.append(&mut other.seen);
        Self { listing: self.listing.joined(other.listing), seen: self.seen }
    }
}

impl<'a> Folder<'a> {
    fn list(mut self) -> Walked {
        if self.root.cancellation.check().is_err() {
            return Walked::default();
        }
        let mut listing = Listing::default();
        let entries = self.entries();
        let note = || SeenFolder::new(self.root.folder(), &self.path, entries.as_deref().ok());
        let seen = Vec::from_iter(self.notes_folders.then(note));
        let entries = match entries {
            Ok(entries) => entries,
            Err(cause) => {
                listing.skipped.push(Skipped::because(&self.path, SkipReason::Unreadable, cause));
                return Walked { listing, seen };
            }
        };
        if self.is_left_to_other_tool(&entries, &mut listing) {
            return Walked { listing, seen };
        }
        self.read_ignore_files(&entries, &mut listing.warnings);
        let mut folders = Vec::new();
        for (name, kind) in &entries {
            if !other_tools::is_store(name) {
                let path = self.path.join(name.as_encoded_bytes());
                folders.extend(self.visit(path, *kind, &mut listing));
            }
        }
        self.add_missing(&entries, &mut listing);
        match self.only {
            Some(only) if *only == self.path => {
                let filled = folders.drain(..).filter(|it| !matches!(it.filter, Filter::Git([])));
                listing.folders.extend(filled.map(|it| it.path));
                listing.skipped.retain(|it| it.path.folder() == only.as_str());
            }
            Some(only) => {
                folders.retain(|it| only.is_within(&it.path));
                listing = Listing::default();
            }
            None => {}
        }
        let below = folders.into_par_iter().map(Folder::list);
        Walked { listing, seen }.joined(below.reduce(Walked::default, Walked::joined))
    }

    /// Reads this folder's entries, sorted by name.
    fn entries(&self) -> io::Result<Vec<(OsString, FileType)>> {
        if self.depth > MAX_DEPTH {
            return Err(io::Error::other(format!("more than {MAX_DEPTH} folders deep")));
        }
        read_entries(&self.root.native(&self.path))
    }

    /// Whether this folder is another tool's. If so it is reported, unless git ignores it.
    fn is_left_to_other_tool(
        &self,
        entries: &[(OsString, FileType)],
        listing: &mut Listing,
    ) -> bool {
        if self.depth == 0 || self.only.is_some_and(|it| it.is_within(&self.path)) {
            return false;
        }
        let has_tracked_files = match (&self.filter, self.by_git) {
            (Filter::Everything, _) => {
                return entries.iter().any(|(name, _)| name == "HEAD")
                    && other_tools::is_in_git_folder(
                        self.root.folder(),
                        &self.root.native(&self.path),
                    );
            }
            (Filter::Git(paths), Some(files)) => {
                paths.len() > starting_with(&files.untracked, &self.prefix()).len()
            }
            _ => false,
        };
        let names = entries.iter().map(|(name, _)| name.as_os_str());
        let Some(skipped) = other_tools::reason_to_skip(&self.path, names, has_tracked_files)
        else {
            return false;
        };
        if !matches!(self.filter, Filter::Git([])) {
            listing.skipped.push(skipped);
        }
        true
    }

    fn prefix(&self) -> Vec<u8> {
        [self.path.as_bytes(), b"/"].concat()
    }

    fn read_ignore_files(&mut self, entries: &[(OsString, FileType)], warnings: &mut Vec<Warning>) {
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let native = || self.root.native(&self.path);
        if has(CAIRNIGNORE) {
            self.cairnignore = self.cairnignore.with_file(&native(), CAIRNIGNORE, warnings);
        }
        if let Filter::Rules(rules) = &mut self.filter
            && self.depth > 0
            && has(GITIGNORE)
        {
            *rules = rules.with_file(&native(), GITIGNORE, warnings);
        }
    }

    /// Adds one entry to `listing`, or returns it as a folder to walk.
    fn visit(&self, path: RepoPath, kind: FileType, listing: &mut Listing) -> Option<Folder<'a>> {
        let native = || self.root.native(&path);
        let is_special = !(kind.is_file() || kind.is_dir() || kind.is_symlink());
        let mut filter = None;
        let is_listed = match &self.filter {
            Filter::Git(paths) if kind.is_dir() => {
                let below = starting_with(paths, &[path.as_bytes(), b"/"].concat());
                filter = Some(Filter::Git(below));
                // One look into a folder that git passes over shows whether it is unreadable or
                // holds only special files.
                !paths.is_empty() || self.depth == 0
            }
            Filter::Git(paths) => is_special || contains(paths, path.as_bytes()),
            Filter::Rules(rules) => !rules.ignores(native, kind.is_dir()),
            Filter::Everything => true,
        };
        if !is_listed {
            return None;
        }
        let is_submodule = kind.is_dir()
            && matches!(self.filter, Filter::Git(paths) if contains(paths, path.as_bytes()));
        if self.cairnignore.ignores(native, kind.is_dir()) {
            if is_submodule || !matches!(filter, Some(Filter::Git([]))) {
                listing.skipped.push(Skipped::because(
                    &path,
                    SkipReason::Cairnignore,
                    "name it to get it",
                ));
            }
        } else if is_submodule {
            let detail = match git_folder(&native()) {
                Some(_) => "a repository of its own; name it to get its files",
                None => "not checked out",
            };
            listing.skipped.push(Skipped::because(&path, SkipReason::Submodule, detail));
        } else if kind.is_dir() {
            let filter = filter.unwrap_or_else(|| self.filter.clone());
            let cairnignore = self.cairnignore.clone();
            return Some(Folder {
                root: self.root,
                by_git: self.by_git,
                path,
                depth: self.depth + 1,
                filter,
                cairnignore,
                only: self.only,
                notes_folders: self.notes_folders,
            });
        } else if kind.is_symlink() {
            listing.skipped.push(describe_link(self.root, &path));
        } else if is_special {
            listing.skipped.push(Skipped::because(
                &path,
                SkipReason::SpecialFile,
                "a FIFO, socket or device",
            ));
        } else {
            listing.files.push(path);
        }
        None
    }

    /// Handles the paths that git lists here but that the folder does not have under that name.
    fn add_missing(&self, entries: &[(OsString, FileType)], listing: &mut Listing) {
        let Filter::Git(paths) = self.filter else { return };
        let name_start = if self.depth == 0 { 0 } else { self.path.as_bytes().len() + 1 };
        for path in paths {
            let rest = &path[name_start..];
            let name = &rest[..memchr::memchr(b'/', rest).unwrap_or(rest.len())];
            let found = entries.binary_search_by(|(entry, _)| entry.as_encoded_bytes().cmp(name));
            if found.is_ok_and(|at| name.len() == rest.len() || entries[at].1.is_dir()) {
                continue;
            }
            if self.by_git.is_some_and(|files| contains(&files.sparse, path)) {
                // A whole folder that is left out is reported once.
                let missing = self.path.join(name);
                if listing.skipped.last().is_none_or(|last| last.path != missing) {
                    listing.skipped.push(Skipped::new(&missing, SkipReason::Sparse));
                }
                continue;
            }
            // On macOS and Windows git may spell a name in another case or Unicode form.
            let real = self.root.follow(&platform::path_from_bytes(path));
            match real {
                Some(real)
                    if found.is_err()
                        && self.root.native(&real).is_file()
                        && !self.root.cairnignore_filter()(&real) =>
                {
                    listing.files.push(real)
                }
                _ => listing.skipped.push(Skipped::because(
                    &RepoPath::from_bytes(path),
                    SkipReason::Deleted,
                    "tracked by git, but not on the disk",
                )),
            }
        }
    }
}

fn contains(sorted: &[Vec<u8>], path: &[u8]) -> bool {
    sorted.binary_search_by(|other| other.as_slice().cmp(path)).is_ok()
}

pub(super) fn starting_with<'a>(sorted: &'a [Vec<u8>], prefix: &[u8]) -> &'a [Vec<u8>] {
    let rest = &sorted[sorted.partition_point(|path| path.as_slice() < prefix)..];
    &rest[..rest.partition_point(|path| path.starts_with(prefix))]
}

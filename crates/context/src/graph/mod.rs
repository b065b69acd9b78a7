//! What a file uses, and what uses it.
//!
//! No graph is stored. Edges are worked out when asked for, from current outlines, so they cannot
//! be stale and cost nothing for files that nobody asks about. Each language's module says where an
//! import leads; this one follows names through the files that only pass them on.

mod declared;
mod files;
mod go;
mod manifests;
mod nested;
mod python;
mod rust;
mod script;
mod users;

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
    hash::Hash,
    sync::{Arc, Mutex, OnceLock},
};

use cairn_codemap::{Binding, Import, Kind, Language, Symbol, Visibility};
use cairn_repo::{Warning, locked};
use foldhash::{HashMap, HashSet};

use crate::{
    index::{FileId, Index, Posting},
    sources::{Source, Sources},
    terms::{Field, Term, words},
};

pub(crate) use users::MAX_USER_CANDIDATES;

/// The most files that one name is looked for in.
const MAX_VISITED: usize = 256;

/// The files used, each with the names that are taken from it.
pub(crate) type Uses = BTreeMap<FileId, BTreeSet<String>>;

pub(crate) struct Graph<'a> {
    sources: &'a Sources<'a>,
    index: &'a Index,
    uses: Mutex<HashMap<FileId, Arc<Uses>>>,
    origins: Mutex<HashMap<(FileId, String), Option<ImportTarget>>>,
    crates: OnceLock<HashMap<String, FileId>>,
    go_modules: OnceLock<Vec<(String, String)>>,
    dart_packages: OnceLock<Vec<(String, String)>>,
    scripts: script::Projects,
    warnings: Mutex<Vec<Warning>>,
}

/// Where an import leads: a name in a file, or the file itself.
#[derive(Clone)]
struct ImportTarget {
    file: FileId,
    name: Option<String>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(sources: &'a Sources<'a>) -> Self {
        Self {
            sources,
            index: sources.index,
            uses: Mutex::default(),
            origins: Mutex::default(),
            crates: OnceLock::new(),
            go_modules: OnceLock::new(),
            dart_packages: OnceLock::new(),
            scripts: script::Projects::default(),
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn uses(&self, id: FileId) -> Arc<Uses> {
        remembered(&self.uses, id, || self.find_uses(id).into())
    }

    fn find_uses(&self, id: FileId) -> Uses {
        let mut uses = Uses::new();
        let Some(source) = self.sources.get(id) else { return uses };
        let own_words = LazyCell::new(|| words(&source.file.text).collect::<HashSet<_>>());
        let has_word = |word: &str| own_words.contains(word);
        for import in &source.outline.imports {
            let whole_module =
                [Binding { name: String::new(), local: last_part(&import.module).to_owned() }];
            for binding in
                if import.names.is_empty() { &whole_module } else { import.names.as_slice() }
            {
                let Some(place) = self.resolve(id, import, &binding.name) else { continue };
                uses.entry(place.file).or_default();
                match place.name {
                    Some(name) => {
                        self.add_origin(place.file, &name, source, &binding.local, &mut uses)
                    }
                    None => {
                        self.add_members(place.file, source, &binding.local, &has_word, &mut uses)
                    }
                }
            }
        }
        use Language::*;
        match source.language {
            Some(Go) => go::add_uses(self, id, source, &mut uses),
            Some(Ruby | Elixir) => nested::add_uses(self, id, source, &mut uses),
            Some(language @ (Java | Kotlin | Scala | CSharp | Php | Swift)) => {
                declared::add_uses(self, id, source, language, &mut uses)
            }
            _ => {}
        }
        uses.remove(&id);
        uses
    }

    /// Finds what an import refers to. `name` is empty or `*` for the module itself.
    fn resolve(&self, from: FileId, import: &Import, name: &str) -> Option<ImportTarget> {
        let name = Some(name).filter(|name| !matches!(*name, "" | "*"));
        let language = self.sources.get(from)?.language?.of_code();
        let file = match language {
            Language::Python => return python::resolve(self, from, &import.module, name),
            Language::Rust => return rust::resolve(self, from, &import.module, name),
            Language::JavaScript | Language::TypeScript | Language::Tsx => {
                script::resolve(self, from, &import.module)
            }
            _ => files::resolve(self, from, language, &import.module),
        };
        Some(ImportTarget { file: file?, name: name.map(str::to_owned) })
    }

    /// Records the file that really defines a name which `user` imports as `local`.
    fn add_origin(&self, file: FileId, name: &str, user: &Source, local: &str, uses: &mut Uses) {
        // A default export is most often imported under the name that it was defined with.
        let unknown = || ImportTarget { file, name: Some(local.to_owned()) };
        let ImportTarget { file, name } = self.origin_of(file, name).unwrap_or_else(unknown);
        if name.is_none() {
            self.add_members(file, user, local, &|_| false, uses);
        }
        uses.entry(file).or_default().extend(name);
    }

    /// Records what `user` takes from a module: `local.name`, or any of its names after a `*`.
    fn add_members(
        &self,
        module: FileId,
        user: &Source,
        local: &str,
        has_word: &dyn Fn(&str) -> bool,
        uses: &mut Uses,
    ) {
        for member in members_of(&user.file.text, local) {
            if let Some(ImportTarget { file, name }) = self.origin_of(module, member) {
                uses.entry(file).or_default().extend(name);
            }
        }
        let mut pending = vec![module];
        let mut seen = HashSet::default();
        while let Some(file) = pending.pop() {
            if !seen.insert(file) {
                continue;
            }
            let Some(source) = self.sources.get(file) else { continue };
            let is_visible = local == "*"
                || !matches!(
                    user.language.map(Language::of_code),
                    Some(Language::Python | Language::Rust)
                );
            for symbol in top_level(source).filter(|symbol| is_visible && has_word(&symbol.name)) {
                uses.entry(file).or_default().insert(symbol.name.clone());
            }
            if local != "*" {
                continue;
            }
            for import in reexports(source) {
                for binding in &import.names {
                    if binding.local == "*" {
                        pending.extend(self.resolve(file, import, "*").map(|place| place.file));
                    } else if has_word(&binding.local)
                        && let Some(ImportTarget { file, name }) =
                            self.origin_of(file, &binding.local)
                    {
                        uses.entry(file).or_default().extend(name);
                    }
                }
            }
        }
    }

    /// Many files import the same names from a package, so each is followed once.
    fn origin_of(&self, file: FileId, name: &str) -> Option<ImportTarget> {
        remembered(&self.origins, (file, name.to_owned()), || {
            self.origin(file, name, &mut Vec::new())
        })
    }

    /// Follows `name` from `file` through re-exports. `visited` holds the files on the way.
    fn origin(&self, file: FileId, name: &str, visited: &mut Vec<FileId>) -> Option<ImportTarget> {
        if visited.contains(&file) || visited.len() > MAX_VISITED {
            return None;
        }
        visited.push(file);
        let source = self.sources.get(file)?;
        let is_stub =
            |symbol: &Symbol| symbol.kind == Kind::Module && symbol.line == symbol.end_line;
        if top_level(source).any(|symbol| symbol.name == name && !is_stub(symbol)) {
            return Some(ImportTarget { file, name: Some(name.to_owned()) });
        }
        let bindings = || {
            let imports = source.outline.imports.iter();
            imports.flat_map(|import| import.names.iter().map(move |binding| (import, binding)))
        };
        if let Some((import, binding)) = bindings().find(|(_, binding)| binding.local == name) {
            let place = self.resolve(file, import, &binding.name)?;
            let further =
                place.name.as_ref().and_then(|name| self.origin(place.file, name, visited));
            let local =
                place.name.map(|found| if found == "default" { name.to_owned() } else { found });
            return further.or(Some(ImportTarget { file: place.file, name: local }));
        }
        let is_reexport = |import: &Import| import.visibility == Visibility::Reexported;
        let mut stars =
            bindings().filter(|(import, binding)| binding.local == "*" && is_reexport(import));
        stars.find_map(|(import, _)| {
            self.origin(self.resolve(file, import, "*")?.file, name, visited)
        })
    }

    /// For each name, returns the files in the language family of `user` that the index lists as
    /// defining it.
    fn likely_definers<'n>(
        &self,
        user: FileId,
        names: impl Iterator<Item = &'n str>,
    ) -> Vec<Vec<FileId>> {
        let keys: Vec<u64> = names.map(|name| Term::whole(name).key(Field::Name)).collect();
        let same_family = |postings: Vec<Posting>| {
            let files = postings.into_iter().map(|posting| posting.file as FileId);
            files.filter(|file| self.family(*file) == self.family(user)).collect()
        };
        self.index.postings(&keys).into_iter().map(same_family).collect()
    }

    /// Languages whose files can use each other have the same family.
    fn family(&self, id: FileId) -> Option<Language> {
        let path = self.index.path(id);
        let language = match Language::from_name(path.name()) {
            Some(language) => language,
            // Only a script without an extension needs reading to tell its language.
            None if path.extension().is_empty() => self.sources.get(id)?.language?,
            None => return None,
        };
        Some(match language.of_code() {
            Language::Cpp => Language::C,
            Language::Kotlin | Language::Scala => Language::Java,
            Language::TypeScript | Language::Tsx => Language::JavaScript,
            other => other,
        })
    }

    /// Of several files with the right name, the one that shares most folders with `from`.
    fn nearest(&self, from: FileId, files: impl IntoIterator<Item = FileId>) -> Option<FileId> {
        let own = self.index.path(from).folder();
        files.into_iter().filter(|file| *file != from).min_by_key(|file| {
            let path = self.index.path(*file);
            let shared =
                path.folder().split('/').zip(own.split('/')).take_while(|(a, b)| a == b).count();
            (std::cmp::Reverse(shared), path.as_str().matches('/').count(), *file)
        })
    }
}

/// No lock is held while `find` runs, since it may use the thread pool.
fn remembered<K: Hash + Eq, V: Clone>(
    known: &Mutex<HashMap<K, V>>,
    key: K,
    find: impl FnOnce() -> V,
) -> V {
    if let Some(value) = locked(known).get(&key) {
        return value.clone();
    }
    let value = find();
    locked(known).insert(key, value.clone());
    value
}

/// The definitions that another file can name: those that at most a namespace encloses.
pub(crate) fn top_level(source: &Source) -> impl Iterator<Item = &Symbol> {
    let mut open_modules = 0;
    source.outline.symbols.iter().filter(move |symbol| {
        open_modules = open_modules.min(symbol.depth);
        let is_exposed = symbol.depth == open_modules;
        if is_exposed && symbol.kind == Kind::Module {
            open_modules += 1;
        }
        is_exposed && !matches!(symbol.kind, Kind::Impl | Kind::Test | Kind::Method)
    })
}

/// The imports that a file passes on to whoever imports it.
fn reexports(source: &Source) -> impl Iterator<Item = &Import> {
    source.outline.imports.iter().filter(|import| import.visibility == Visibility::Reexported)
}

/// Each `name` in `local.name` and `local::name`.
fn members_of<'t>(text: &'t str, local: &str) -> BTreeSet<&'t str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let member = |at: usize| {
        let after = &text[at + local.len()..];
        let name = after.strip_prefix('.').or(after.strip_prefix("::"))?;
        let name = name.split(|c| !is_word(c)).next().filter(|name| !name.is_empty())?;
        (!text[..at].ends_with(is_word)).then_some(name)
    };
    if !local.starts_with(is_word) {
        return BTreeSet::new();
    }
    memchr::memmem::find_iter(text.as_bytes(), local).filter_map(member).collect()
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '.', ':', '\\']).next().unwrap_or(path)
}

/// Joins `relative` to `folder`. Returns `None` if the path climbs out of the root.
pub(crate) fn join(folder: &str, relative: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// `folder`, then each folder above it, ending with the root.
fn ancestors(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |(parent, _)| parent))
    })
}

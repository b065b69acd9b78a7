//! Finding a definition by its name or by a line in it, and the files that define or use a name.

use cairn_codemap::{Kind, Language};
use cairn_repo::{LineRange, Lines, RepoPath};

use crate::{
    Result, Workspace,
    index::{FileId, Index},
    role::Role,
    terms::{Field, Term, each_term, words},
};

/// A name that is in more files than this probably means different things in them.
const MAX_FILES_OF_ONE_MEANING: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub parent: Option<String>,
    /// These include the decorators and comments right above the definition.
    pub lines: LineRange,
}

/// The definitions of one file, each container before its members.
pub struct Definitions(Vec<Definition>);

/// The files that have a name in them.
#[derive(Default)]
pub struct Users {
    pub sources: Vec<RepoPath>,
    pub tests: Vec<RepoPath>,
}

impl Definitions {
    pub fn of(path: &RepoPath, text: &str) -> Self {
        let Some(language) = Language::detect(path.name(), text) else { return Self(Vec::new()) };
        let lines = Lines::new(text);
        let is_preamble = |number: &u32| {
            let line = lines.line(*number).trim_start();
            ["@", "#[", "# ", "//", "/*", "* ", "*/"].iter().any(|it| line.starts_with(it))
        };
        let mut symbols = cairn_codemap::outline(text, language).symbols;
        symbols.retain(|it| !matches!(it.kind, Kind::Field | Kind::Variant));
        let definitions = symbols.into_iter().map(|symbol| {
            let first = (1..symbol.line).rev().take_while(is_preamble).last();
            let lines = LineRange { first: first.unwrap_or(symbol.line), last: symbol.end_line };
            Definition { name: symbol.name, parent: symbol.parent, lines }
        });
        Self(definitions.collect())
    }

    pub fn all(&self) -> &[Definition] {
        &self.0
    }

    /// The innermost definition that has the line.
    pub fn around(&self, line: u32) -> Option<&Definition> {
        self.0.iter().rfind(|it| it.lines.contains(line))
    }

    /// `typed` is a name, or a name after its parent's as in `Cart.total` or `Cart::total`.
    pub fn named(&self, typed: &str) -> Vec<&Definition> {
        let mut parts = typed.trim().trim_end_matches("()").rsplit(['.', ':', '#']);
        let (name, parent) = (parts.next().unwrap_or_default(), parts.find(|it| !it.is_empty()));
        let mut found: Vec<&Definition> = self.0.iter().filter(|it| it.name == name).collect();
        // What stands before the name may also be a module.
        if found.iter().any(|it| it.parent.as_deref() == parent) {
            found.retain(|it| it.parent.as_deref() == parent);
        } else if parent.is_some() {
            found.retain(|it| it.parent.is_none());
        }
        found
    }
}

impl Definition {
    pub fn full_name(&self) -> String {
        self.parent.as_ref().map_or(self.name.clone(), |it| format!("{it}.{}", self.name))
    }
}

/// The numbers of the lines that have `name` as a whole word.
pub fn lines_naming<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = u32> + 'a {
    let has_name = move |line: &str| line.contains(name) && words(line).any(|it| it == name);
    (1..).zip(text.lines()).filter(move |(_, line)| has_name(line)).map(|it| it.0)
}

impl Workspace<'_> {
    /// The users of each name. A common name counts only in files that also have its qualifier,
    /// which is the name of its type or its module.
    pub fn users_of(&self, names: &[(&str, &str)]) -> Result<Vec<Users>> {
        self.with_index(&self.list()?, &mut Vec::new(), |sources| {
            let index = sources.index;
            let users = |&(name, qualifier): &(&str, &str)| {
                let mut files = files_with(index, name, Field::Body);
                if files.len() > MAX_FILES_OF_ONE_MEANING {
                    let qualified = files_with(index, qualifier, Field::Body);
                    files.retain(|it| qualified.binary_search(it).is_ok());
                }
                let [sources, tests] =
                    [Role::Source, Role::Test].map(|it| in_role(index, &files, it));
                Users { sources, tests }
            };
            Ok(names.iter().map(users).collect())
        })
    }

    /// The source files that define each name.
    pub fn definers_of(&self, names: &[&str]) -> Result<Vec<Vec<RepoPath>>> {
        self.with_index(&self.list()?, &mut Vec::new(), |sources| {
            let index = sources.index;
            let definers =
                |name: &&str| in_role(index, &files_with(index, name, Field::Name), Role::Source);
            Ok(names.iter().map(definers).collect())
        })
    }
}

/// Sorted by id.
fn files_with(index: &Index, word: &str, field: Field) -> Vec<FileId> {
    let mut term = Term::whole(word);
    if field == Field::Body {
        // The last term of a word is that of all its parts together.
        each_term(word, |last, _| term = last);
    }
    let postings = index.postings(&[term.key(field)]).concat();
    let mut files: Vec<FileId> = postings.iter().map(|it| it.file as FileId).collect();
    files.sort_unstable();
    files
}

fn in_role(index: &Index, files: &[FileId], role: Role) -> Vec<RepoPath> {
    files.iter().filter(|id| index.role(**id) == role).map(|id| index.path(*id).clone()).collect()
}

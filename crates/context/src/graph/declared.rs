//! Languages in which a name says nothing of its file. The index tells which files seem to define
//! it, and their outlines tell which of those the user can see.

use cairn_codemap::{Language, Outline};

use super::{Graph, Uses, last_part, top_level};
use crate::{
    index::FileId,
    sources::Source,
    terms::{Field, Term},
};

/// A name that more files define is too common to mean any one of them.
const MAX_DEFINERS: usize = 200;

/// A name that is used, and the package that it was imported from, if it was.
struct Wanted {
    package: Option<String>,
    name: String,
}

pub(super) fn add_uses(
    graph: &Graph,
    id: FileId,
    user: &Source,
    language: Language,
    uses: &mut Uses,
) {
    use Language::*;
    if !matches!(language, Java | Kotlin | Scala | CSharp | Php | Swift | Ruby | Elixir) {
        return;
    }
    let wanted = wanted_names(user, language);
    let keys: Vec<u64> =
        wanted.iter().map(|wanted| Term::whole(last_part(&wanted.name)).key(Field::Name)).collect();
    for (wanted, postings) in wanted.iter().zip(graph.index.postings(&keys)) {
        let kin = postings
            .iter()
            .map(|posting| posting.file as FileId)
            .filter(|file| graph.family(*file) == graph.family(id));
        let kin: Vec<FileId> = kin.collect();
        if kin.len() > MAX_DEFINERS && wanted.package.is_none() {
            continue;
        }
        let defines = |file: &FileId| {
            graph
                .sources
                .get(*file)
                .is_some_and(|source| top_level(source).any(|symbol| symbol.name == wanted.name))
        };
        let definers: Vec<FileId> = kin.into_iter().filter(defines).collect();
        let is_chosen = |file: &FileId| match language {
            Swift | Elixir => true,
            // A module is opened again by every file in it; its own file is named after it.
            Ruby => {
                definers.len() == 1
                    || Term::whole(graph.index.path(*file).stem()) == Term::whole(&wanted.name)
            }
            // C# may import in another file, with `global using`.
            CSharp if definers.len() == 1 && wanted.package.is_none() => true,
            _ => graph
                .sources
                .get(*file)
                .is_some_and(|source| sees(&user.outline, wanted, &source.outline, language)),
        };
        if let Some(file) = graph.nearest(id, definers.iter().copied().filter(is_chosen)) {
            uses.entry(file).or_default().insert(wanted.name.clone());
        }
    }
}

fn wanted_names(user: &Source, language: Language) -> Vec<Wanted> {
    let Outline { imports, mentions, .. } = &user.outline;
    let bindings = || {
        imports
            .iter()
            .flat_map(|import| import.names.iter().map(move |binding| (&import.module, binding)))
    };
    let mut wanted = Vec::new();
    for (module, binding) in bindings() {
        if language == Language::Elixir {
            let name = format!("{module}.{}", binding.name);
            wanted.push(Wanted { package: None, name: name.trim_end_matches(".*").to_owned() });
            continue;
        }
        if binding.name != "*" {
            wanted.push(Wanted { package: Some(module.clone()), name: binding.name.clone() });
        }
        // A static import, or one of a nested type: the module is itself a type.
        if let Some((package, owner)) =
            module.rsplit_once('.').filter(|(_, owner)| owner.starts_with(char::is_uppercase))
        {
            wanted.push(Wanted { package: Some(package.to_owned()), name: owner.to_owned() });
        }
    }
    let own: foldhash::HashSet<&str> = top_level(user).map(|symbol| symbol.name.as_str()).collect();
    for mention in mentions.iter().filter(|mention| !own.contains(mention.as_str())) {
        let (first, rest) = mention.split_at(mention.find('.').unwrap_or(mention.len()));
        match bindings().find(|(_, binding)| binding.local == first) {
            Some(_) if rest.is_empty() => {}
            Some((module, binding)) => wanted
                .push(Wanted { package: None, name: format!("{module}.{}{rest}", binding.name) }),
            None => wanted.push(Wanted { package: None, name: mention.clone() }),
        }
    }
    wanted
}

fn sees(user: &Outline, wanted: &Wanted, definer: &Outline, language: Language) -> bool {
    if let Some(package) = &wanted.package {
        return definer.packages.contains(package);
    }
    let sees_outer_packages = matches!(language, Language::CSharp | Language::Scala);
    let is_visible = |package: &String| {
        let is_own = |own: &String| match own.strip_prefix(package.as_str()) {
            Some(rest) => rest.is_empty() || sees_outer_packages && rest.starts_with('.'),
            None => false,
        };
        let mut imported = user.imports.iter().filter(|import| import.module == *package);
        user.packages.iter().any(is_own)
            || imported.any(|import| import.names.iter().any(|binding| binding.name == "*"))
    };
    definer.packages.is_empty() || definer.packages.iter().any(is_visible)
}

//! Ruby and Elixir, where a type's full name comes from the modules around it.

use cairn_codemap::{Kind, Language};

use super::{Graph, Uses, last_part};
use crate::{index::FileId, sources::Source, terms::Term};

pub(super) fn add_uses(graph: &Graph, id: FileId, user: &Source, uses: &mut Uses) {
    let own = full_names(user);
    let mut wanted: Vec<String> =
        user.outline.mentions.iter().map(|mention| unalias(user, mention)).collect();
    if user.language == Some(Language::Elixir) {
        wanted.extend(user.outline.imports.iter().map(|import| import.module.clone()));
    }
    for (name, files) in
        wanted.iter().zip(graph.likely_definers(id, wanted.iter().map(|name| last_part(name))))
    {
        // The innermost scope that has the name wins, and the outermost is the whole program.
        let closeness = |full: &str| {
            let scope = full
                .strip_suffix(name.as_str())
                .filter(|scope| scope.is_empty() || scope.ends_with('.'))?;
            let is_around = |(own, _): &(String, &str)| format!("{own}.").starts_with(scope);
            (scope.is_empty() || own.iter().any(is_around)).then_some(scope.len())
        };
        let mut best = None;
        for file in files {
            let Some(source) = graph.sources.get(file) else { continue };
            // A Ruby module is opened again by every file in it; its own file is named after it.
            let is_own_file = Term::whole(source.file.path.stem()) == Term::whole(last_part(name));
            for (full, short) in full_names(source) {
                let Some(closeness) = closeness(&full) else { continue };
                let is_only_opened = !is_own_file
                    && source.language == Some(Language::Ruby)
                    && holds_only_types(source, short);
                if !is_only_opened {
                    best = best.max(Some((closeness, file == id, is_own_file, file, short)));
                }
            }
        }
        if let Some((.., file, short)) = best {
            uses.entry(file).or_default().insert(short.to_owned());
        }
    }
}

/// Returns each module, class and constant of a file: its full name with dots, and its name as
/// written.
fn full_names(source: &Source) -> Vec<(String, &str)> {
    let mut scopes: Vec<(String, &str)> = Vec::new();
    let mut names = Vec::new();
    for symbol in &source.outline.symbols {
        scopes.truncate(symbol.depth.into());
        let outer = scopes.last();
        // The qualifier is `Admin` in `class Admin::User`.
        let qualifier =
            symbol.parent.as_deref().filter(|parent| outer.is_none_or(|(_, name)| name != parent));
        let parts = [outer.map(|(full, _)| full.as_str()), qualifier, Some(&symbol.name)];
        let full = parts.into_iter().flatten().collect::<Vec<_>>().join(".").replace("::", ".");
        if matches!(symbol.kind, Kind::Module | Kind::Class | Kind::Interface | Kind::Constant) {
            names.push((full.clone(), symbol.name.as_str()));
        }
        scopes.push((full, &symbol.name));
    }
    names
}

fn holds_only_types(source: &Source, name: &str) -> bool {
    let members =
        || source.outline.symbols.iter().filter(|symbol| symbol.parent.as_deref() == Some(name));
    members().next().is_some()
        && members().all(|symbol| matches!(symbol.kind, Kind::Module | Kind::Class))
}

/// Writes a mention with dots, and expands an Elixir alias at its start.
fn unalias(user: &Source, mention: &str) -> String {
    let dotted = mention.trim_start_matches(':').replace("::", ".");
    let (first, rest) = dotted.split_at(dotted.find('.').unwrap_or(dotted.len()));
    let alias = user
        .outline
        .imports
        .iter()
        .find(|import| import.names.iter().any(|binding| binding.local == first));
    alias.map_or(dotted.clone(), |import| format!("{}{rest}", import.module))
}

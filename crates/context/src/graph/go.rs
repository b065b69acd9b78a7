//! In Go an import names a folder, and the files of one folder see each other without any.

use cairn_codemap::Symbol;
use foldhash::HashSet;

use super::{Graph, Uses, join};
use crate::{index::FileId, sources::Source};

pub(super) fn add_uses(graph: &Graph, id: FileId, user: &Source, uses: &mut Uses) {
    let is_test = |file: FileId| graph.index.path(file).name().ends_with("_test.go");
    let package = |folder: &str, with_tests: bool| -> Vec<(FileId, &Source)> {
        let is_part = |file: &FileId| {
            graph.index.path(*file).extension() == "go" && (with_tests || !is_test(*file))
        };
        let files = graph.index.in_folder(folder).into_iter().filter(is_part);
        files.filter_map(|file| Some((file, graph.sources.get(file)?))).collect()
    };
    let mentions = user.outline.mentions.iter();
    let selected: HashSet<&str> =
        mentions.filter_map(|mention| Some(mention.split_once('.')?.1)).collect();
    let mut own = package(user.file.path.folder(), is_test(id));
    own.retain(|(_, source)| source.outline.packages == user.outline.packages);
    add_package(user, &selected, &own, Some("."), uses);
    for import in &user.outline.imports {
        if let Some(folder) = package_folder(graph, &import.module) {
            let alias = import.names.first().map(|binding| binding.local.as_str());
            add_package(
                user,
                &selected,
                &package(&folder, false),
                alias.filter(|alias| *alias != "*"),
                uses,
            );
        }
    }
}

/// `selected` has the names that follow a dot anywhere in `user`.
fn add_package(
    user: &Source,
    selected: &HashSet<&str>,
    files: &[(FileId, &Source)],
    alias: Option<&str>,
    uses: &mut Uses,
) {
    let mentions = &user.outline.mentions;
    for (file, source) in files {
        let qualifier =
            alias.or(source.outline.packages.first().map(String::as_str)).unwrap_or_default();
        let is_mentioned = |name: &str| {
            let spelled =
                if qualifier == "." { name.to_owned() } else { format!("{qualifier}.{name}") };
            !matches!(name, "init" | "main") && mentions.binary_search(&spelled).is_ok()
        };
        // A method may be in another file than its type.
        let is_used = |symbol: &&Symbol| match &symbol.parent {
            Some(receiver) => selected.contains(symbol.name.as_str()) && is_mentioned(receiver),
            None => is_mentioned(&symbol.name),
        };
        for symbol in
            source.outline.symbols.iter().filter(|symbol| symbol.depth == 0).filter(is_used)
        {
            uses.entry(*file).or_default().insert(symbol.name.clone());
        }
    }
}

fn package_folder(graph: &Graph, import: &str) -> Option<String> {
    let modules = graph.go_modules.get_or_init(|| graph.declared_names("go.mod", "module"));
    let inside = modules.iter().filter_map(|(module, folder)| {
        let rest = import
            .strip_prefix(module.as_str())
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some((folder, rest))
    });
    inside.min_by_key(|(_, rest)| rest.len()).and_then(|(folder, rest)| join(folder, rest))
}

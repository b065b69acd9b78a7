//! In Go an import names a folder, and the files of one folder see each other without any.

use super::{Graph, Uses, join, top_level};
use crate::{index::FileId, sources::Source};

pub(super) fn add_uses(graph: &Graph, id: FileId, user: &Source, uses: &mut Uses) {
    let is_test = |file: FileId| graph.index.path(file).name().ends_with("_test.go");
    let mut add_package = |folder: &str, alias: Option<&str>, is_own: bool| {
        for file in graph.index.in_folder(folder) {
            let is_visible = graph.index.path(file).extension() == "go"
                && (!is_test(file) || is_own && is_test(id));
            let Some(source) = is_visible.then(|| graph.sources.get(file)).flatten() else {
                continue;
            };
            if is_own && source.outline.packages != user.outline.packages {
                continue;
            }
            let qualifier =
                alias.or(source.outline.packages.first().map(String::as_str)).unwrap_or_default();
            for symbol in top_level(source) {
                let spelled = if qualifier == "." {
                    symbol.name.clone()
                } else {
                    format!("{qualifier}.{}", symbol.name)
                };
                if !matches!(symbol.name.as_str(), "init" | "main")
                    && user.outline.mentions.binary_search(&spelled).is_ok()
                {
                    uses.entry(file).or_default().insert(symbol.name.clone());
                }
            }
        }
    };
    add_package(user.file.path.folder(), Some("."), true);
    for import in &user.outline.imports {
        if let Some(folder) = package_folder(graph, &import.module) {
            let alias = import
                .names
                .first()
                .map(|binding| binding.local.as_str())
                .filter(|alias| *alias != "*");
            add_package(&folder, alias, false);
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

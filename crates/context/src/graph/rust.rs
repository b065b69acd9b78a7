use foldhash::HashMap;

use super::{Graph, ImportTarget, ancestors, join};
use crate::index::FileId;

/// Resolves a module path for as long as its parts are files. The next part is then a name in the
/// last file.
pub(super) fn resolve(
    graph: &Graph,
    from: FileId,
    module: &str,
    name: Option<&str>,
) -> Option<ImportTarget> {
    let mut parts = module.split("::").chain(name);
    let mut file = match parts.next()? {
        "self" => from,
        "super" => parent(graph, from)?,
        "crate" => std::iter::successors(Some(from), |file| parent(graph, *file)).last()?,
        first => child(graph, from, first).or_else(|| crates(graph).get(first).copied())?,
    };
    let parts: Vec<&str> = parts.collect();
    let mut rest = parts.as_slice();
    while let Some(part) = rest.first() {
        // A module written inline is a folder without a file, so a file may lie several parts on.
        let below = |count: usize| Some((child(graph, file, &rest[..count].join("/"))?, count));
        let step = if *part == "super" {
            parent(graph, file).map(|up| (up, 1))
        } else {
            (1..=rest.len()).find_map(below)
        };
        let Some((next, count)) = step else {
            return Some(ImportTarget { file, name: Some((*part).to_owned()) });
        };
        (file, rest) = (next, &rest[count..]);
    }
    Some(ImportTarget { file, name: None })
}

fn child(graph: &Graph, module: FileId, name: &str) -> Option<FileId> {
    let path = graph.index.path(module);
    let owns_folder = path.name() == "mod.rs" || is_crate_root(graph, module);
    let folder = if owns_folder { path.folder() } else { path.as_str().trim_end_matches(".rs") };
    let name = name.trim_start_matches("r#");
    [".rs", "/mod.rs"]
        .iter()
        .find_map(|ending| graph.index.find(&join(folder, &format!("{name}{ending}"))?))
}

fn parent(graph: &Graph, module: FileId) -> Option<FileId> {
    if is_crate_root(graph, module) {
        return None;
    }
    let path = graph.index.path(module);
    ancestors(path.folder()).skip(usize::from(path.name() == "mod.rs")).find_map(|folder| {
        let inside =
            ["mod.rs", "lib.rs", "main.rs"].into_iter().filter_map(|name| join(folder, name));
        let beside = (!folder.is_empty()).then(|| format!("{folder}.rs"));
        inside.chain(beside).find_map(|path| graph.index.find(&path))
    })
}

fn is_crate_root(graph: &Graph, file: FileId) -> bool {
    let path = graph.index.path(file);
    let is_target_folder = |name: &&str| {
        let package =
            path.folder().strip_suffix(*name).and_then(|package| join(package, "Cargo.toml"));
        package.is_some_and(|manifest| graph.index.find(&manifest).is_some())
    };
    matches!(path.name(), "lib.rs" | "main.rs")
        || ["tests", "examples", "benches", "src/bin"].iter().any(is_target_folder)
}

/// The root file of each library here, under its own name and any that a dependant gives it.
fn crates<'g>(graph: &'g Graph) -> &'g HashMap<String, FileId> {
    graph.crates.get_or_init(|| {
        let mut crates = HashMap::default();
        let mut renames = Vec::new();
        for id in graph.index.ending_in("Cargo.toml") {
            let Some(manifest) = graph.parse_manifest(id, str::parse::<toml::Table>) else {
                continue;
            };
            let setting = |table: &str, key: &str| manifest.get(table)?.get(key)?.as_str();
            let root =
                join(graph.index.path(id).folder(), setting("lib", "path").unwrap_or("src/lib.rs"));
            if let Some(root) = root.and_then(|root| graph.index.find(&root)) {
                let names = [setting("package", "name"), setting("lib", "name")];
                crates
                    .extend(names.into_iter().flatten().map(|name| (name.replace('-', "_"), root)));
            }
            let shared =
                manifest.get("workspace").and_then(|workspace| workspace.get("dependencies"));
            let tables = [manifest.get("dependencies"), shared]
                .into_iter()
                .flatten()
                .filter_map(toml::Value::as_table);
            for (alias, dependency) in tables.flatten() {
                if let Some(package) = dependency.get("package").and_then(toml::Value::as_str) {
                    renames.push((alias.replace('-', "_"), package.replace('-', "_")));
                }
            }
        }
        for (alias, package) in renames {
            if let Some(root) = crates.get(&package).copied() {
                crates.entry(alias).or_insert(root);
            }
        }
        crates
    })
}

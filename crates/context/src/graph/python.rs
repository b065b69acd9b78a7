use super::{Graph, ImportTarget, ancestors, join};
use crate::index::FileId;

/// In `from a import b`, `b` is a submodule if there is one, and otherwise a name in `a`.
pub(super) fn resolve(
    graph: &Graph,
    from: FileId,
    module: &str,
    name: Option<&str>,
) -> Option<ImportTarget> {
    let dot = if module.ends_with('.') { "" } else { "." };
    match name.and_then(|name| find_module(graph, from, &format!("{module}{dot}{name}"))) {
        Some(file) => Some(ImportTarget { file, name: None }),
        None => Some(ImportTarget {
            file: find_module(graph, from, module)?,
            name: name.map(str::to_owned),
        }),
    }
}

fn find_module(graph: &Graph, from: FileId, module: &str) -> Option<FileId> {
    let own_folder = graph.index.path(from).folder();
    let dotted = module.trim_start_matches('.');
    let path = dotted.replace('.', "/");
    let endings = ["/__init__.py", ".py", "/__init__.pyi", ".pyi"];
    if let Some(levels_up) = (module.len() - dotted.len()).checked_sub(1) {
        let base = join(ancestors(own_folder).nth(levels_up)?, &path)?;
        return endings.iter().find_map(|ending| {
            graph.index.find(format!("{base}{ending}").trim_start_matches('/'))
        });
    }
    endings.iter().find_map(|ending| {
        let tail = format!("{path}{ending}");
        // `import json` does not mean `app/formats/json.py`: a top-level module is in no package.
        let is_importable = |file: &FileId| {
            let full = graph.index.path(*file).as_str();
            let base = ancestors(full).nth(tail.split('/').count()).unwrap_or_default();
            let is_package =
                join(base, "__init__.py").is_some_and(|marker| graph.index.find(&marker).is_some());
            let is_in_reach =
                ancestors(own_folder).any(|folder| folder == base) || base.ends_with("src");
            (base.is_empty() || !is_package) && (tail.contains('/') || is_in_reach)
        };
        graph.nearest(from, graph.index.ending_in(&tail).into_iter().filter(is_importable))
    })
}

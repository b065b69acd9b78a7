//! Languages whose imports name a file, to be found beside the importer or on some search path.

use cairn_codemap::Language;

use super::{Graph, join};
use crate::index::FileId;

pub(super) fn resolve(
    graph: &Graph,
    from: FileId,
    language: Language,
    module: &str,
) -> Option<FileId> {
    let beside = |path: &str| graph.index.find(&join(graph.index.path(from).folder(), path)?);
    let anywhere = |path: &str| {
        let tail = path.trim_start_matches(['.', '/']);
        beside(path)
            .filter(|file| *file != from)
            .or_else(|| graph.nearest(from, graph.index.ending_in(tail)))
    };
    match language {
        Language::C | Language::Cpp => anywhere(module),
        Language::Php if module.starts_with("./") => anywhere(module),
        Language::Zig => beside(module),
        Language::Ruby => {
            let path = format!("{}.rb", module.trim_end_matches(".rb"));
            if path.starts_with('.') {
                return beside(&path);
            }
            let in_lib = anywhere(&format!("lib/{path}"));
            // A bare `json` is the library, not any `json.rb` that happens to be here.
            if in_lib.is_none() && path.contains(['/', '_']) { anywhere(&path) } else { in_lib }
        }
        Language::Lua => {
            let path = module.replace('.', "/");
            anywhere(&format!("{path}.lua")).or_else(|| anywhere(&format!("{path}/init.lua")))
        }
        // What follows the last variable, as in `"$(dirname "$0")/lib.sh"`.
        Language::Bash => anywhere(match module.rsplit_once('$') {
            Some((_, rest)) => rest.split_once('/')?.1,
            None => module,
        }),
        Language::Dart => match module.strip_prefix("package:") {
            Some(rest) => {
                let (package, path) = rest.split_once('/')?;
                graph.index.find(&join(dart_package(graph, package)?, &format!("lib/{path}"))?)
            }
            None => beside(module),
        },
        _ => None,
    }
}

fn dart_package<'g>(graph: &'g Graph, name: &str) -> Option<&'g str> {
    let packages =
        graph.dart_packages.get_or_init(|| graph.declared_names("pubspec.yaml", "name:"));
    packages.iter().find(|(declared, _)| declared == name).map(|(_, folder)| folder.as_str())
}

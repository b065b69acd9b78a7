//! JavaScript and TypeScript: relative paths, `tsconfig.json` aliases, and a monorepo's packages.

use std::sync::OnceLock;

use foldhash::HashMap;
use serde_json::Value;

use super::{Graph, ancestors, join};
use crate::index::FileId;

const EXTENSIONS: [&str; 11] =
    ["ts", "tsx", "d.ts", "js", "jsx", "mts", "cts", "mjs", "cjs", "vue", "json"];
const BUILD_FOLDERS: [&str; 7] = ["dist", "lib", "build", "out", "esm", "cjs", "types"];
const MAX_EXTENDS: usize = 8;

#[derive(Default)]
pub(super) struct Projects {
    /// Each `package.json`, by its folder.
    packages: OnceLock<HashMap<String, Value>>,
    /// The aliases of each `tsconfig.json` or `jsconfig.json`, by the folder that they apply in.
    aliases: OnceLock<HashMap<String, Vec<Aliases>>>,
}

#[derive(Clone, Default)]
struct Aliases {
    base_url: Option<String>,
    /// The `paths` setting, and the folder of the file that has it.
    paths: Option<(Value, String)>,
}

pub(super) fn resolve(graph: &Graph, from: FileId, specifier: &str) -> Option<FileId> {
    let folder = graph.index.path(from).folder();
    let specifier = specifier.split('?').next()?;
    if specifier.starts_with('.') {
        let path = join(folder, specifier)?;
        return probe(graph, &path).or_else(|| entry_point(graph, &path, "."));
    }
    let mut configs = ancestors(folder).filter_map(|folder| aliases(graph).get(folder)).flatten();
    configs
        .find_map(|config| config.resolve(graph, specifier))
        .or_else(|| in_package(graph, folder, specifier))
}

/// The file that `path` means, with or without its extension, or as a folder.
fn probe(graph: &Graph, path: &str) -> Option<FileId> {
    // TypeScript imports `a.ts` as `a.js`.
    let stem = [".d.ts", ".js", ".jsx", ".mjs", ".cjs"]
        .iter()
        .find_map(|ending| path.strip_suffix(ending));
    let with_extension = |base: &str| {
        EXTENSIONS.iter().find_map(|extension| graph.index.find(&format!("{base}.{extension}")))
    };
    graph
        .index
        .find(path)
        .or_else(|| with_extension(stem.unwrap_or(path)))
        .or_else(|| with_extension(&join(path, "index")?))
}

fn in_package(graph: &Graph, from_folder: &str, specifier: &str) -> Option<FileId> {
    let packages = packages(graph);
    if specifier.starts_with(['#', '~'])
        || specifier.starts_with("@/")
        || specifier.starts_with("$lib")
    {
        let (folder, package) =
            ancestors(from_folder).find_map(|folder| packages.get_key_value(folder))?;
        // Bundlers set `@/` and `~/` in code, which cannot be read; `src/` is the custom.
        // Nuxt has `app/` or the top instead, and SvelteKit's `$lib` is `src/lib`.
        let rest = specifier.strip_prefix('$').or(specifier.split_once('/').map(|(_, rest)| rest));
        let by_convention = rest
            .into_iter()
            .flat_map(|rest| [format!("src/{rest}"), format!("app/{rest}"), rest.to_owned()]);
        let mut targets = expand(&package["imports"], specifier).into_iter().chain(by_convention);
        return targets.find_map(|target| source_of(graph, folder, &target));
    }
    let named = packages.iter().filter_map(|(folder, package)| {
        let rest = specifier.strip_prefix(package["name"].as_str()?)?;
        (rest.is_empty() || rest.starts_with('/')).then_some((folder, rest))
    });
    let (folder, rest) = named.min_by_key(|(folder, _)| (folder.len(), *folder))?;
    entry_point(graph, folder, &format!(".{rest}"))
}

/// Finds the file that a package exports at `subpath`, which is `.` or `./name`, as in `exports`.
fn entry_point(graph: &Graph, folder: &str, subpath: &str) -> Option<FileId> {
    let package = packages(graph).get(folder)?;
    let mut targets = expand(&package["exports"], subpath);
    if subpath == "." {
        let has_subpaths = package["exports"]
            .as_object()
            .is_some_and(|map| map.keys().any(|key| key.starts_with('.')));
        let fields = ["exports", "source", "module", "main", "types"]
            .into_iter()
            .skip(usize::from(has_subpaths));
        targets.extend(fields.flat_map(|field| strings(&package[field])).map(str::to_owned));
    }
    targets.extend([format!("src/{subpath}"), subpath.to_owned()]);
    targets.iter().find_map(|target| source_of(graph, folder, target))
}

/// A package names its build output; the source of `dist/a.js` is usually `src/a.ts`.
fn source_of(graph: &Graph, folder: &str, target: &str) -> Option<FileId> {
    let target = target.trim_start_matches("./");
    let unbuilt: Vec<&str> =
        target.split('/').skip_while(|part| BUILD_FOLDERS.contains(part)).collect();
    [format!("src/{}", unbuilt.join("/")), target.to_owned()]
        .iter()
        .find_map(|path| probe(graph, &join(folder, path)?))
}

/// Expands `specifier` by a map of patterns such as `{"@app/*": ["src/*"]}`, best match first.
fn expand(patterns: &Value, specifier: &str) -> Vec<String> {
    let mut matches = Vec::new();
    for (pattern, targets) in patterns.as_object().into_iter().flatten() {
        let star = match pattern.split_once('*') {
            Some((start, end)) => {
                specifier.strip_prefix(start).and_then(|rest| rest.strip_suffix(end))
            }
            None => (pattern == specifier).then_some(""),
        };
        if let Some(star) = star {
            matches.extend(
                strings(targets).into_iter().map(|target| (star.len(), target.replace('*', star))),
            );
        }
    }
    matches.sort_by_key(|(star_length, _)| *star_length);
    matches.into_iter().map(|(_, target)| target).collect()
}

/// Every string in a value, whichever condition it stands under.
fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(map) => map.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

impl Aliases {
    fn resolve(&self, graph: &Graph, specifier: &str) -> Option<FileId> {
        let by_pattern = self.paths.as_ref().and_then(|(paths, folder)| {
            let base = self.base_url.as_ref().unwrap_or(folder);
            expand(paths, specifier).iter().find_map(|target| probe(graph, &join(base, target)?))
        });
        by_pattern.or_else(|| probe(graph, &join(self.base_url.as_ref()?, specifier)?))
    }

    /// Lays the settings of `config` over those that it extends.
    fn inherit(&mut self, graph: &Graph, config: FileId, budget: &mut usize) -> Option<()> {
        *budget = budget.checked_sub(1)?;
        let json = read_json(graph, config)?;
        let folder = graph.index.path(config).folder();
        for base in strings(&json["extends"]) {
            let base = if base.starts_with('.') {
                join(folder, base).and_then(|path| probe(graph, &path))
            } else {
                in_package(graph, folder, base)
            };
            if let Some(base) = base {
                self.inherit(graph, base, budget);
            }
        }
        let options = &json["compilerOptions"];
        if let Some(base_url) = options["baseUrl"].as_str() {
            self.base_url = join(folder, base_url);
        }
        if options["paths"].is_object() {
            self.paths = Some((options["paths"].clone(), folder.to_owned()));
        }
        Some(())
    }
}

fn aliases<'g>(graph: &'g Graph) -> &'g HashMap<String, Vec<Aliases>> {
    graph.scripts.aliases.get_or_init(|| {
        let mut by_folder: HashMap<String, Vec<Aliases>> = HashMap::default();
        for id in graph.index.ids() {
            let path = graph.index.path(id);
            if matches!(path.stem(), "tsconfig" | "jsconfig") && path.extension() == "json" {
                let mut aliases = Aliases::default();
                let mut budget = MAX_EXTENDS;
                aliases.inherit(graph, id, &mut budget);
                by_folder.entry(path.folder().to_owned()).or_default().push(aliases);
            }
        }
        by_folder
    })
}

fn packages<'g>(graph: &'g Graph) -> &'g HashMap<String, Value> {
    graph.scripts.packages.get_or_init(|| {
        let read = |id| Some((graph.index.path(id).folder().to_owned(), read_json(graph, id)?));
        graph.index.ending_in("package.json").into_iter().filter_map(read).collect()
    })
}

fn read_json(graph: &Graph, id: FileId) -> Option<Value> {
    graph.parse_manifest(id, |text| jsonc_parser::parse_to_serde_value(text, &Default::default()))
}

//! Code maps of chosen files, and of their neighbours in the reference graph.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    fmt::Write,
};

use cairn_codemap::{Flaw, Kind, Language, Symbol};
use cairn_repo::{Access, Lines, RepoPath, SkipReason, Skipped, Target, Warning, truncate};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Result, Workspace,
    graph::{Graph, MAX_USER_CANDIDATES},
    index::FileId,
    lines_within,
    package::{code_map, imported_modules, overlaps},
    sources::{Source, Sources},
};

#[derive(Debug, Default)]
pub struct MapRequest {
    /// Files, folders, ranges and globs. If there are none, every file is mapped.
    pub paths: Vec<OsString>,
    pub expand: Option<Expand>,
    /// How many steps to follow the graph for.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expand {
    Uses,
    UsedBy,
    Both,
}

#[derive(Debug, Default, Serialize)]
pub struct Map {
    pub files: Vec<MappedFile>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct MappedFile {
    pub path: RepoPath,
    language: &'static str,
    imports: Vec<String>,
    symbols: Vec<MappedSymbol>,
    #[serde(flatten)]
    edges: Edges,
    #[serde(skip)]
    text: String,
}

#[derive(Debug, Serialize)]
struct MappedSymbol {
    name: String,
    kind: Kind,
    parent: Option<String>,
    line: u32,
    end_line: u32,
    signature: String,
}

/// A file's neighbours in the graph. A direction is `None` unless it was followed from this file.
#[derive(Debug, Default, Serialize)]
struct Edges {
    #[serde(skip_serializing_if = "Option::is_none")]
    uses: Option<Vec<RepoPath>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    used_by: Option<Vec<RepoPath>>,
    /// How many steps this file is from the files asked for.
    #[serde(skip)]
    distance: usize,
}

impl Workspace<'_> {
    pub fn map(&self, request: &MapRequest) -> Result<Map> {
        let located = self.roots.locate(&request.paths)?;
        let mut map =
            Map { files: Vec::new(), skipped: located.skipped, warnings: located.warnings };
        let mut targets = located.targets;
        let mut edges = BTreeMap::new();
        if let Some(expand) = request.expand {
            let follow =
                |sources: &Sources| Ok(self.follow(sources, &targets, expand, request.depth));
            let warnings;
            (edges, warnings) = self.with_index(&self.list()?, &mut map.warnings, follow)?;
            map.warnings.extend(warnings);
            let asked: BTreeSet<RepoPath> =
                targets.iter().map(|target| target.path.clone()).collect();
            let mut reached: Vec<_> =
                edges.iter().filter(|(path, _)| !asked.contains(path)).collect();
            reached.sort_by_key(|(_, edges)| edges.distance);
            targets.extend(
                reached.into_iter().map(|(path, _)| Target::new(path.clone(), Access::Listed)),
            );
        }
        self.progress.begin("Mapping", targets.len());
        let mapped: Vec<_> = targets
            .par_iter()
            .with_max_len(4)
            .map(|target| self.map_file(target))
            .collect::<Result<_>>()?;
        for outcome in mapped {
            match outcome {
                Ok((file, warnings)) => {
                    map.files.push(MappedFile {
                        edges: edges.remove(&file.path).unwrap_or_default(),
                        ..file
                    });
                    map.warnings.extend(warnings);
                }
                Err(skipped) => map.skipped.push(skipped),
            }
        }
        Ok(map)
    }

    /// The outer error ends the command; the inner one skips this file.
    fn map_file(
        &self,
        target: &Target,
    ) -> Result<std::result::Result<(MappedFile, Vec<Warning>), Skipped>> {
        self.roots.check_cancellation()?;
        self.progress.step();
        let path = &target.path;
        // Only a script without an extension needs reading to tell its language.
        let may_be_code = Language::from_name(path.name()).is_some() || path.extension().is_empty();
        if !may_be_code && target.access == Access::Listed {
            let reason = cairn_repo::reason_from_name(path).unwrap_or(SkipReason::Unsupported);
            return Ok(Err(Skipped::new(path, reason)));
        }
        let Source { file, language, mut outline } =
            match self.roots.read_unredacted(path, target.access) {
                Ok(file) => Source::parse(file, &self.cache),
                Err(skipped) => return Ok(Err(skipped)),
            };
        let Some(language) = language else {
            return Ok(Err(Skipped::new(path, SkipReason::Unsupported)));
        };
        if !target.ranges.is_empty() {
            let ranges = Lines::new(&file.text).clamp(path, &target.ranges)?;
            outline.symbols.retain(|symbol| overlaps(symbol, &ranges));
        }
        let mut warnings = file.warnings;
        if let Some(flaw) = outline.flaw {
            warnings.push(Warning::about(path, describe(flaw)));
        }
        let text = code_map(&outline, |_| true);
        let imports = imported_modules(&outline).into_iter().map(str::to_owned).collect();
        let to_mapped = |Symbol { name, kind, parent, line, end_line, signature, .. }| {
            MappedSymbol { name, kind, parent, line, end_line, signature }
        };
        let symbols = outline.symbols.into_iter().map(to_mapped).collect();
        let mapped = MappedFile {
            path: file.path,
            language: language.name(),
            imports,
            symbols,
            edges: Edges::default(),
            text,
        };
        Ok(Ok((mapped, warnings)))
    }

    /// Finds every file within `depth` steps of the targets, with the edges that were followed from
    /// it.
    fn follow(
        &self,
        sources: &Sources,
        targets: &[Target],
        expand: Expand,
        depth: usize,
    ) -> (BTreeMap<RepoPath, Edges>, Vec<Warning>) {
        let graph = Graph::new(sources);
        let index = sources.index;
        let mut reached: BTreeMap<RepoPath, Edges> = BTreeMap::new();
        let mut warnings = Vec::new();
        for direction in [Expand::Uses, Expand::UsedBy] {
            if expand != direction && expand != Expand::Both {
                continue;
            }
            let mut frontier: Vec<FileId> =
                targets.iter().filter_map(|target| index.find(target.path.as_str())).collect();
            let mut seen: BTreeSet<FileId> = frontier.iter().copied().collect();
            for distance in 1..=depth {
                self.progress.begin("Following references", frontier.len());
                let step = |id: FileId| {
                    self.progress.step();
                    match direction {
                        Expand::Uses => (id, (graph.uses(id).keys().copied().collect(), false)),
                        _ => (id, graph.users(id)),
                    }
                };
                let steps: Vec<_> =
                    std::mem::take(&mut frontier).into_par_iter().map(step).collect();
                for (id, (neighbours, is_cut)) in steps {
                    let paths: Vec<RepoPath> =
                        neighbours.iter().map(|id| index.path(*id).clone()).collect();
                    for path in &paths {
                        reached
                            .entry(path.clone())
                            .or_insert(Edges { distance, ..Edges::default() });
                    }
                    let edges = reached.entry(index.path(id).clone()).or_default();
                    if direction == Expand::Uses {
                        edges.uses = Some(paths);
                    } else {
                        edges.used_by = Some(paths);
                    }
                    frontier.extend(neighbours.into_iter().filter(|id| seen.insert(*id)));
                    if is_cut {
                        let message = format!(
                            "only the {MAX_USER_CANDIDATES} likeliest users were checked; work in a smaller folder to narrow it"
                        );
                        warnings.push(Warning::about(index.path(id), message));
                    }
                }
            }
        }
        warnings.extend(graph.warnings());
        (reached, warnings)
    }
}

impl Map {
    /// Each file's path, then its map.
    pub fn text(&self) -> String {
        self.files.iter().map(MappedFile::text).collect::<Vec<_>>().join("\n")
    }

    /// Keeps the first files whose maps fit in `tokens`. The first map that does not fit is cut
    /// short.
    pub fn cut_to(&mut self, tokens: usize) {
        let mut room = lines_within(&self.text(), tokens).len();
        let mut whole = 0;
        for file in &self.files {
            let Some(left) = room.checked_sub(file.text().len()) else { break };
            // A blank line separates the maps.
            room = left.saturating_sub(1);
            whole += 1;
        }
        let is_cut = self.files.get_mut(whole).is_some_and(|file| file.cut_to(room));
        let left_out = self.files.split_off(whole + usize::from(is_cut));
        let skipped = |file: &MappedFile| Skipped::new(&file.path, SkipReason::OverBudget);
        self.skipped.extend(left_out.iter().map(skipped));
    }
}

impl MappedFile {
    fn text(&self) -> String {
        let mut text = format!("# {}\n", self.path);
        for (label, paths) in [("uses", &self.edges.uses), ("used by", &self.edges.used_by)] {
            let paths: Vec<String> = paths.iter().flatten().map(RepoPath::to_string).collect();
            if !paths.is_empty() {
                let _ = writeln!(text, "{label} {}", paths.join(", "));
            }
        }
        text + &self.text
    }

    /// Keeps the definitions that fit in `bytes`, with a note on the rest. Returns false if none
    /// fits.
    fn cut_to(&mut self, bytes: usize) -> bool {
        let note = |line: u32| format!("… cut for size; map {}:{line}- for the rest\n", self.path);
        // Twice the note's length, since it has more tokens to a byte than a map.
        let taken = self.text().len() - self.text.len() + 2 * note(u32::MAX).len();
        let start = truncate(&self.text, bytes.saturating_sub(taken));
        let Some(end) = start.rfind('\n').map(|at| at + 1) else { return false };
        let next_line = self.text[end..].split(' ').next().and_then(|number| number.parse().ok());
        let Some(line) = next_line else { return false };
        self.text = self.text[..end].to_owned() + &note(line);
        self.symbols.retain(|symbol| symbol.line < line);
        true
    }
}

fn describe(flaw: Flaw) -> String {
    match flaw {
        Flaw::SyntaxError { line } => {
            format!("line {line} does not parse; definitions near it may be missing")
        }
        Flaw::CutShort { line } => {
            format!("too large or too slow to parse; not mapped from line {line} on")
        }
    }
}

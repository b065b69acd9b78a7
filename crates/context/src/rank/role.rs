use cairn_codemap::Language;
use cairn_repo::RepoPath;

use super::Task;

/// What a file is for, going by its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source,
    /// Code without a grammar here, templates, styles and configuration.
    Support,
    Test,
    Example,
    Doc,
    Data,
    /// Other people's code, and build output.
    Vendored,
    /// Cairn's own records, which repeat the words of the tasks that they were written for.
    Notes,
}

impl Role {
    pub(crate) fn of(path: &RepoPath) -> Self {
        let folder = path.folder().to_ascii_lowercase();
        let is_in = |names: &[&str]| folder.split('/').any(|part| names.contains(&part));
        let is_code = Language::from_name(path.name()).is_some();
        let extension = path.extension().to_ascii_lowercase();
        let stem = path.stem().to_ascii_lowercase();
        if matches!(folder.split('/').next(), Some("todos" | ".knowledge" | "prompt-exports")) {
            Self::Notes
        } else if is_in(&[
            "vendor",
            "vendored",
            "_vendor",
            "third_party",
            "third-party",
            "node_modules",
            "dist",
            "site-packages",
        ]) {
            Self::Vendored
        } else if is_in(&["tests", "__tests__", "spec", "testdata", "e2e", "selftests"])
            || is_code && is_named_as_test(path)
            || is_test_folder(&folder)
        {
            Self::Test
        } else if is_in(&[
            "examples",
            "samples",
            "demo",
            "demos",
            "benches",
            "benchmarks",
            "tutorials",
        ]) {
            Self::Example
        } else if matches!(
            extension.as_str(),
            "md" | "mdx" | "markdown" | "rst" | "adoc" | "org" | "tex"
        ) || extension == "txt" && !matches!(stem.as_str(), "cmakelists" | "requirements")
            || matches!(folder.split('/').next(), Some("doc" | "docs" | "documentation"))
            || !is_code
                && matches!(
                    stem.as_str(),
                    "readme"
                        | "changelog"
                        | "changes"
                        | "news"
                        | "history"
                        | "license"
                        | "authors"
                        | "pkg-info"
                        | "maintainers"
                )
        {
            Self::Doc
        } else if matches!(
            extension.as_str(),
            "po" | "pot"
                | "csv"
                | "tsv"
                | "svg"
                | "log"
                | "snap"
                | "ipynb"
                | "jsonl"
                | "dat"
                | "patch"
                | "diff"
        ) {
            Self::Data
        } else if is_code || OTHER_CODE.contains(&extension.as_str()) {
            Self::Source
        } else {
            Self::Support
        }
    }

    /// What a match here is worth beside one in source. Docs and tests talk as tasks do, so they
    /// match well, but most tasks are about the code.
    pub(super) fn prior(self, task: &Task) -> f32 {
        match self {
            Self::Source => 1.0,
            Self::Test if task.is_about_tests => 0.9,
            Self::Doc if task.is_about_docs => 1.1,
            Self::Support => 0.75,
            Self::Test | Self::Example | Self::Doc | Self::Vendored => 0.45,
            Self::Data => 0.3,
            Self::Notes => 0.0,
        }
    }
}

const OTHER_CODE: [&str; 24] = [
    "vue", "svelte", "astro", "m", "mm", "pyx", "hs", "ml", "clj", "erl", "jl", "r", "pl", "pm",
    "nim", "fs", "groovy", "sol", "f90", "v", "ps1", "sql", "tf", "elm",
];

/// A `test` folder holds tests, unless it is a package's own testing tools, as in `app/test/client.py`.
/// Those of a project lie at its top, in `src`, or in one package of a monorepo.
fn is_test_folder(folder: &str) -> bool {
    let parts: Vec<&str> = folder.split('/').collect();
    parts
        .iter()
        .position(|part| matches!(*part, "test" | "testing"))
        .is_some_and(|at| at == 0 || parts[at] == "test" && (at > 1 || parts[0] == "src"))
}

fn is_named_as_test(path: &RepoPath) -> bool {
    let (name, stem) = (path.name(), path.stem());
    stem.starts_with("test_")
        || matches!(stem, "tests" | "conftest")
        || ["_test", "_tests", "_spec", "_unittest", "-test", "Test", "Tests"]
            .iter()
            .any(|ending| stem.ends_with(ending))
        || [".test.", ".spec.", ".test-d."].iter().any(|middle| name.contains(middle))
}

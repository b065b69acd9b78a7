//! Tells the ignored files that tools have made from those that are someone's work.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use cairn_repo::Stamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    copying::{files_below, name_of},
    python,
};

const FOLDERS: &str = "__pycache__ __pypackages__ _build _site .angular .build .bundle .cache .dart_tool .eggs \
    .gradle .hypothesis .ipynb_checkpoints .mypy_cache .next .nox .nuxt .nx .nyc_output .output .parcel-cache \
    .pnpm-store .pytest_cache .ruff_cache .sass-cache .stack-work .svelte-kit .terraform .tox .turbo .vite \
    .yarn .zig-cache bower_components build CMakeFiles coverage DerivedData dist dist-newstyle htmlcov \
    node_modules obj out playwright-report Pods target test-results vendor zig-cache zig-out";
const FILES: &str = ".coverage .DS_Store .eslintcache Cargo.lock coverage.out coverage.xml go.work.sum junit.xml \
    lcov.info next-env.d.ts package-lock.json pnpm-lock.yaml poetry.lock Thumbs.db uv.lock yarn.lock";
const EXTENSIONS: &str = "a class d dll dylib egg-info exe gcda gcno jar la lo log map mo o obj pdb pid prof \
    profraw pyc pyd pyo rlib so swp tsbuildinfo wasm whl";
/// The starts of programs for Linux and for macOS.
const PROGRAMS: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];

/// A worktree's list of the files that its set-up or its checks made, each as it was then.
pub struct Outputs {
    list: PathBuf,
}

impl Outputs {
    /// `support` is the folder for the worktree's tools.
    pub fn in_folder(support: &Path) -> Self {
        Self { list: support.join("outputs") }
    }

    /// The files at or below `ignored` that are no build output or cache, and that are not on the
    /// list as they are now.
    pub fn work_among(&self, ignored: &[PathBuf]) -> Vec<PathBuf> {
        let list = fs::read(&self.list).unwrap_or_default();
        let known: HashSet<&[u8; 8]> = list.as_chunks().0.iter().collect();
        let places =
            ignored.iter().filter(|it| !it.is_dir() || it.is_symlink() || !is_output_folder(it));
        let files = places.flat_map(|it| files_below(it, is_output_folder));
        files.filter(|it| !known.contains(&Self::version(it)) && !is_output_file(it)).collect()
    }

    pub fn add(&self, files: &[PathBuf]) -> io::Result<()> {
        self.list.parent().map(fs::create_dir_all).transpose()?;
        let versions: Vec<u8> = files.iter().flat_map(|it| Self::version(it)).collect();
        File::options().append(true).create(true).open(&self.list)?.write_all(&versions)
    }

    /// It changes whenever the file does.
    pub fn version(file: &Path) -> [u8; 8] {
        let stamp = file.symlink_metadata().ok().as_ref().map(Stamp::of);
        xxh3_64(serde_json::json!([file.to_string_lossy(), stamp]).to_string().as_bytes())
            .to_le_bytes()
    }
}

fn is_output_folder(folder: &Path) -> bool {
    let name = name_of(folder);
    is_among(FOLDERS, name)
        || name.ends_with(".egg-info")
        || name.starts_with("cmake-build-")
        || ["CACHEDIR.TAG", "CMakeCache.txt"].iter().any(|it| folder.join(it).exists())
        || python::is_environment(folder)
}

fn is_output_file(file: &Path) -> bool {
    let (name, mut start) = (name_of(file), [0; 4]);
    is_among(FILES, name)
        || name.starts_with(".coverage.")
        || name.rsplit_once('.').is_some_and(|(_, extension)| is_among(EXTENSIONS, extension))
        // A link holds nothing, and a socket or a FIFO cannot be kept.
        || !file.symlink_metadata().is_ok_and(|it| it.is_file())
        || File::open(file).and_then(|mut it| it.read_exact(&mut start)).is_ok() && PROGRAMS.contains(&&start[..])
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|it| it == name)
}

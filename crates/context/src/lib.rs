//! From a task to the code that it needs, within a token budget. Internal to Cairn: no public API.
//!
//! A [`Workspace`] is some roots and their cache. [`Workspace::context`] works in four stages:
//!
//! 1. `index` brings the word index up to date. It parses nothing, so it scales to any tree.
//!    Meanwhile `history` reads the new commits.
//! 2. `rank` scores files from the index and the history, then parses the best few and scores their definitions.
//! 3. `fit` spends the budget on those, on their tests, and on maps of what `graph` says they use.
//! 4. `package` renders the text and counts it.
//!
//! [`Workspace::pack`], [`Workspace::map`] and [`Workspace::tree`] reuse the later stages for files
//! that the caller chooses, and [`Workspace::render`] for a [`Selection`] that is kept between calls.

mod advisor;
mod cache;
mod constructors;
mod definitions;
mod error;
mod fit;
mod graph;
mod history;
mod index;
mod map;
mod memory;
mod neighbours;
mod outlines;
mod pack;
mod package;
mod passages;
mod pipeline;
mod places;
mod rank;
mod role;
mod selection;
mod sources;
mod terms;
mod tree;
mod workspace;

pub use advisor::{Advice, Advisor, Topic};
pub use cache::CACHE_FINGERPRINT;
pub use cairn_tokens::{TOKENIZER, count_tokens, lines_within};
pub use constructors::is_constructor;
pub use definitions::{Definition, Definitions, Users, lines_naming};
pub use error::{Error, Result};
pub use fit::{Context, ContextRequest, RankedDefinition, RankedFile};
pub use map::{Expand, Map, MapRequest, MappedFile};
pub use memory::Memory;
pub use pack::PackRequest;
pub use package::{
    Format, MAX_TASK_BYTES, Mode, Package, PackedFile, Preset, end_of_code, lessons_within,
};
pub use pipeline::Trial;
pub use places::Place;
pub use rank::{Model, Sample, Strength};
pub use role::is_note;
pub use selection::{
    Rendering, Sections, SelectedDiff, Selection, Slice, Slices, View, with_line_numbers,
};
pub use terms::{keywords, word_starts};
pub use tree::{Tree, TreeRequest};
pub use workspace::Workspace;

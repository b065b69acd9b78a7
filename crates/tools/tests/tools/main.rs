//! The tools, called as a client and as the user, on real folders and a real database.

mod agent;
mod arguments;
mod contexts;
mod edit_properties;
mod edits;
mod git;
mod guards;
mod reading;
mod selection;
mod slices;
mod undo;

use cairn_operation::{Registry, entries::tool};
use cairn_testkit::assert_has;
use cairn_tools::{
    apply_edits::ApplyEdits, bind_context::BindContext, code_structure::GetCodeStructure,
    file_actions::FileActions, file_search::FileSearch, file_tree::GetFileTree, git::Git,
    prompt::Prompt, read_file::ReadFile, selection::ManageSelection,
    workspace_context::WorkspaceContext,
};

use agent::{Agent, shop, with_agent};

static OPERATIONS: Registry = Registry(&[
    tool::<GetFileTree>(),
    tool::<FileSearch>(),
    tool::<ReadFile>(),
    tool::<GetCodeStructure>(),
    tool::<ManageSelection>(),
    tool::<Prompt>(),
    tool::<WorkspaceContext>(),
    tool::<BindContext>(),
    tool::<ApplyEdits>(),
    tool::<FileActions>(),
    tool::<Git>(),
]);

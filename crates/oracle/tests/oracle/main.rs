//! The Context Builder and the Oracle, on real folders and with a scripted model server.

#[path = "../../../tools/tests/tools/agent.rs"]
mod agent;
mod builder;
mod chats;
mod model_free;
mod question;

use cairn_operation::{Registry, entries::tool};
use cairn_oracle::{
    context_builder::ContextBuilder, oracle_send::OracleSend, oracle_utils::OracleUtils,
};
use cairn_testkit::Project;
use cairn_tools::{
    apply_edits::ApplyEdits, bind_context::BindContext, code_structure::GetCodeStructure,
    file_search::FileSearch, file_tree::GetFileTree, git::Git, prompt::Prompt, read_file::ReadFile,
    selection::ManageSelection,
};

use agent::Agent;

/// Discovery works through the tools on files, and so do these tests' agents.
static OPERATIONS: Registry = Registry(&[
    tool::<ContextBuilder>(),
    tool::<GetFileTree>(),
    tool::<FileSearch>(),
    tool::<ReadFile>(),
    tool::<GetCodeStructure>(),
    tool::<ManageSelection>(),
    tool::<Prompt>(),
    tool::<BindContext>(),
    tool::<ApplyEdits>(),
    tool::<Git>(),
    tool::<OracleSend>(),
    tool::<OracleUtils>(),
]);

/// A small repository, and its user.
fn shop() -> (Project, Agent) {
    let project = Project::in_git(&[
        (
            "cart.py",
            "import money\n\nclass A:\n    def run(self, x: int) -> str:\n        return money.round_up(x)\n",
        ),
        ("lib/notes.txt", "one\ntwo\nthree\nfour\nfive\n"),
        ("logo.png", "\0"),
        ("money.py", "def round_up(x):\n    return x + 1\n"),
    ]);
    let user = Agent::user(&project);
    (project, user)
}

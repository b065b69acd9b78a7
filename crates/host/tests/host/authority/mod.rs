//! Overseers' authority. A call is made as a session without a turn around it, so whatever would
//! ask the user fails instead.

mod bounds;
mod ledger;
mod properties;
mod table;

use cairn_host::operations::oversight::{
    granting::{GrantScope, ReadAudit},
    linking::{LinkSessions, SetOverseer},
};
use cairn_operation::{Caller, Reach, Result};
use cairn_sessions::{Capability, Coverage, Entry, Terms};
use cairn_testhost::Frontend;

use crate::*;

const LINK: &str = "agent_session_link";
const ADMIN: &str = "session_admin";

/// Two workspaces: the rig's project, and another.
struct World {
    rig: Rig,
    other: Project,
}

impl World {
    fn new() -> Self {
        let rig = Rig::scripted("", |_| Script { input_tokens: Some(1000), ..Script::text("Yes") });
        let world = Self { rig, other: shop() };
        world.configure(false);
        world
    }

    fn configure(&self, full_access: bool) {
        // Every call reads the config, so it has no more than it must.
        let config = format!(
            "models.default = 'local/a'\noversight = {{ auto_wake = false, full_access = {full_access} }}\n\
             [providers.local]\napi = 'openai-chat'\nbase_url = '{}'\ncontext_window = 100000\n",
            self.rig.server.url
        );
        self.rig.write(self.rig.home().join("cairn/config.toml"), config);
    }

    /// Ends the overseers and the scopes of earlier cases, which every call would otherwise read.
    fn clear(&self) {
        self.rig.host.sessions.end_overseeing(None, "the case is over").expect("they end");
    }

    fn folder(&self, workspace: usize) -> PathBuf {
        cairn_repo::real_path(&[&**self.rig, &self.other][workspace].root())
    }

    fn agent(&self, caller: Caller, folder: PathBuf) -> Frontend {
        let mut frontend = self.rig.client(&caller.to_string()).in_folder(folder);
        frontend.connection.caller = caller;
        frontend.connection.reach = Reach::Anywhere;
        frontend
    }

    fn user(&self, workspace: usize) -> Frontend {
        self.agent(Caller::User, self.folder(workspace))
    }

    fn session(&self, id: &str) -> Frontend {
        let session = self.rig.host.sessions.get(id).expect("a session");
        self.agent(
            Caller::Session { id: session.id, role: session.role, is_direct: true },
            session.folder,
        )
    }

    /// Starts a session as the user, and leaves it idle.
    fn start(&self, workspace: usize, oversees: bool) -> String {
        let role = if oversees { Role::Pair } else { Role::Explore };
        let start =
            StartSession { task: "Hello".into(), role, oversees, ..StartSession::default() };
        let id = self.user(workspace).try_run(start).expect("it starts").session_id;
        self.rest();
        id.into()
    }

    /// Has the session start an explorer, and returns the explorer's id once it is idle.
    fn child(&self, parent: &str) -> Result<String> {
        let started = self.session(parent).try_run(in_role(Role::Explore, "Hello"));
        self.rest();
        started.map(|it| it.session_id.into())
    }

    fn rest(&self) {
        self.rig.host.sessions.await_rest();
    }

    fn lane(&self, overseer: &str, name: &str) -> Result<String> {
        let wanted = json!({ "op": "create_lane", "name": name, "role": "explore" });
        self.session(overseer).try_tool(LINK, wanted).map(|it| id_in(&it.json))
    }

    fn link(&self, overseer: &str, target: &str) -> Result<()> {
        let link =
            LinkSessions { overseer: overseer.into(), target: target.into(), is_confirmed: true };
        self.user(0).try_run(link).map(drop)
    }

    fn grant(&self, id: &str, terms: Terms, is_standing: bool) -> Result<String> {
        self.user(0).try_run(GrantScope { id: id.into(), terms, is_standing }).map(|it| it.scope_id)
    }

    fn set_overseer(&self, id: &str, is_on: bool) -> Result<()> {
        self.user(0).try_run(SetOverseer { id: id.into(), is_on }).map(drop)
    }

    /// The session's last few entries in the audit log, in order.
    fn audit(&self, id: &str) -> Vec<Entry> {
        let mut all =
            self.user(0).try_run(ReadAudit { id: Some(id.into()), count: 20 }).expect("a log");
        all.retain(|it| it.actor == id);
        all
    }
}

pub(crate) fn terms(coverage: Coverage, capabilities: &[Capability]) -> Terms {
    let capabilities = Some(capabilities.iter().copied().collect());
    Terms { coverage: Some(coverage), capabilities, ..Terms::default() }
}

fn id_in(reply: &Value) -> String {
    reply["session_id"].as_str().expect("an id").to_owned()
}

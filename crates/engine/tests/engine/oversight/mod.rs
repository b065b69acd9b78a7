//! Overseers' authority, in an engine that hosts sessions in this process. A call is made as a
//! session without a turn around it, so whatever would ask the user fails instead.

mod bounds;
mod ledger;
mod properties;
mod table;

use std::path::PathBuf;

use cairn_engine::{HOOKS, OPERATIONS};
use cairn_host::{
    operations::oversight::{
        granting::{GrantScope, ReadAudit},
        linking::{LinkSessions, SetOverseer},
    },
    sessions::request::StartSession,
    startup::become_host,
    state::Host,
};
use cairn_operation::Environment;
use cairn_sessions::{Capability, Coverage, Entry, Role, Terms};
use cairn_testkit::{ModelServer, Script};

use crate::*;

const LINK: &str = "agent_session_link";
const ADMIN: &str = "session_admin";

/// Two workspaces.
struct World {
    projects: [Project; 2],
    server: ModelServer,
    engine: Arc<Engine>,
    host: Arc<Host>,
}

impl World {
    fn new() -> Self {
        let projects = [(); 2].map(|()| Project::in_git(&[("a.txt", "one\n")]));
        let home = projects[0].home();
        let environment =
            Environment { config_file: Some(home.join("config.toml")), ..Environment::default() };
        let engine =
            Engine::new(OPERATIONS, Some(home.join("data")), Some(home.join("cache")), environment);
        let (engine, host) = become_host(&engine, 0, HOOKS).expect("a host");
        let server =
            ModelServer::start(|_| Script { input_tokens: Some(1000), ..Script::text("Yes") });
        let world = Self { projects, server, engine, host };
        world.configure(false);
        world
    }

    fn configure(&self, full_access: bool) {
        let config = format!(
            "models.default = 'local/a'\noversight = {{ auto_wake = false, full_access = {full_access} }}\n\
             [providers.local]\napi = 'openai-chat'\nbase_url = '{}'\ncontext_window = 100000\n",
            self.server.url
        );
        self.projects[0].write(self.projects[0].home().join("config.toml"), config);
    }

    fn folder(&self, workspace: usize) -> PathBuf {
        cairn_repo::real_path(&self.projects[workspace].root())
    }

    fn agent(&self, caller: Caller, folder: PathBuf) -> Agent {
        Agent(Connection {
            engine: self.engine.clone(),
            name: caller.to_string(),
            caller,
            start: Some(Roots::open(&[folder]).expect("a root")),
            reach: Reach::Anywhere,
            context: None,
        })
    }

    fn user(&self, workspace: usize) -> Agent {
        self.agent(Caller::User, self.folder(workspace))
    }

    fn session(&self, id: &str) -> Agent {
        let session = self.host.sessions.get(id).expect("a session");
        self.agent(
            Caller::Session { id: session.id, role: session.role, is_direct: true },
            session.folder,
        )
    }

    /// An idle session of the user's.
    fn start(&self, workspace: usize, oversees: bool) -> String {
        let role = if oversees { Role::Pair } else { Role::Explore };
        let start =
            StartSession { task: "Hello".into(), role, oversees, ..StartSession::default() };
        let id = self.user(workspace).run(start).expect("it starts").session_id;
        self.rest();
        id
    }

    fn rest(&self) {
        self.host.sessions.await_rest();
    }

    fn lane(&self, overseer: &str, name: &str) -> Result<String> {
        let wanted = json!({ "op": "create_lane", "name": name, "role": "explore" });
        self.session(overseer).call(LINK, wanted).map(|it| id_in(&it.json))
    }

    fn link(&self, overseer: &str, target: &str) -> Result<()> {
        let link =
            LinkSessions { overseer: overseer.into(), target: target.into(), is_confirmed: true };
        self.user(0).run(link).map(drop)
    }

    fn grant(&self, id: &str, terms: Terms, is_standing: bool) -> Result<String> {
        self.user(0).run(GrantScope { id: id.into(), terms, is_standing }).map(|it| it.scope_id)
    }

    fn set_overseer(&self, id: &str, is_on: bool) -> Result<()> {
        self.user(0).run(SetOverseer { id: id.into(), is_on }).map(drop)
    }

    /// Its last few, in order.
    fn audit(&self, id: &str) -> Vec<Entry> {
        let mut all =
            self.user(0).run(ReadAudit { id: Some(id.into()), count: 20 }).expect("a log");
        all.retain(|it| it.actor == id);
        all
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.host.sessions.close();
    }
}

fn terms(coverage: Coverage, capabilities: &[Capability]) -> Terms {
    let capabilities = Some(capabilities.iter().copied().collect());
    Terms { coverage: Some(coverage), capabilities, ..Terms::default() }
}

fn id_in(reply: &Value) -> String {
    reply["session_id"].as_str().expect("an id").to_owned()
}

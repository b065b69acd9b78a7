//! The commands and hosts that the user has allowed or denied for good in a project.

use cairn_sandbox::{Host, Rules};
use serde::{Deserialize, Serialize};

use crate::{
    Authority, CallContext, Error, Operation, Result, arguments::suggestion,
    commands::policy::current_project, workflows::catalogue::config_here,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RuleKind {
    Command,
    Host,
    /// MCP clients may open the project. Its text is always the same.
    Clients,
}

pub struct ListRules;

pub struct AddRule {
    pub kind: RuleKind,
    pub text: String,
}

#[derive(Deserialize)]
pub struct RemoveRule {
    pub text: String,
}

#[derive(Serialize)]
pub struct Rule {
    pub kind: RuleKind,
    pub text: String,
    pub allows: bool,
    /// It is removed by editing that.
    pub in_config: bool,
}

impl RuleKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Host => "host",
            Self::Clients => "clients",
        }
    }
}

pub(crate) fn kept_rules(cx: &CallContext, kind: RuleKind) -> Result<Vec<String>> {
    let project = current_project(cx)?;
    Ok(cx.store()?.read(|it| it.rules(&project, kind.name()))?)
}

pub(crate) fn keep_rules(cx: &CallContext, kind: RuleKind, texts: &[String]) -> Result<()> {
    let project = current_project(cx)?;
    Ok(cx.store()?.write_durably(|it| {
        texts.iter().try_for_each(|text| it.add_rule(&project, kind.name(), text))
    })?)
}

impl Operation for ListRules {
    const NAME: &'static str = "rules list";
    const DESCRIPTION: &'static str =
        "Lists this project's rules for commands and hosts, with those of the config.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Vec<Rule>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let config = config_here(cx)?.file;
        let lists = [
            (RuleKind::Command, kept_rules(cx, RuleKind::Command)?, true, false),
            (RuleKind::Command, config.commands.allow, true, true),
            (RuleKind::Command, config.commands.deny, false, true),
            (RuleKind::Host, kept_rules(cx, RuleKind::Host)?, true, false),
            (RuleKind::Host, config.sandbox.hosts, true, true),
            (RuleKind::Clients, kept_rules(cx, RuleKind::Clients)?, true, false),
        ];
        let mut rules = Vec::new();
        for (kind, texts, allows, in_config) in lists {
            rules.extend(texts.into_iter().map(|text| Rule { kind, text, allows, in_config }));
        }
        Ok(rules)
    }
}

impl Operation for AddRule {
    const NAME: &'static str = "rules add";
    const DESCRIPTION: &'static str =
        "Allows a command or a host in this project, as answering `always` does.";
    const AUTHORITY: Authority = Authority::User;
    /// The rules as they are kept.
    type Reply = Vec<String>;

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let texts = match self.kind {
            RuleKind::Command => {
                Rules::check(&self.text).map(|()| vec![self.text.trim().to_owned()])
            }
            RuleKind::Host => self
                .text
                .parse()
                .map(|it: Host| it.with_its_registry().iter().map(Host::to_string).collect()),
            RuleKind::Clients => Ok(vec!["MCP".to_owned()]),
        };
        let texts = texts.map_err(Error::bad_call)?;
        keep_rules(cx, self.kind, &texts).map(|()| texts)
    }
}

impl Operation for RemoveRule {
    const NAME: &'static str = "rules remove";
    const DESCRIPTION: &'static str = "Removes one of this project's rules.";
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let (text, all, project) = (self.text.trim(), ListRules.run(cx)?, current_project(cx)?);
        match all.iter().find(|it| it.text == text) {
            Some(Rule { in_config: false, .. }) => {
                Ok(cx.store()?.write_durably(|it| it.delete_rule(&project, text))?)
            }
            Some(_) => {
                Err(Error::Refused(format!("`{text}` is in the config, so remove it there")))
            }
            None if all.is_empty() => Err(Error::Refused("this project has no rules".into())),
            None => {
                let texts: Vec<&str> = all.iter().map(|it| it.text.as_str()).collect();
                Err(Error::Refused(format!(
                    "there is no rule {}",
                    suggestion(text, "rules", &texts)
                )))
            }
        }
    }
}

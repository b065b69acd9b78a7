//! The commands and hosts that the user has allowed or denied for good in a project.

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    arguments::suggestion,
    config::config_here,
    home::project_top,
    rules::{RuleKind, keep_rules, kept_rules},
};
use cairn_sandbox::{Host, Rules};
use serde::{Deserialize, Serialize};

/// Lists this project's rules for commands and hosts, with those of the config.
pub struct ListRules;

/// Allows a command or a host in this project, as answering `always` does.
pub struct AddRule {
    pub kind: RuleKind,
    pub text: String,
}

/// Removes one of this project's rules.
#[derive(Deserialize)]
pub struct RemoveRule {
    pub text: String,
}

#[derive(Serialize)]
pub struct Rule {
    pub kind: RuleKind,
    pub text: String,
    pub allows: bool,
    /// The rule can be removed only by editing the config.
    pub in_config: bool,
}

impl Operation for ListRules {
    const NAME: &'static str = "rules list";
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
    const AUTHORITY: Authority = Authority::User;
    /// The rules as they are stored.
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
    const AUTHORITY: Authority = Authority::User;
    type Reply = ();

    fn run(self, cx: &CallContext) -> Result<Self::Reply> {
        let text = self.text.trim();
        let all = ListRules.run(cx)?;
        let project = project_top(cx, cx.roots()?)?;
        match all.iter().find(|it| it.text == text) {
            Some(Rule { in_config: false, .. }) => {
                Ok(cx.store()?.write_durably(|tx| tx.delete_rule(&project, text))?)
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

//! Fetches an item's request, and finds out whether this machine can do it.

use std::path::{Component, Path};

use cairn_operation::{
    Authority, CallContext, Error, Operation, Result,
    config::{Config, load_config, outside::AGENT_PREFIX},
};
use cairn_repo::Roots;
use cairn_runs::{
    remote::ItemRequest,
    serving::{AcceptedItem, accept_item},
};
use serde::{Deserialize, Serialize};

use super::delivering::{deliver_unsent, fetch_tip};
use crate::{endpoints::Endpoints, protocol::Ticket};

/// Returns the item's result if it has one already. An error says why this machine refuses it.
#[derive(Serialize, Deserialize)]
pub struct FetchItem {
    pub(super) ticket: Ticket,
}

impl Operation for FetchItem {
    const NAME: &'static str = "worker fetch";
    const AUTHORITY: Authority = Authority::User;
    type Reply = Option<String>;

    fn run(self, cx: &CallContext) -> Result<Option<String>> {
        let Self { ticket } = &self;
        check_names(ticket)?;
        let endpoints = Endpoints::of(cx)?;
        // Only this repository's own remote is asked, so an item of another is never found.
        let Some(tip) = fetch_tip(&endpoints, ticket)? else {
            return Err(Error::Refused(format!(
                "the item is not on its git remote, {}, so it serves another repository",
                endpoints.remote_in_words
            )));
        };
        if tip != ticket.request {
            return Ok(Some(tip));
        } else if let Some(result) = deliver_unsent(&endpoints, ticket)? {
            return Ok(Some(result));
        }
        with_item(cx, &endpoints, ticket, |_, _| Ok(None))
    }
}

/// Runs `work` in the folder of this clone that stands for that of the item's run.
pub(super) fn with_item<T>(
    cx: &CallContext,
    endpoints: &Endpoints,
    ticket: &Ticket,
    work: impl FnOnce(&CallContext, AcceptedItem) -> Result<T>,
) -> Result<T> {
    let home = endpoints.home();
    let request: ItemRequest = serde_json::from_str(&home.message_of(&ticket.request)?)?;
    let inner = Path::new(&request.folder);
    let folder = home.folder().join(inner);
    let is_inside = inner.components().all(|it| matches!(it, Component::Normal(_)))
        && cairn_repo::real_path(&folder).starts_with(home.folder());
    if !is_inside || !folder.is_dir() {
        return Err(Error::Refused(format!("its clone has no folder {}", request.folder)));
    }
    cx.on_behalf(cx.connection.caller.clone(), Roots::open(&[folder])?, false, |cx| {
        require_sandbox(&load_config(cx, cx.roots()?)?)?;
        work(cx, accept_item(cx, request)?)
    })
}

pub(super) fn require_sandbox(config: &Config) -> Result<()> {
    // An item can use only the models that the config names.
    if let Some(name) = config.chosen_names().iter().find(|it| it.trim().starts_with(AGENT_PREFIX))
    {
        return Err(Error::Refused(format!(
            "a worker cannot use {name}, since an outside agent cannot be sandboxed; name only providers' models in its config"
        )));
    }
    let mechanism = config.mechanism();
    if mechanism.is_fully_enforced() {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "a worker runs other people's code, so it needs a full sandbox, and here: {}",
        mechanism.describe()
    )))
}

/// These become parts of refs and of git's arguments.
fn check_names(ticket: &Ticket) -> Result<()> {
    let is_plain = |name: &String| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|it| it.is_alphanumeric() || it == '-')
    };
    let are_plain = [&ticket.run, &ticket.item, &ticket.request].into_iter().all(is_plain);
    are_plain.then_some(()).ok_or(Error::Refused("the item's ids are not Cairn's".into()))
}

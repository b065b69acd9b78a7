//! Resolves the name of a review's target to commits. No branch moves and no file changes.

use cairn_operation::{CallContext, Error, Result, logging::log_failure};
use cairn_repo::{Checkout, Remote};

use super::Target;
use crate::forge::pull_request::PullRequest;

const FORMS: &str = "give uncommitted, staged, a branch, a commit, a range such as A..B, a pull request's number or URL, or a path";
/// How much more history a shallow clone is given, until it has enough. `None` is all.
const DEPTHS: [Option<usize>; 3] = [Some(50), Some(500), None];
/// Fewer digits are a pull request's number, even if a commit starts with them.
const MIN_COMMIT_DIGITS: usize = 7;

pub(super) struct History<'a> {
    cx: &'a CallContext<'a>,
    checkout: Checkout,
    /// Commits that the clone lacks may be fetched.
    may_fetch: bool,
}

impl<'a> History<'a> {
    pub(super) fn of(cx: &'a CallContext, may_fetch: bool) -> Result<Self> {
        match cx.roots()?.checkout() {
            Err(cairn_repo::Error::NoRepository) => Err(Error::Refused(
                "this folder is not in a git repository; --project reviews all of it".into(),
            )),
            checkout => Ok(Self { cx, checkout: checkout?, may_fetch }),
        }
    }

    pub(super) fn knows(&self, revision: &str) -> bool {
        self.checkout.resolve(revision).is_ok()
    }

    pub(super) fn target(&self, typed: &str) -> Result<Target> {
        let is_commit = typed.len() >= MIN_COMMIT_DIGITS && self.knows(typed);
        let target = match typed.to_lowercase().as_str() {
            word @ ("uncommitted" | "unstaged") => {
                self.working_tree(word, self.checkout.resolve("HEAD").unwrap_or_default())
            }
            "staged" => Target {
                branch: self.checkout.branch(),
                ..self.one_commit(&self.checkout.staged_commit()?)?
            },
            _ if let Some(request) = PullRequest::parse(typed)
                && !is_commit =>
            {
                return self.pull_request(request);
            }
            _ if let Some(count) = typed.strip_prefix("back:") => {
                self.against(&self.commit(&format!("HEAD~{count}"))?)?
            }
            _ if let Some(name) = typed.strip_prefix("mergebase:") => {
                return self.since(name, &self.commit(name)?);
            }
            _ if let Some(name) = typed.strip_suffix("^!") => {
                self.one_commit(&self.commit(name)?)?
            }
            _ if let Some((from, to)) = typed.split_once("...").or(typed.split_once("..")) => {
                self.between(&self.commit(from)?, &self.commit(to)?, to)?
            }
            _ => return self.revision(typed),
        };
        Ok(Target { label: typed.to_owned(), ..target })
    }

    /// A revision behind the checkout is compared with it, and one beside it with the trunk.
    /// CI has checked a change out in order to review it, so there a branch is that change's base.
    fn revision(&self, name: &str) -> Result<Target> {
        let commit = self.commit(name)?;
        let head = self.checkout.resolve("HEAD")?;
        let labelled = |target: Target| Target { label: name.to_owned(), ..target };
        if name == "HEAD"
            || commit.starts_with(&name.to_lowercase()) && !self.checkout.is_branch(name)
        {
            return self.one_commit(&commit).map(labelled);
        }
        let is_trunk = ["main", "master", "trunk"].contains(&name.trim_start_matches("origin/"));
        let is_base_in_ci =
            self.may_fetch && commit != head && self.checkout.trunk().as_ref() != Some(&head);
        if !is_trunk && !is_base_in_ci && self.trunk()? != commit {
            if commit == head {
                return self.against(&self.trunk()?).map(labelled);
            }
            if self.merge_base(&commit, &head)? != commit {
                return self.between(&self.trunk()?, &commit, name).map(labelled);
            }
        }
        self.since(name, &commit)
    }

    fn since(&self, name: &str, commit: &str) -> Result<Target> {
        Ok(Target { label: format!("the work since {name}"), ..self.against(commit)? })
    }

    fn working_tree(&self, compare: &str, base: String) -> Target {
        Target {
            compare: Some(compare.to_owned()),
            base,
            is_checked_out: true,
            branch: self.checkout.branch(),
            ..Target::default()
        }
    }

    fn against(&self, base: &str) -> Result<Target> {
        Ok(self.working_tree(
            &self.merge_base(base, &self.checkout.resolve("HEAD")?)?,
            base.to_owned(),
        ))
    }

    fn between(&self, base: &str, head: &str, name: &str) -> Result<Target> {
        Ok(Target {
            compare: Some(format!("{}..{head}", self.merge_base(base, head)?)),
            base: base.to_owned(),
            ..self.at(head, name)
        })
    }

    fn one_commit(&self, commit: &str) -> Result<Target> {
        // In a shallow clone, a commit without its parent would seem to add every file.
        let parent = || {
            self.checkout
                .resolve(&format!("{commit}^"))
                .ok()
                .or((!self.checkout.is_shallow()).then(String::new))
        };
        let base = self.with_history(&[commit], parent)?.ok_or_else(too_shallow)?;
        Ok(Target { compare: Some(format!("{commit}^!")), base, ..self.at(commit, commit) })
    }

    fn at(&self, head: &str, name: &str) -> Target {
        let here = self.checkout.resolve("HEAD").unwrap_or_default();
        let is_in_branch = self.checkout.common_ancestor(head, &here).is_some_and(|it| it == head);
        let branch = if is_in_branch { self.checkout.branch() } else { Some(name.to_owned()) };
        Target {
            head: Some(head.to_owned()),
            is_checked_out: head == here,
            branch,
            ..Target::default()
        }
    }

    fn pull_request(&self, request: PullRequest) -> Result<Target> {
        let fetching = Self::of(self.cx, true)?;
        let request = request.with_details(self.cx, &self.checkout);
        let remotes = self.remotes()?;
        let PullRequest { number, base, .. } = &request;
        let remote = request.remote_among(&remotes)?;
        let fetch = |kind: &str| {
            remote.fetch(&format!("refs/{kind}/{number}/head"), &format!("pull-{number}"))
        };
        let head = fetch("pull").or_else(|first| fetch("merge-requests").map_err(|_| first));
        let head = head.map_err(|why| {
            Error::Refused(format!("cannot get pull request {number} from {}: {why}", remote.name))
        })?;
        let base = match base {
            Some(branch) => {
                remote.fetch(&format!("refs/heads/{branch}"), &format!("base-{number}"))?
            }
            None => {
                remote.fetch("HEAD", &format!("base-{number}")).or_else(|_| fetching.trunk())?
            }
        };
        let label = format!("#{number}");
        let pull_request = Some(request.name());
        Ok(Target { pull_request, label: label.clone(), ..fetching.between(&base, &head, &label)? })
    }

    /// Leaves out of a pull request what it had at the commit `reviewed`. After a rebase, or a merge
    /// of the base, that commit's change is first moved to where the pull request starts now.
    pub(super) fn only_since(&self, target: Target, reviewed: &str) -> Result<Target> {
        let is_id = reviewed.bytes().all(|it| it.is_ascii_hexdigit());
        let known = || self.checkout.resolve(reviewed).ok().or_else(|| self.fetch(reviewed));
        let (Some(reviewed), Some(head)) = (is_id.then(known).flatten(), &target.head) else {
            return Ok(target);
        };
        let Ok(old_start) = self.merge_base(&target.base, &reviewed) else { return Ok(target) };
        let start = self.merge_base(&target.base, head)?;
        let from = if start == old_start {
            reviewed.clone()
        } else {
            self.checkout
                .plan_commit(&start, self.checkout.edits_between(&old_start, &reviewed)?)?
                .id
        };
        Ok(Target { compare: Some(format!("{from}..{head}")), since: Some(reviewed), ..target })
    }

    fn trunk(&self) -> Result<String> {
        let trunk = self.checkout.trunk().or_else(|| self.fetch("HEAD"));
        trunk.ok_or(Error::Refused(
            "there is no main, master or trunk to compare with; give a range such as A..B".into(),
        ))
    }

    fn commit(&self, name: &str) -> Result<String> {
        let name = if name.is_empty() { "HEAD" } else { name };
        let here = || {
            if name == "main" { self.checkout.trunk() } else { self.checkout.resolve(name).ok() }
        };
        let found = match here() {
            None if name.contains(['~', '^']) => {
                self.with_history(&[&self.checkout.resolve("HEAD")?], here)?
            }
            None => self
                .fetch(&format!("refs/heads/{}", name.trim_start_matches("origin/")))
                .or_else(|| self.fetch(name)),
            found => found,
        };
        self.cx.cancellation.check()?;
        found.ok_or_else(|| Error::Refused(format!("there is no revision `{name}` here; {FORMS}")))
    }

    fn merge_base(&self, one: &str, other: &str) -> Result<String> {
        match self.with_history(&[one, other], || self.checkout.common_ancestor(one, other))? {
            Some(commit) => Ok(commit),
            None if self.checkout.is_shallow() => Err(too_shallow()),
            None => Err(Error::Refused("the two sides have no commit in common".into())),
        }
    }

    fn with_history(
        &self,
        commits: &[&str],
        find: impl Fn() -> Option<String>,
    ) -> Result<Option<String>> {
        for depth in DEPTHS {
            if find().is_some() || !self.may_fetch || !self.checkout.is_shallow() {
                break;
            }
            for remote in self.remotes()? {
                // A remote need not have every commit, so each is fetched by itself.
                for commit in commits {
                    log_failure(
                        "fetch more history",
                        remote.deepen(&[(*commit).to_owned()], depth),
                    );
                }
            }
        }
        self.cx.cancellation.check()?;
        Ok(find())
    }

    fn fetch(&self, source: &str) -> Option<String> {
        if !self.may_fetch || source.contains([':', '*', '+']) {
            return None;
        }
        self.remotes().ok()?.iter().find_map(|it| it.fetch(source, "revision").ok())
    }

    fn remotes(&self) -> Result<Vec<Remote<'_>>> {
        Ok(self.checkout.remotes(&self.cx.connection.engine.environment.variables)?)
    }
}

fn too_shallow() -> Error {
    Error::Refused("this clone is shallow, and lacks the history for that; run `git fetch --unshallow`, which --ci does by itself".into())
}

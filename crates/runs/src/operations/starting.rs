//! Starts a workflow, or shows what it would do.

use cairn_context::Selection;
use cairn_host::{
    hooks::Assignment,
    operations::sessions::starting::Opening,
    sessions::{
        access::calling_session,
        request::{Placement, StartSession},
    },
    state::hooks,
};
use cairn_knowledge::KnowledgeBase;
use cairn_operation::{
    Authority, Call, CallContext, Operation, Result, config::load_config, contexts::load_selection,
};
use cairn_sessions::{Report, Role};
use cairn_workflows::Estimate;
use serde::{Deserialize, Serialize};

use crate::{
    catalogue::load_catalogue,
    preparing::{PreparedRun, prepare_run},
    tool_names::uses_models,
};

/// Roughly what share of an agent's tokens are output.
const OUTPUT_PERCENT: usize = 3;

/// Starts a session that runs a workflow.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StartWorkflow {
    pub assignment: Assignment,
    /// The model of the run's own session.
    pub model: Option<String>,
    pub name: Option<String>,
    pub place: Placement,
    pub max_tokens: Option<usize>,
    /// In dollars.
    pub max_cost: Option<f64>,
}

/// Lists a workflow's steps, with a rough estimate of its tokens and cost.
pub struct DryRun(pub Assignment);

#[derive(Serialize)]
pub struct Forecast {
    pub workflow: String,
    pub model: Option<String>,
    #[serde(flatten)]
    pub estimate: Estimate,
    /// In dollars, if the model has a price.
    pub cost: Option<[f64; 2]>,
    pub checks: Vec<String>,
    /// Why the run could not start now.
    pub obstacle: Option<String>,
}

impl Operation for StartWorkflow {
    const NAME: &'static str = "run";
    const AUTHORITY: Authority = Authority::Curate;
    type Reply = Report;

    fn authority(&self) -> Authority {
        match self.place {
            _ if self.max_tokens.is_some() || self.max_cost.is_some() => Authority::User,
            Placement::NewWorktree(_) => Authority::Edit,
            _ => Self::AUTHORITY,
        }
    }

    fn run(self, cx: &CallContext) -> Result<Report> {
        let Some(connection) = &(hooks(cx)?.connection_for_ci)(cx, &self.assignment)? else {
            return self.start(cx);
        };
        let CallContext { progress, cancellation, .. } = *cx;
        self.start(&Call { connection, progress, cancellation }.trusted_context())
    }
}

impl StartWorkflow {
    fn start(self, cx: &CallContext) -> Result<Report> {
        let Self { assignment, model, name, place, max_tokens, max_cost } = self;
        let roots = cx.roots()?;
        let config = load_config(cx, roots)?;
        let mut selection =
            if assignment.takes_selection { Some(load_selection(cx)?) } else { None };
        let has_model = model.is_some()
            || config.model_for(Role::Pair).is_some()
            || calling_session(cx)?.is_some();
        let mut prepared = prepare_run(cx, &config, assignment, has_model)?;
        let mut folder = roots.first_folder().to_owned();
        // Only the user's run moves up, since any other caller may be confined to its folder.
        if prepared.is_from_top && cx.is_user() {
            let top = KnowledgeBase::around(&folder)?;
            prepared.move_up(&folder, top.roots());
            if let Some(Selection { files, .. }) = &mut selection {
                let moved =
                    |(path, view)| Some((top.roots().relative(&roots.native(&path))?, view));
                *files = std::mem::take(files).into_iter().filter_map(moved).collect();
            }
            folder = top.folder().to_owned();
        }
        if max_cost.is_some() {
            config.check_prices()?;
        }
        let name = name.or(Some(prepared.title()));
        let PreparedRun { role, needs_model, .. } = prepared;
        let start =
            StartSession { role, model, name, place, max_tokens, ..StartSession::default() };
        let opening = Opening::with(prepared.into_input()?);
        start.open(cx, folder, Opening { selection, max_cost, needs_model, ..opening })
    }
}

impl Operation for DryRun {
    const NAME: &'static str = "run --dry-run";
    const AUTHORITY: Authority = Authority::Read;
    type Reply = Forecast;

    fn run(self, cx: &CallContext) -> Result<Forecast> {
        let config = load_config(cx, cx.roots()?)?;
        let prepared = prepare_run(cx, &config, self.0, config.model_for(Role::Pair).is_some())?;
        let catalogue = load_catalogue(cx, &config)?;
        let model = config.model_for(prepared.role);
        let entry = catalogue.find(&prepared.name)?;
        let mut estimate = entry.workflow()?.estimate(
            &catalogue.library(entry)?,
            &prepared.record.inputs,
            model.is_some() || prepared.needs_model,
            &|tool| uses_models(cx.connection.engine.operations, tool),
        );
        // A workflow may have an operation that knows better than the kinds of its steps.
        let CallContext { connection, progress, cancellation, .. } = *cx;
        let inputs = serde_json::to_value(&prepared.record.inputs)?;
        let call = Call { connection, progress, cancellation };
        let own = call.run_served(&format!("estimate {}", prepared.name), &inputs).transpose()?;
        if let Some(usual) = own.and_then(|it| it.as_u64()) {
            estimate.tokens = Estimate::around(usual as usize);
        }
        let chosen = model.as_ref().and_then(|it| config.choose(it).ok());
        let price = |tokens: usize| {
            let output = tokens / 100 * OUTPUT_PERCENT;
            let input = (tokens - output).max(1);
            Some(chosen.as_ref()?.price?.of_tokens(input, output))
        };
        let cost = price(estimate.tokens[0]).zip(price(estimate.tokens[1])).map(Into::into);
        Ok(Forecast {
            workflow: prepared.name,
            obstacle: prepared.obstacle.map(|it| it.to_string()),
            model,
            estimate,
            cost,
            checks: config.file.checks.into_keys().collect(),
        })
    }
}

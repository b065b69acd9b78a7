//! Takes a task through the index, the history and the ranking to a package.

use std::sync::OnceLock;

use cairn_repo::Warning;

use crate::{
    Context, ContextRequest, Error, Format, Package, Place, Preset, Result, Workspace,
    fit::Ranked,
    history::{History, Log, MAX_COMMITS},
    package::{Brief, Changes},
    places,
    rank::{self, Model, Question, Sample, Task},
};

/// A task to rank with another model than the built-in one, for `scripts/ranker`.
pub struct Trial<'a> {
    pub model: &'a Model,
    /// How many of the newest commits the ranking may see.
    pub commits: usize,
    /// The files whose passages the sample describes.
    pub paths: &'a [String],
    /// The requests to answer from the one ranking. The first gives the task.
    pub requests: &'a [ContextRequest],
}

impl Workspace<'_> {
    pub fn context(&self, request: &ContextRequest) -> Result<Context> {
        Ok(self.context_that_fits(request, |_| None)?.0)
    }

    /// Fits the package again for as long as `smaller_budget` gives one, and that is enough for the
    /// task. Also returns the last budget that was.
    pub fn context_that_fits(
        &self,
        request: &ContextRequest,
        smaller_budget: impl Fn(&Package) -> Option<usize>,
    ) -> Result<(Context, Option<usize>)> {
        let fit = |ranked: &Ranked| {
            let mut fitted = (self.fit(request, ranked)?, None);
            while let Some(budget) = smaller_budget(&fitted.0.package)
                && let Ok(context) = self.fit(&ContextRequest { budget, ..request.clone() }, ranked)
            {
                fitted = (context, Some(budget));
            }
            Ok(fitted)
        };
        let ((mut context, budget), warnings) =
            self.with_ranking(request, None, MAX_COMMITS, fit)?;
        context.package.warnings.extend(warnings);
        Ok((context, budget))
    }

    /// Ranks as [`Self::context`] does, but only says where the code is.
    pub fn places(&self, task: &str) -> Result<Vec<Place>> {
        let request = ContextRequest {
            task: task.to_owned(),
            budget: usize::MAX,
            preset: Preset::Standard,
            format: Format::Xml,
            compare: None,
        };
        Ok(self.with_ranking(&request, None, MAX_COMMITS, |ranked| Ok(places::best(ranked)))?.0)
    }

    pub fn trial(&self, trial: &Trial) -> Result<(Sample, Vec<Context>)> {
        let first = trial.requests.first().ok_or(Error::EmptyTask)?;
        let answer = |ranked: &Ranked| {
            let contexts = trial.requests.iter().map(|request| self.fit(request, ranked));
            let sample = Sample::of(&ranked.ranking, ranked.sources.index, trial.paths);
            Ok((sample, contexts.collect::<Result<_>>()?))
        };
        Ok(self.with_ranking(first, Some(trial.model), trial.commits, answer)?.0)
    }

    fn with_ranking<T>(
        &self,
        request: &ContextRequest,
        model: Option<&Model>,
        commits: usize,
        work: impl Fn(&Ranked) -> Result<T>,
    ) -> Result<(T, Vec<Warning>)> {
        if request.task.trim().is_empty() {
            return Err(Error::EmptyTask);
        }
        let ContextRequest { budget, preset, format, .. } = *request;
        // A task that cannot fit is refused before any long work starts.
        Brief::new(format, preset, &request.task, Some(budget))?;
        // The history is read while the files are listed and indexed, since both mostly wait.
        let (log, recent) = (OnceLock::new(), self.memory.workspace(&self.cache));
        let log = || log.get_or_init(|| Log::refresh(&self.roots, &self.cache, &recent.timeline));
        std::thread::scope(|scope| {
            scope.spawn(|| (log(), Model::built_in()));
            let listing = self.list()?;
            let changes = Changes::load(&self.roots, request.compare.as_deref(), &[], preset)?;
            // A review is about the files that changed, whatever else the task says.
            let changed = changes.diff.patches.iter().map(|patch| format!("\n{}", patch.path));
            let task = Task::new(
                &(cairn_repo::redact(&request.task).0.into_owned() + &changed.collect::<String>()),
                &rank::issue_forms(&request.task, &self.roots, &listing),
            );
            let mut warnings = listing.warnings.clone();
            let result = self.with_index(&listing, &mut warnings, |sources| {
                self.progress.begin("Choosing the code", 0);
                let question = Question {
                    task: &task,
                    model: model.unwrap_or_else(|| Model::built_in()),
                    history: &History::new(log(), sources.index, commits),
                    nearby: self.roots.current_folder(),
                    listing: &listing,
                };
                let ranking = rank::rank(&question, sources);
                work(&Ranked { listing: &listing, sources, changes: &changes, ranking })
            })?;
            Ok((result, [warnings, changes.diff.warnings].concat()))
        })
    }
}

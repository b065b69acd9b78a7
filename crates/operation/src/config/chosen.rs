//! A model that the user has chosen: how much it takes, what it costs, and the agent that it is.

use cairn_agents::{AcpAgent, Agent, BuiltIn, Launch};
use cairn_models::{Api, Effort, Remote, Usage, known_window, predefined};
use cairn_sessions::Role;

use super::{Config, MAX_ROSTER, file::Price, outside::AGENT_PREFIX};
use crate::{
    Error, Result,
    replay::{Recorded, Recorder},
};

/// The window of a model of which nothing is known.
const FALLBACK_WINDOW: usize = 32_768;
/// An outside agent tells its window only once it runs. Each predefined one has at least this.
const OUTSIDE_WINDOW: usize = 128_000;
const MAX_REPLY_RESERVE: usize = 32_000;
/// Some vocabularies take a third more tokens for code than the one that Cairn counts with.
const OWN_TOKENS_PERCENT: usize = 135;

pub struct Chosen {
    /// As `provider/model` or `agent:NAME`.
    pub name: String,
    pub window: usize,
    /// Nothing said how large the window is.
    pub is_window_guessed: bool,
    backend: Backend,
    price: Option<Price>,
    recorder: Option<Recorder>,
}

enum Backend {
    Remote(Remote),
    Outside(Box<Launch>),
}

/// The models that are asked together, the primary first. An unusable one has the reason instead.
pub struct Roster(pub Vec<(String, std::result::Result<Chosen, String>)>);

impl Config<'_> {
    /// The error says how to fix the config.
    pub fn choose(&self, name: &str) -> std::result::Result<Chosen, String> {
        let recorder = self.engine.recorder.as_ref().map(|it| it.of(name));
        if let Some(agent) = name.trim().strip_prefix(AGENT_PREFIX) {
            let launch = self.launch(agent.trim())?;
            let entry = self.file.agents.get(&launch.name[AGENT_PREFIX.len()..]);
            let window = entry.and_then(|it| it.context_window);
            return Ok(Chosen {
                name: name.to_owned(),
                window: window.unwrap_or(OUTSIDE_WINDOW),
                is_window_guessed: window.is_none(),
                backend: Backend::Outside(launch.into()),
                price: None,
                recorder,
            });
        }
        let parts = name.trim().split_once('/').filter(|(_, model)| !model.is_empty());
        let (typed, model) = parts
            .ok_or("a model is named as provider/model or agent:NAME; `cairn setup` lists them")?;
        let names = self.provider_names();
        let provider_name =
            names.iter().find(|it| it.eq_ignore_ascii_case(typed)).unwrap_or(&typed);
        let provider = self.provider(provider_name)?;
        let entry = self.entry(provider_name);
        let own = entry.models.get(model).copied().unwrap_or_default();
        let of_provider = entry
            .context_window
            .or(predefined().get(*provider_name).and_then(|it| it.context_window));
        // A local server gives a model the room that it was started with, whatever its name.
        let usual = if provider.is_local() {
            of_provider.or(known_window(model))
        } else {
            known_window(model).or(of_provider)
        };
        let window = own.context_window.or(usual).unwrap_or(FALLBACK_WINDOW);
        // Anthropic's API needs a limit, and its usual one would not fit beside a full prompt.
        let needed =
            (provider.api == Api::Anthropic && window <= 200_000).then(|| reply_reserve(window));
        Ok(Chosen {
            name: name.to_owned(),
            window,
            is_window_guessed: own.context_window.or(usual).is_none(),
            price: own.price,
            recorder,
            backend: Backend::Remote(Remote {
                provider,
                name: model.to_owned(),
                effort: self.environment.effort.or(own.effort),
                max_output_tokens: own
                    .max_output_tokens
                    .map(|most| most.min(window / 2))
                    .or(needed),
            }),
        })
    }

    /// Fails unless at least one of the models can be used.
    pub fn roster(&self, names: &[String]) -> Result<Roster> {
        if names.len() > MAX_ROSTER {
            return Err(Error::bad_call(format!(
                "a roster has at most {MAX_ROSTER} models, and this one has {}",
                names.len()
            )));
        }
        for (at, name) in names.iter().enumerate() {
            if names[..at].iter().any(|earlier| earlier.eq_ignore_ascii_case(name)) {
                return Err(Error::bad_call(format!("{name} is in the roster twice")));
            }
        }
        let roster = Roster(names.iter().map(|name| (name.clone(), self.choose(name))).collect());
        for remote in roster.usable().filter_map(Chosen::remote) {
            remote.provider.warm_up();
        }
        match roster.0.first() {
            None => Err(self.no_model()),
            Some((model, Err(problem))) if roster.usable().next().is_none() => {
                Err(Error::UnusableModel { model: model.clone(), problem: problem.clone() })
            }
            Some(_) => Ok(roster),
        }
    }

    /// A cap on cost would not hold for a model whose price is unknown.
    pub fn check_prices(&self) -> Result<()> {
        let roles = Role::ALL.into_iter().filter_map(|it| self.model_for(it));
        let discovery = self.discovery_name().map(str::to_owned);
        let one_token = Usage { input: 1, ..Usage::default() };
        for name in roles.chain(self.oracle_names()).chain(discovery) {
            if self.choose(&name).is_ok_and(|model| model.cost(one_token).is_none()) {
                return Err(Error::Refused(format!(
                    "--max-cost cannot hold, since {name} has no price in the config; give it one, or use --max-tokens"
                )));
            }
        }
        Ok(())
    }
}

impl Chosen {
    pub fn agent(&self) -> Box<dyn Agent> {
        let built_in = |model| Box::new(BuiltIn { model, input_window: self.input_window() });
        let outside = |launch: &Launch| AcpAgent::new(launch.clone());
        match (&self.backend, self.recorder.clone()) {
            (Backend::Remote(remote), None) => built_in(Box::new(remote.clone())),
            (Backend::Remote(remote), Some(it)) => built_in(Box::new(Recorded(remote.clone(), it))),
            (Backend::Outside(launch), None) => Box::new(outside(launch)),
            (Backend::Outside(launch), Some(it)) => Box::new(Recorded(outside(launch), it)),
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        if let Backend::Remote(remote) = &self.backend { Some(remote) } else { None }
    }

    pub fn launch(&self) -> Option<&Launch> {
        if let Backend::Outside(launch) = &self.backend { Some(launch) } else { None }
    }

    pub fn is_outside(&self) -> bool {
        self.launch().is_some()
    }

    pub fn with_effort(mut self, effort: Option<Effort>) -> Self {
        let own = match &mut self.backend {
            Backend::Remote(remote) => &mut remote.effort,
            Backend::Outside(launch) => &mut launch.effort,
        };
        *own = effort.or(*own);
        self
    }

    /// The most tokens that a prompt may have, as Cairn counts them.
    pub fn room(&self) -> usize {
        self.input_window() * 100 / OWN_TOKENS_PERCENT
    }

    /// In dollars. `None` without a price, or if the provider did not say what was used.
    pub fn cost(&self, usage: Usage) -> Option<f64> {
        let Price { input, output, cached_input, cache_write } =
            self.price.filter(|_| usage != Usage::default())?;
        let fresh = usage.input.saturating_sub(usage.cached_input + usage.cache_write);
        let parts = [
            (fresh, input),
            (usage.cached_input, cached_input.unwrap_or(input)),
            (usage.cache_write, cache_write.unwrap_or(input)),
            (usage.output, output),
        ];
        Some(parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6)
    }

    pub fn input_window(&self) -> usize {
        self.window
            - reply_reserve(self.window)
                .max(self.remote().and_then(|it| it.max_output_tokens).unwrap_or(0))
    }
}

impl Roster {
    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub fn smallest(&self) -> Option<&Chosen> {
        self.usable().min_by_key(|model| model.window)
    }

    fn usable(&self) -> impl Iterator<Item = &Chosen> {
        self.0.iter().filter_map(|(_, model)| model.as_ref().ok())
    }
}

fn reply_reserve(window: usize) -> usize {
    (window / 4).min(MAX_REPLY_RESERVE)
}

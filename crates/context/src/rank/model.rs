//! The learned model: four small neural networks, which `scripts/ranker` trains.

use std::sync::LazyLock;

use serde::Deserialize;

/// An input is cut off this far from its mean, so that an unusual project cannot upset the score.
const MAX_DEVIATIONS: f32 = 4.0;

/// Defines a struct of numbers for the model to judge by. The model knows them by their names.
macro_rules! features {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $field:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Default)]
        pub(crate) struct $name {
            $($(#[$meaning])* pub(super) $field: f32,)*
        }

        impl $name {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($field)),*];

            #[allow(dead_code, reason = "only some features can be unknown")]
            pub(super) const fn all(value: f32) -> Self {
                Self { $($field: value),* }
            }

            pub(crate) fn values(&self) -> [f32; Self::NAMES.len()] {
                [$(self.$field),*]
            }
        }
    };
}
pub(super) use features;

#[derive(Deserialize)]
pub struct Model {
    /// Chooses the files to parse, from the index and the history.
    pub(super) shortlist: Network,
    /// Orders the parsed files.
    pub(super) files: Network,
    /// Orders the passages of one file.
    pub(super) passages: Network,
    /// Tells whether the task is about this repository at all: above 0, it is.
    pub(super) strength: Network,
}

/// A network with one hidden layer. Its inputs are the features, and whether any is unknown.
#[derive(Deserialize)]
pub(super) struct Network {
    /// The names of the features, in the order that the numbers below refer to.
    #[cfg(test)]
    pub(super) features: Vec<String>,
    /// Each feature's mean and deviation in training.
    scales: Vec<(f32, f32)>,
    /// The weights from the inputs straight to the score.
    direct: Vec<f32>,
    bias: f32,
    /// Each hidden unit's weights, its bias, and its weight in the score.
    units: Vec<(Vec<f32>, f32, f32)>,
}

impl Model {
    pub fn built_in() -> &'static Self {
        static MODEL: LazyLock<Model> = LazyLock::new(|| {
            serde_json::from_str(include_str!("model.json")).expect("a test reads the model")
        });
        &MODEL
    }
}

impl Network {
    /// A feature that is not a number is unknown, as those of a missing history are.
    pub(super) fn score(&self, features: &[f32]) -> f32 {
        let input = |(value, (mean, deviation)): (&f32, &(f32, f32))| {
            let squashed = value.abs().min(1e6).ln_1p().copysign(*value);
            let scaled = ((squashed - mean) / deviation).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
            if value.is_nan() { 0.0 } else { scaled }
        };
        let mut inputs: Vec<f32> = features.iter().zip(&self.scales).map(input).collect();
        inputs.push(features.iter().any(|value| value.is_nan()).into());
        let unit = |(weights, bias, output): &(Vec<f32>, f32, f32)| {
            (dot(weights, &inputs) + bias).max(0.0) * output
        };
        self.bias + dot(&self.direct, &inputs) + self.units.iter().map(unit).sum::<f32>()
    }
}

/// Eight sums are kept apart, so that the compiler can work on them at once.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|at| sums[at] + a[at] * b[at]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// Turns the scores of rivals into probabilities that add up to 1.
pub(super) fn probabilities(scores: &[f32]) -> Vec<f32> {
    let best = scores.iter().copied().fold(f32::MIN, f32::max);
    let total: f32 = scores.iter().map(|score| (score - best).exp()).sum();
    scores.iter().map(|score| (score - best).exp() / total).collect()
}

/// `part` as a share of `whole`, or 0 if there is no whole.
pub(super) fn share(part: f32, whole: f32) -> f32 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

pub(super) fn largest(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().fold(0.0, f32::max)
}

/// For each value, how many others are larger.
pub(super) fn places(values: &[f32]) -> Vec<f32> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    values.iter().map(|value| sorted.partition_point(|other| other > value) as f32).collect()
}

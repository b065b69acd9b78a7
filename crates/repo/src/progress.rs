/// Hears how far long work has come. Called from many threads.
pub trait Progress: Sync {
    /// A stage of `steps` steps begins; it replaces the one before.
    fn begin(&self, stage: &'static str, steps: usize);
    fn step(&self);
}

pub struct NoProgress;

impl Progress for NoProgress {
    fn begin(&self, _stage: &'static str, _steps: usize) {}
    fn step(&self) {}
}

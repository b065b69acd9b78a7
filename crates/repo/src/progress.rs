/// Receives the progress of long work. It is called from many threads.
pub trait Progress: Sync {
    /// Starts a stage of `steps` steps, which replaces the previous stage.
    fn begin(&self, stage: &'static str, steps: usize);
    fn step(&self);
}

pub struct NoProgress;

impl Progress for NoProgress {
    fn begin(&self, _stage: &'static str, _steps: usize) {}
    fn step(&self) {}
}

//! The upload that work goes back to, so that the log can follow it from job to job.

use crate::model::RunId;

/// The run and attempt that led to a job, so that the log can tie them together.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trigger {
    pub run: RunId,
    pub attempt: u32,
}

tokio::task_local! {
    static CURRENT: Option<Trigger>;
}

impl Trigger {
    /// Does `work`, and passes `trigger` on to every job that it queues.
    pub async fn scope<T>(trigger: Option<Self>, work: impl Future<Output = T>) -> T {
        CURRENT.scope(trigger, work).await
    }

    /// The trigger of the work that this task is doing, if it has one.
    pub(super) fn current() -> Option<Self> {
        CURRENT.try_get().ok().flatten()
    }
}

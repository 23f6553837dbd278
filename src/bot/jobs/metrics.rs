//! What this process has done, for Prometheus. No label names a repository, since anyone may read them.

use crate::store::{Queue, Store};
use anyhow::Result;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::time::Duration;

type Labels = Vec<(&'static str, String)>;

/// Counts of HTTP requests, jobs and results since this process started.
pub struct Metrics {
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    jobs: Family<Labels, Counter>,
    /// Test results stored.
    pub results: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            request_seconds: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.004, 4.0, 8))),
            jobs: Family::default(),
            results: Counter::default(),
        }
    }
}

impl Metrics {
    /// Counts an HTTP request and its duration. `route` is the pattern, never the path.
    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests.get_or_create(&vec![("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.request_seconds.get_or_create(&vec![("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    /// Counts one try of a job.
    pub fn count_job(&self, queue: Queue, succeeded: bool) {
        let outcome = if succeeded { "done" } else { "failed" };
        self.jobs.get_or_create(&vec![("queue", queue.to_string()), ("outcome", outcome.to_owned())]).inc();
    }

    /// Returns all metrics in the OpenMetrics format, with the queues as they stand now.
    pub async fn text(&self, store: &Store) -> Result<String> {
        let [backlog, failing, set_aside, late] = <[Family<Labels, Gauge>; 4]>::default();
        // The counters matter most during an outage, so they do not wait for the database.
        let queues = store.backlogs_at_once().await.ok();
        let database_up = ConstGauge::new(i64::from(queues.is_some()));
        for queue in queues.into_iter().flatten() {
            let labels = vec![("queue", queue.queue.to_string())];
            backlog.get_or_create(&labels).set(queue.jobs);
            failing.get_or_create(&labels).set(queue.failing);
            set_aside.get_or_create(&labels).set(queue.set_aside);
            late.get_or_create(&labels).set(queue.late_seconds);
        }
        let mut registry = Registry::with_prefix("kernelwatch");
        registry.register("requests", "HTTP requests answered", self.requests.clone());
        registry.register("request_seconds", "Time taken to answer", self.request_seconds.clone());
        registry.register("results", "Test results stored", self.results.clone());
        registry.register("jobs", "Jobs run", self.jobs.clone());
        registry.register("database_up", "Whether the database answered", database_up);
        registry.register("backlog", "Jobs that are due, running or being retried", backlog);
        registry.register("failing_jobs", "Jobs whose last try failed", failing);
        registry.register("set_aside_jobs", "Jobs during which the server keeps dying", set_aside);
        registry.register("backlog_age_seconds", "How long the oldest job has been due", late);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

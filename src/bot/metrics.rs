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

pub struct Metrics {
    requests: Family<Labels, Counter>,
    request_seconds: Family<Labels, Histogram>,
    jobs: Family<Labels, Counter>,
    pub(super) results: Counter,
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
    /// `route` is the pattern, never the path.
    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests.get_or_create(&vec![("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.request_seconds.get_or_create(&vec![("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    pub(super) fn count_job(&self, queue: Queue, succeeded: bool) {
        let outcome = if succeeded { "done" } else { "failed" };
        self.jobs.get_or_create(&vec![("queue", queue.to_string()), ("outcome", outcome.to_owned())]).inc();
    }

    /// In the OpenMetrics format, with the queues as they stand now.
    pub async fn text(&self, store: &Store) -> Result<String> {
        let [backlog, failing, late] = <[Family<Labels, Gauge>; 3]>::default();
        // The counters matter most during an outage, so they do not wait for the database.
        let queues = tokio::time::timeout(Duration::from_secs(3), store.backlogs()).await.ok().and_then(Result::ok);
        let reached = ConstGauge::new(i64::from(queues.is_some()));
        for found in queues.into_iter().flatten() {
            let labels = vec![("queue", found.queue.to_string())];
            backlog.get_or_create(&labels).set(found.jobs);
            failing.get_or_create(&labels).set(found.failing);
            late.get_or_create(&labels).set(found.late_seconds);
        }
        let mut registry = Registry::with_prefix("kernelwatch");
        registry.register("requests", "HTTP requests answered", self.requests.clone());
        registry.register("request_seconds", "Time taken to answer", self.request_seconds.clone());
        registry.register("results", "Test results stored", self.results.clone());
        registry.register("jobs", "Jobs run", self.jobs.clone());
        registry.register("database_up", "Whether the database answered", reached);
        registry.register("backlog", "Jobs that are due, running or being retried", backlog);
        registry.register("failing_jobs", "Jobs whose last try failed", failing);
        registry.register("backlog_age_seconds", "How long the oldest job has been due", late);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)?;
        Ok(text)
    }
}

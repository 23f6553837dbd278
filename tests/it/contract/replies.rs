//! The replies that the docs show, on the history that the release stored.

use super::shape::{self, Samples};
use super::{Release, stored};
use crate::support::world::send;
use crate::support::{World, notation::junit, sha};

const FILE: &str = "replies.json";

fn sample(world: &World) -> Samples {
    // A run may be deleted.
    let verdicts = (1..=world.count("runs")).map(|run| world.get(&format!("/api/v1/runs/{run}/verdict")));
    let verdicts = verdicts.filter(|reply| reply.status != 404).map(|reply| reply.json()).collect();
    let upload = world.post(&format!("suite=kernels&device=h100&branch=topic&commit={}", sha("e"))).body(junit("add"));
    let samples = [
        ("get /api/v1/runs/{id}/verdict", verdicts),
        ("get /healthz", vec![world.get("/healthz").json()]),
        ("an error", vec![serde_json::from_str(&world.get("/api/v1/runs/0/verdict").body).unwrap()]),
        ("post /api/v1/repos/{owner}/{name}/runs", vec![send(upload).json()]),
    ];
    samples.into_iter().map(|(route, replies)| (route.to_owned(), replies)).collect()
}

pub fn record(release: &Release) {
    release.write_samples(FILE, &shape::fewest(sample(&stored::serve(release))));
}

pub fn check(release: &Release) {
    release.assert_unbroken(FILE, &shape::breaks_by_name(&release.read_json(FILE), &sample(&stored::serve(release))));
}

#[test]
fn every_documented_reply_keeps_its_fields() {
    Release::all().iter().for_each(check);
}

//! The verdicts of the judge before its rebuild, to compare with. `KERNELWATCH_ORACLE` names their file.

use super::life::Life;
use super::service::Service;
use super::world::{Job, Knobs};
use crate::model::{Case, Manifest, RunId, Status};
use std::collections::BTreeMap;

pub type Upload = (Manifest, Vec<(String, Status, String)>, bool);

/// Each red test's kind, cause and reason, by run.
fn verdicts(service: &Service) -> BTreeMap<String, (String, String)> {
    let (timeline, mut all) = (service.timeline(), BTreeMap::new());
    for id in (0..service.runs.len() as i64).map(RunId).filter(|id| service.run(*id).role.tried().is_none()) {
        let verdict = service.verdict(id, &timeline);
        let role = if service.run(id).role.base().is_some() { "PR" } else { "trunk" };
        for change in verdict.changes.iter().filter(|change| change.after.is_some_and(Status::is_red)) {
            let reason = change.evidence.as_ref().map(|evidence| format!("{:?}", evidence.reason)).unwrap_or_default();
            let reason = reason.split(['(', ' ']).next().unwrap().to_owned();
            let told = format!("{role} {} {:?} blocks={}", change.kind, change.cause(), change.blocks());
            all.insert(format!("run {id} test {}", change.test.index()), (told, reason));
        }
    }
    all
}

#[test]
#[ignore = "needs KERNELWATCH_ORACLE"]
fn oracle() {
    type Recorded = Vec<(Vec<Upload>, BTreeMap<String, (String, String)>)>;
    let Ok(path) = std::env::var("KERNELWATCH_ORACLE") else { return };
    let Ok(recorded) = std::fs::read(&path) else {
        let lives = (0..40).map(|seed| Life::play(Knobs { settles: seed % 2 == 1, ..Knobs::ROUGH }, seed));
        let recorded: Recorded = lives.map(|life| (life.service.log.clone(), verdicts(&life.service))).collect();
        return std::fs::write(path, serde_json::to_vec(&recorded).unwrap()).unwrap();
    };
    let (mut changed, mut total) = (BTreeMap::<String, Vec<String>>::new(), 0);
    for (seed, (uploads, old)) in serde_json::from_slice::<Recorded>(&recorded).unwrap().into_iter().enumerate() {
        let mut service = Service::default();
        for (manifest, cases, has_crashed) in uploads {
            let mut job = Job { has_crashed, ..Job::default() };
            for (id, status, said) in cases {
                job.cases.push(Case::new(id, status).with_message(said)).unwrap();
            }
            service.upload(&manifest, &job);
        }
        let new = verdicts(&service);
        total += old.len();
        for (key, was) in old {
            let now = new.get(&key).cloned().unwrap_or_default();
            if now.0 != was.0 {
                changed.entry(format!("{was:?} -> {now:?}")).or_default().push(format!("seed {seed} {key}"));
            }
        }
    }
    changed.iter().for_each(|(change, all)| println!("{:5} {change}  {}", all.len(), all[all.len() / 2]));
    println!("{} of {total} changed", changed.values().map(Vec::len).sum::<usize>());
}

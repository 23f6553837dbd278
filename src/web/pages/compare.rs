//! Two runs, or two versions on every lane that has run both: what an upgrade would change.

use crate::judge::comparison::{Effect, effects, has, pair};
use crate::model::text::{count, shorten};
use crate::model::{EnvironmentChange, Lane, Outcomes, Run, RunId, Status, version};
use crate::store::{History, Repo, StoredLane, Want};
use crate::web::csv::{self, Table};
use crate::web::problem::Problem;
use crate::web::site::{Named, RunSummary, Site, clipped};
use crate::web::view::{View, Visit, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/compare.html")]
pub struct Compare {
    #[serde(skip)]
    site: Site,
    /// Without a question: for each key that has changed on some lane, its values.
    choices: BTreeMap<String, Vec<String>>,
    /// "toolkit 12.4 → 13.0".
    question: String,
    pairs: Vec<Pair>,
    /// Lanes that have run the old version and never the new.
    untried: Vec<Lane>,
    effects: Vec<Listing>,
}

#[derive(Serialize, JsonSchema)]
struct Pair {
    lane: Lane,
    base: RunSummary,
    head: RunSummary,
    code_differs: bool,
    environment_changes: Vec<EnvironmentChange>,
    /// Why one of the runs says less than it should.
    problems: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    effect: Effect,
    /// Each test counts once for each lane.
    count: usize,
    /// The first of them; the CSV has all.
    changes: Vec<Difference>,
}

#[derive(Serialize, JsonSchema)]
struct Difference {
    test: Named,
    /// Its place in `pairs`.
    pair: usize,
    before: Option<Status>,
    after: Option<Status>,
    remark: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct CompareQuery {
    /// The earlier of two runs.
    base: Option<RunId>,
    /// The later of two runs.
    head: Option<RunId>,
    /// The part of the environment to compare, such as `toolkit` or `driver`.
    key: Option<String>,
    /// Its old version.
    from: Option<String>,
    /// Its new version.
    to: Option<String>,
}

/// The runs of trunk code, oldest first.
fn of_trunk<'a>(history: &'a History, repo: &Repo) -> Vec<&'a Run> {
    history
        .timeline()
        .runs()
        .iter()
        .copied()
        .filter(|run| run.role.branch().is_none_or(|branch| repo.tracks(branch)))
        .collect()
}

fn choices(histories: &[(StoredLane, History)]) -> BTreeMap<String, Vec<String>> {
    let mut changed: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
    for (_, history) in histories {
        let mut own: BTreeMap<&String, BTreeSet<&String>> = BTreeMap::new();
        history
            .runs
            .iter()
            .flat_map(|stored| &stored.run.environment.0)
            .for_each(|(key, value)| _ = own.entry(key).or_default().insert(value));
        own.into_iter()
            .filter(|(_, values)| values.len() > 1)
            .for_each(|(key, values)| changed.entry(key).or_default().extend(values));
    }
    let listed = changed.into_iter().take(12).map(|(key, values)| {
        let mut values: Vec<String> = values.into_iter().cloned().collect();
        values.sort_by_cached_key(|value| version::sort_key(value));
        (key.clone(), values.split_off(values.len().saturating_sub(60)))
    });
    listed.collect()
}

impl Compare {
    async fn add(&mut self, visit: &Visit, lane: &Lane, [base, head]: [&Run; 2]) -> Result<(), Problem> {
        let (bot, repo) = visit.parts();
        let results = bot.store.results(&[base.id, head.id], Want::Durations).await?;
        let (before, after, exhaustive) = (&results[&base.id], &results[&head.id], head.is_whole());
        let mut listed = Vec::new();
        tokio::task::block_in_place(|| {
            for test in after.differing(before) {
                for (effect, remark) in effects(before, after, test, exhaustive) {
                    let at =
                        self.effects.binary_search_by_key(&effect, |listing| listing.effect).unwrap_or_else(|at| {
                            self.effects.insert(at, Listing { effect, count: 0, changes: Vec::new() });
                            at
                        });
                    let listing = &mut self.effects[at];
                    listing.count += 1;
                    if listing.count <= visit.room(if effect == Effect::Breaks { 100 } else { 50 }) {
                        let (before, after, remark) = (before.status(test), after.status(test), shorten(&remark, 200));
                        listing.changes.push(Difference {
                            test: Named { id: test, name: String::new() },
                            pair: self.pairs.len(),
                            before,
                            after,
                            remark,
                        });
                        listed.push(test);
                    }
                }
            }
        });
        before.check().and(after.check())?;
        let names = bot.store.names_of(repo.id, &lane.suite, listed).await?;
        let new = self
            .effects
            .iter_mut()
            .flat_map(|listing| &mut listing.changes)
            .filter(|change| change.pair == self.pairs.len());
        new.for_each(|change| change.test.name = names.get(&change.test.id).cloned().unwrap_or_default());

        let problems = [base, head].into_iter().flat_map(|run| {
            let filtered = run.is_filtered().then(|| "only some tests were asked for".to_owned());
            run.problems().into_iter().chain(filtered).take(2).map(|problem| format!("run {}: {problem}", run.id))
        });
        self.pairs.push(Pair {
            lane: lane.clone(),
            base: RunSummary::of(base),
            head: RunSummary::of(head),
            code_differs: !base.same_code(head),
            environment_changes: head.environment.changes_since(&base.environment),
            problems: problems.collect(),
        });
        Ok(())
    }

    fn count(&self, effect: Effect) -> usize {
        self.effects.iter().find(|listing| listing.effect == effect).map_or(0, |listing| listing.count)
    }

    /// A class and a sentence. It is green only where whole runs show it.
    fn answer(&self) -> (&'static str, String) {
        let (lanes, hidden) = (count(self.pairs.len(), "lane"), self.count(Effect::Lost) + self.count(Effect::Marked));
        match self.count(Effect::Breaks) {
            0 if self.pairs.is_empty() => ("incomplete", "No lane has run both.".to_owned()),
            0 if self.pairs.iter().any(|pair| !pair.problems.is_empty()) => {
                ("incomplete", "Nothing breaks in what was run, but some runs are not whole.".to_owned())
            }
            0 if hidden > 0 => (
                "incomplete",
                format!("Nothing fails anew on {lanes}, but {} went missing or became XFAIL.", count(hidden, "result")),
            ),
            0 => ("success", format!("Nothing breaks on {lanes}.")),
            breaks => ("failure", format!("{} across {lanes}.", count(breaks, "new failure"))),
        }
    }

    fn table(&self) -> Table {
        let changes =
            self.effects.iter().flat_map(|listing| listing.changes.iter().map(|change| (listing.effect, change)));
        let row = |(effect, it): (Effect, &Difference)| {
            [
                effect.to_string(),
                it.test.name.clone(),
                self.pairs[it.pair].lane.to_string(),
                csv::cell(it.before),
                csv::cell(it.after),
                it.remark.clone(),
            ]
        };
        csv::table(["effect", "test", "lane", "before", "after", "remark"], changes.map(row))
    }
}

impl View for Compare {
    const PATH: &'static str = "/compare";
    const SUMMARY: &'static str = "Two runs, or two versions on every lane that has run both";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = CompareQuery;

    async fn load(visit: &Visit, query: CompareQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let (question, pairs, untried, effects) = Default::default();
        let mut view = Self { site: visit.site(), choices: BTreeMap::new(), question, pairs, untried, effects };
        match query {
            CompareQuery { base: Some(base), head: Some(head), .. } => {
                let (base, head) = (
                    visit.access.run(&visit.app, &base.to_string()).await?,
                    visit.access.run(&visit.app, &head.to_string()).await?,
                );
                let (old, lane) =
                    (bot.store.lane(repo.id, base.lane).await?, bot.store.lane(repo.id, head.lane).await?);
                if old.suite != lane.suite {
                    return Err(Problem::bad_request(format!(
                        "The runs are of different suites, {} and {}, which have no tests in common.",
                        old.suite, lane.suite
                    )));
                }
                let on = if old == lane { String::new() } else { format!(" on {}", old.place()) };
                view.question = format!("run {}{on} → run {}", base.run.id, head.run.id);
                view.add(visit, &lane, [&base.run, &head.run]).await?;
            }
            CompareQuery { base: None, head: None, key: Some(key), from: Some(from), to: Some(to) } => {
                let (histories, versions) = (visit.histories(|_| true).await?, [from.trim(), to.trim()]);
                let has_run = |history: &History, wanted: &str| {
                    history.runs.iter().any(|stored| has(&stored.run.environment, &key, wanted))
                };
                if versions[0] == versions[1] {
                    return Err(Problem::bad_request("Choose two different versions."));
                }
                if let Some(never) =
                    versions.iter().find(|wanted| !histories.iter().any(|(_, history)| has_run(history, wanted)))
                {
                    let mut choices = choices(&histories);
                    return Err(choices.remove(&key).map_or_else(
                        || unknown("changed key", &key, choices.keys()),
                        |values| unknown(&key, never, values),
                    ));
                }
                view.question = format!("{key} {} → {}", versions[0], versions[1]);
                for (lane, history) in &histories {
                    match pair(&of_trunk(history, repo), &key, versions) {
                        Some(runs) => view.add(visit, &lane.lane, runs).await?,
                        None => view.untried.extend(has_run(history, versions[0]).then(|| lane.lane.clone())),
                    }
                }
            }
            CompareQuery { base: None, head: None, key: None, from: None, to: None } => {
                view.choices = choices(&visit.histories(|_| true).await?)
            }
            _ => {
                return Err(Problem::bad_request(
                    "Give two runs as base and head, or two versions as key, from and to.",
                ));
            }
        }
        for listing in &mut view.effects {
            listing.changes.sort_by(|a, b| a.test.name.cmp(&b.test.name));
        }
        Ok(view)
    }

    fn title(&self) -> String {
        format!("Compare {}", self.question)
    }
}

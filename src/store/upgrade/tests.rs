//! Upgrades of release 2870234's database, after edits that give it what its story lacks.

use crate::model::{Environment, Issue, Lane, RepoId, RequestKey, Run, RunId, Sha, Warning};
use crate::store::Store;
use jiff::Timestamp;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

const RELEASED: &[u8] = include_bytes!("../../../tests/fixtures/contract/2870234/stored/kernelwatch.db.zst");
const REPO: RepoId = RepoId(1);

struct Released {
    store: Store,
    url: String,
    _folder: tempfile::TempDir,
}

impl Released {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("db");
        std::fs::write(&file, zstd::decode_all(RELEASED).unwrap()).unwrap();
        let url = format!("sqlite://{}", file.display());
        Self { store: Store::connect(&url).await.unwrap(), url, _folder: folder }
    }

    async fn edit(&self, statement: &str, value: impl ToString) {
        let edit = sqlx::query(AssertSqlSafe(statement)).bind(value.to_string());
        assert_ne!(edit.execute(&self.store.pool).await.unwrap().rows_affected(), 0);
    }

    async fn upgraded(&self) -> Store {
        Store::open(&self.url).await.unwrap()
    }

    async fn first_run_with(&self, warnings: &[&str]) -> Run {
        self.edit("UPDATE runs SET info = json_set(info, '$.warnings', json($1)) WHERE id = 1", json!(warnings)).await;
        self.upgraded().await.run(RunId(1)).await.unwrap().unwrap().run
    }
}

/// Each with its name in a sentence.
fn lanes() -> [(Lane, &'static str); 4] {
    [
        (["(local)", "h100", ""], "h100"),
        (["(local)", "h100", "fast"], "h100/fast"),
        (["h100", "fast", ""], "h100/fast"),
        (["ops", "h100", "fast with f16"], "ops/h100/fast with f16"),
    ]
    .map(|([suite, device, variant], name)| (Lane::new(suite, device, variant).unwrap(), name))
}

#[tokio::test]
async fn a_warning_keeps_its_lane_whether_or_not_it_names_the_suite() {
    for (lane, name) in lanes() {
        let old = Released::new().await;
        old.edit("UPDATE lanes SET suite = $1 WHERE id = (SELECT lane FROM runs WHERE id = 1)", &lane.suite).await;
        let run = old.first_run_with(&[&format!("The expectation for a/* matches no test on {name}.")]).await;
        assert_eq!(run.warnings, [Warning::UnmatchedExpectation { entry: "a/*".to_owned(), lane }]);
    }
}

#[tokio::test]
async fn an_unknown_warning_keeps_its_text() {
    let unknown = "The expectation for exp does not apply: the moon is full.";
    let known = "The expectation for log does not apply: it expired on 2026-01-01.";
    let run = Released::new().await.first_run_with(&[unknown, known]).await;
    assert!(matches!(&run.warnings[..], [Warning::LapsedExpectation(lapsed)] if lapsed.entry == "log"));
    assert_eq!(run.parts[0].notes.last().unwrap(), unknown);
}

#[tokio::test]
async fn a_request_keeps_its_key_whether_or_not_it_names_the_suite() {
    let commit: Sha = "a".repeat(40).parse().unwrap();
    let environment = Environment([("toolkit".to_owned(), "13".to_owned())].into());
    for (lane, name) in lanes() {
        let old = Released::new().await;
        old.edit("UPDATE runs SET info = json_set(info, '$.environment', json($1))", json!(environment)).await;
        let reasons = [
            format!("flake at {commit} on {name}, shard 2, with toolkit 13"),
            format!("unknown cause since {commit} on {name} with toolkit 13"),
        ];
        for (id, reason) in (1..).zip(reasons) {
            let patch = format!("UPDATE requests SET data = json_patch(data, $1) WHERE id = {id}");
            old.edit(&patch, json!({"reason": reason, "lane": lane})).await;
        }
        let select = sqlx::query_scalar::<_, String>("SELECT data FROM requests WHERE id <= 2 ORDER BY id");
        let requests = select.fetch_all(&old.upgraded().await.pool).await.unwrap();
        let keys: Vec<Value> =
            requests.iter().map(|data| serde_json::from_str::<Value>(data).unwrap()["key"].take()).collect();
        let (commit, environment) = (commit.clone(), environment.clone());
        let flake =
            RequestKey::Flake { lane: lane.clone(), commit: commit.clone(), environment: environment.clone(), job: 2 };
        assert_eq!(keys, [json!(flake), json!(RequestKey::UnknownCause { lane, commit, environment })]);
    }
}

#[tokio::test]
async fn a_damaged_issue_is_named_and_the_others_open() {
    let mut others = Released::new().await.upgraded().await.issues(REPO, Timestamp::UNIX_EPOCH).await.unwrap();
    others.remove(0);
    let ids = |issues: &[Issue]| Vec::from_iter(issues.iter().map(|issue| (issue.id, issue.findings.len())));

    let old = Released::new().await;
    old.edit("UPDATE issues SET data = CAST($1 AS BLOB) WHERE id = 1", "damaged").await;
    let store = old.upgraded().await;
    assert_eq!(ids(&store.issues(REPO, Timestamp::UNIX_EPOCH).await.unwrap()), ids(&others));
    assert_eq!(
        store.notices(REPO).await.unwrap()[0].message,
        "Issue 1 of acme/kernels (#100 on GitHub) could not be upgraded, and is no longer updated: a stored value is damaged"
    );
}

//! Keeps repositories in step with GitHub: by id, through renames, changes of visibility and removal.

use super::Bot;
use super::task::Task;
use crate::github::GitHub;
use crate::github::webhook::Named;
use crate::model::RepoId;
use crate::store::{Facts, Repo, RepoChanges};
use anyhow::Result;
use std::collections::HashSet;

/// What an admin has set stands until it changes on GitHub. Only an App opens a repository up.
fn changes(known: Option<&Repo>, named: &Named, as_app: bool) -> RepoChanges {
    let seen = known.and_then(|repo| repo.facts.as_ref());
    let seen_branch = seen.and_then(|facts| facts.default_branch.as_ref());
    let private = named.private.or(seen.map(|facts| facts.private)).unwrap_or(true);
    let flipped = known.is_none() || seen.is_some_and(|facts| facts.private != private);
    RepoChanges {
        name: Some(named.full_name.clone()),
        github_id: Some(named.id),
        public: (flipped && (private || as_app)).then_some(!private),
        default_branch: named.default_branch.clone().filter(|branch| seen_branch.map_or(as_app, |seen| seen != branch)),
        facts: Some(Facts { private, default_branch: named.default_branch.clone().or(seen_branch.cloned()) }),
        ..RepoChanges::default()
    }
}

impl Bot {
    fn is_app(&self) -> bool {
        self.setup.github.as_ref().is_some_and(|github| github.app_id.is_some())
    }

    /// A name stands in for the id where no App has tied the repository to one.
    pub(super) async fn known_as(&self, named: &Named) -> Result<Option<Repo>> {
        if let Some(repo) = self.store.repo_on_github(named.id).await? {
            return Ok(Some(repo));
        }
        Ok(self.store.repo_named(&named.full_name).await?.filter(|repo| repo.github_id.is_none() || !self.is_app()))
    }

    /// Records what GitHub says of a repository, which is registered if it is not `known`.
    pub(super) async fn register(
        &self,
        known: Option<&Repo>,
        named: &Named,
        installation: Option<u64>,
    ) -> Result<RepoId> {
        let namesake =
            self.store.repo_named(&named.full_name).await?.filter(|other| known.is_none_or(|repo| repo.id != other.id));
        let mut write = self.store.write().await?;
        // The name has passed to another repository, which must not inherit the history and tokens.
        if let Some(other) = namesake {
            let name = format!("{}-{}", &other.name.as_str()[..other.name.as_str().len().min(90)], other.id).parse()?;
            write.change_repo(other.id, &RepoChanges { name: Some(name), ..RepoChanges::default() }).await?;
        }
        let id = match known {
            Some(repo) => repo.id,
            None => write.add_repo(&named.full_name).await?,
        };
        write
            .change_repo(
                id,
                &RepoChanges { installation: installation.map(Some), ..changes(known, named, self.is_app()) },
            )
            .await?;
        if installation.is_some() && known.is_none_or(|repo| repo.installation != installation) {
            Task::CatchUp.enqueue(&mut write, id).await?;
        }
        self.commit(write).await.map(|()| id)
    }

    pub(super) async fn install(&self, installation: u64, repositories: &[Named]) -> Result<()> {
        for named in repositories {
            self.register(self.known_as(named).await?.as_ref(), named, Some(installation)).await?;
        }
        Ok(())
    }

    /// The history stays, for when the App comes back.
    pub(super) async fn uninstall(&self, gone: impl Fn(&Repo) -> bool) -> Result<()> {
        for repo in self.store.repos().await?.iter().filter(|repo| repo.installation.is_some() && gone(repo)) {
            self.store
                .change_repo(repo.id, &RepoChanges { installation: Some(None), ..RepoChanges::default() })
                .await?;
        }
        Ok(())
    }

    pub(super) async fn follow_installations(&self, github: &GitHub) -> Result<()> {
        // One that is installed while the lists are read is not in them, and must stay.
        let mut gone: HashSet<Option<u64>> = self.store.repos().await?.iter().map(|repo| repo.github_id).collect();
        for installation in github.installations().await?.iter().filter(|it| it.suspended_at.is_none()) {
            let repositories = github.installed_on(installation.id).await?;
            gone.retain(|id| !repositories.iter().any(|named| Some(named.id) == *id));
            self.install(installation.id, &repositories).await?;
        }
        self.uninstall(|repo| repo.github_id.is_some() && gone.contains(&repo.github_id)).await
    }
}

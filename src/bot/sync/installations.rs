//! Keeps repositories in step with GitHub: by id, through renames, changes of visibility and removal.

use super::follow::unless_refused;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::github::GitHub;
use crate::github::webhook::Named;
use crate::model::RepoId;
use crate::store::Store;
use crate::store::{Facts, Repo, RepoChanges};
use anyhow::Result;
use std::collections::HashSet;

/// What an admin has set stands until it changes on GitHub. Only an App opens a repository up.
fn repo_changes(stored: Option<&Repo>, described: &Named, as_app: bool) -> RepoChanges {
    let last_seen = stored.and_then(|repo| repo.facts.as_ref());
    let last_branch = last_seen.and_then(|facts| facts.default_branch.as_ref());
    let private = described.private.or(last_seen.map(|facts| facts.private)).unwrap_or(true);
    let visibility_changed = stored.is_none() || last_seen.is_some_and(|facts| facts.private != private);
    RepoChanges {
        name: Some(described.full_name.clone()),
        github_id: Some(described.id),
        public: (visibility_changed && (private || as_app)).then_some(!private),
        default_branch: described
            .default_branch
            .clone()
            .filter(|branch| last_branch.map_or(as_app, |last_seen| last_seen != branch)),
        facts: Some(Facts { private, default_branch: described.default_branch.clone().or(last_branch.cloned()) }),
        ..RepoChanges::default()
    }
}

pub struct Installations<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
}

impl Installations<'_> {
    fn is_app(&self) -> bool {
        self.setup.github.as_ref().is_some_and(|github| github.app_id.is_some())
    }

    /// The stored repository that GitHub describes, if there is one.
    /// A name stands in for the id where no App has tied the repository to one.
    pub async fn find_repo(&self, described: &Named) -> Result<Option<Repo>> {
        if let Some(repo) = self.store.repo_on_github(described.id).await? {
            return Ok(Some(repo));
        }
        Ok(self.store.repo_named(&described.full_name).await?.filter(|repo| repo.github_id.is_none() || !self.is_app()))
    }

    /// Records what GitHub says of a repository, which is added if it is not `stored` yet. Returns its id.
    pub async fn register(
        &self,
        stored: Option<&Repo>,
        described: &Named,
        installation: Option<u64>,
    ) -> Result<RepoId> {
        let namesake = self
            .store
            .repo_named(&described.full_name)
            .await?
            .filter(|other| stored.is_none_or(|repo| repo.id != other.id));
        let mut write = self.store.write().await?;
        // The name has passed to another repository, which must not inherit the history and tokens.
        if let Some(other) = namesake {
            let old_name = other.name.as_str();
            let name = format!("{}-{}", &old_name[..old_name.len().min(90)], other.id).parse()?;
            write.change_repo(other.id, &RepoChanges { name: Some(name), ..RepoChanges::default() }).await?;
        }
        let id = match stored {
            Some(repo) => repo.id,
            None => write.add_repo(&described.full_name).await?,
        };
        let changes =
            RepoChanges { installation: installation.map(Some), ..repo_changes(stored, described, self.is_app()) };
        write.change_repo(id, &changes).await?;
        if installation.is_some() && stored.is_none_or(|repo| repo.installation != installation) {
            Task::CatchUp.enqueue(&mut write, id).await?;
        }
        self.outbox.commit(write).await.map(|()| id)
    }

    /// Records what GitHub says of a repository now, and returns it.
    pub async fn follow_repo(&self, repo: Repo) -> Result<Repo> {
        let Some(github) = self.setup.github_for_reading(&repo) else { return Ok(repo) };
        let is_same_repo =
            |named: &Named| repo.github_id.map_or(named.full_name.key() == repo.name.key(), |id| id == named.id);
        match unless_refused(github.describe().await.map(Some))?.filter(is_same_repo) {
            Some(described) => self.store.repo(self.register(Some(&repo), &described, None).await?).await,
            None => Ok(repo),
        }
    }

    /// Registers each repository under this installation of the App.
    pub async fn install(&self, installation: u64, repositories: &[Named]) -> Result<()> {
        for described in repositories {
            self.register(self.find_repo(described).await?.as_ref(), described, Some(installation)).await?;
        }
        Ok(())
    }

    /// Forgets the installation of each repository that is `gone`.
    /// The history stays, for when the App comes back.
    pub async fn uninstall(&self, gone: impl Fn(&Repo) -> bool) -> Result<()> {
        for repo in self.store.repos().await?.iter().filter(|repo| repo.installation.is_some() && gone(repo)) {
            self.store
                .change_repo(repo.id, &RepoChanges { installation: Some(None), ..RepoChanges::default() })
                .await?;
        }
        Ok(())
    }

    /// Registers the repositories that the App is installed on, and uninstalls those that it has left.
    pub async fn follow_installations(&self, github: &GitHub) -> Result<()> {
        // One that is installed while the lists are read is not in them, and must stay.
        let mut gone = self.store.repos().await?;
        for installation in
            github.installations().await?.iter().filter(|installation| installation.suspended_at.is_none())
        {
            // One organisation's refusal, as by its list of addresses, says nothing of its repositories or of the others.
            let Some(repositories) = unless_refused(github.installed_on(installation.id).await.map(Some))? else {
                gone.retain(|repo| repo.installation != Some(installation.id));
                continue;
            };
            gone.retain(|repo| !repositories.iter().any(|described| Some(described.id) == repo.github_id));
            self.install(installation.id, &repositories).await?;
        }
        let gone: HashSet<u64> = gone.iter().filter_map(|repo| repo.github_id).collect();
        self.uninstall(|repo| repo.github_id.is_some_and(|id| gone.contains(&id))).await
    }
}

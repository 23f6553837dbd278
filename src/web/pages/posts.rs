//! The bot's posts, as they look or would look on GitHub.

use crate::bot::Setup;
use crate::github::markdown::to_html;
use crate::model::{Conclusion, IssueId, PostKey, PostKind, PostState, Sha};
use crate::store::{Repo, StoredPost};
use crate::web::problem::Problem;
use crate::web::site::Site;
use crate::web::view::{View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The page stops early at this much Markdown, which is about a third of its HTML.
const PAGE_BYTES: usize = 120_000;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/posts.html")]
pub struct Posts {
    #[serde(skip)]
    site: Site,
    /// False when posts are only shown here.
    sending: bool,
    /// Newest first.
    posts: Vec<Shown>,
    /// The `before` of the next page.
    next: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Shown {
    id: i64,
    kind: PostKind,
    pr: Option<u64>,
    state: PostState,
    title: String,
    /// Markdown.
    body: String,
    /// A check's commit and result; the result is null while it waits for lanes.
    commit: Option<Sha>,
    conclusion: Option<Conclusion>,
    /// An issue's number on GitHub.
    number: Option<u64>,
    /// Those that a pull request changes.
    files: Vec<String>,
    /// GitHub shows this text.
    sent: bool,
    /// Why GitHub will not take it.
    refusal: Option<String>,
}

impl Shown {
    fn of(post: StoredPost, setup: &Setup, repo: &Repo) -> Self {
        let issue = match post.key {
            PostKey::Issue(id) => setup.number_to_mend(repo, id, post.remote),
            _ => post.wanted.issue,
        };
        let body = issue.map_or_else(|| post.wanted.body.clone(), |number| post.wanted.body_for(number));
        let (sent, wanted) = (post.sent.as_ref() == Some(&post.wanted), post.wanted);
        Self {
            id: post.id,
            kind: wanted.kind,
            pr: wanted.pr,
            state: wanted.state,
            title: wanted.title,
            body,
            commit: wanted.commit,
            conclusion: wanted.conclusion,
            number: if matches!(wanted.kind, PostKind::Issue | PostKind::Pull) { post.remote } else { None },
            files: wanted.files.into_iter().map(|file| file.path).collect(),
            sent,
            refusal: post.refusal,
        }
    }

    fn html(&self) -> String {
        to_html(&self.body)
    }
}

/// A post in a list.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Heading {
    pub id: i64,
    pub title: String,
    pub pr: Option<u64>,
    /// An issue's number on GitHub.
    pub number: Option<u64>,
    pub conclusion: Option<Conclusion>,
}

impl Heading {
    pub fn of(StoredPost { id, wanted, remote, .. }: &StoredPost) -> Self {
        let number = if wanted.kind == PostKind::Issue { *remote } else { None };
        Self { id: *id, title: wanted.title.clone(), pr: wanted.pr, number, conclusion: wanted.conclusion }
    }

    /// The page of posts that starts with it.
    pub fn url(&self, site: &Site) -> String {
        site.url("/posts", &[("before", &(self.id + 1).to_string())])
    }
}

/// What is known of issues, with the headings of those that are open here or in their home.
pub async fn with_headings<T>(
    visit: &Visit,
    issues: Vec<(IssueId, T)>,
    home: fn(&T) -> Option<u64>,
) -> Result<Vec<(IssueId, Heading, T)>, Problem> {
    let posts = visit.app.bot.store.open_issue_posts(visit.access.repo.id).await?;
    let headed = |(id, known): (IssueId, T)| {
        let post = posts.iter().find(|post| post.key == PostKey::Issue(id))?;
        let heading = Heading { number: home(&known).or(post.remote), ..Heading::of(post) };
        (post.wanted.state == PostState::Open || home(&known).is_some()).then_some((id, heading, known))
    };
    Ok(issues.into_iter().filter_map(headed).collect())
}

#[derive(Deserialize, JsonSchema)]
pub struct PostsQuery {
    /// List the posts with a lower id than this.
    before: Option<i64>,
}

impl Posts {
    /// As many of the posts as fit on a page, and where the next one starts.
    fn fitting(&self) -> (&[Shown], Option<i64>) {
        let mut bytes = 0;
        let fits = |post: &&Shown| {
            bytes += post.body.len();
            bytes <= PAGE_BYTES
        };
        let shown = &self.posts[..self.posts.iter().take_while(fits).count()];
        (shown, if shown.len() < self.posts.len() { shown.last().map(|post| post.id) } else { self.next })
    }
}

impl View for Posts {
    const PATH: &'static str = "/posts";
    const SUMMARY: &'static str = "The bot's comments, checks and issues";
    type Query = PostsQuery;

    async fn load(visit: &Visit, query: PostsQuery) -> Result<Self, Problem> {
        const MOST: usize = 200;
        let (bot, repo) = (&visit.app.bot, &visit.access.repo);
        let posts: Vec<Shown> = bot
            .store
            .posts(repo.id, query.before.unwrap_or(i64::MAX), MOST)
            .await?
            .into_iter()
            .map(|post| Shown::of(post, &bot.setup, repo))
            .collect();
        Ok(Self {
            site: visit.site(),
            sending: bot.setup.sends_posts(repo),
            next: posts.get(MOST - 1).map(|post| post.id),
            posts,
        })
    }

    fn title(&self) -> String {
        "Posts".to_owned()
    }
}

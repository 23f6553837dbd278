//! What every handler has.

use super::capacity::Capacity;
use crate::bot::Bot;
use crate::github::oidc::Verifier;
use crate::github::sign_in::SignIn;
use secrecy::SecretString;
use std::sync::Arc;

/// How the server knows GitHub's word from a stranger's.
#[derive(Default)]
pub struct Trust {
    pub webhook_secret: Option<SecretString>,
    pub oidc: Option<Verifier>,
    pub sign_in: Option<SignIn>,
}

pub struct Server {
    pub bot: Arc<Bot>,
    pub trust: Trust,
    pub capacity: Capacity,
}

pub type App = Arc<Server>;

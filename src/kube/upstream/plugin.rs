//! When a credential plugin runs, and who waits for it. kube-client's runner refreshes neither after
//! a 401 nor a certificate, as client-go does, and quotes the plugin's output in its errors.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    exec::{Issued, Program},
    login::Login,
};
use crate::base::messages::describe;

/// A credential plugin, and its latest run.
pub struct Plugin {
    program: Arc<Program>,
    latest: Mutex<Option<PluginRun>>,
}

/// One run of the program. It is a task of its own, so that a slow login still finishes after the
/// request that began it has given up.
struct PluginRun {
    /// None while the program runs. The error is text, so that every waiter can have it.
    outcome: watch::Receiver<Option<Result<Issued, String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Plugin {
    pub fn new(program: Program) -> Self {
        Self {
            program: Arc::new(program),
            latest: Mutex::new(None),
        }
    }

    /// Concurrent requests share one run, and its failure too.
    pub async fn login(&self) -> anyhow::Result<Login> {
        let mut outcome = {
            let mut latest = self.latest.lock();
            latest.take_if(|run| run.is_spent());
            let run = latest.get_or_insert_with(|| PluginRun::start(self.program.clone()));
            run.outcome.clone()
        };
        let outcome = outcome.wait_for(Option::is_some).await;
        let outcome = outcome.ok().and_then(|outcome| outcome.clone());
        let issued = outcome.context("the exec plugin was stopped")?;
        Ok(issued.map_err(|error| anyhow!(error))?.login)
    }

    /// The server refused a request that left at this time. That says nothing about a later login.
    pub fn rejected(&self, sent: Instant) {
        self.latest
            .lock()
            .take_if(|run| matches!(&*run.outcome.borrow(), Some(Ok(issued)) if issued.at <= sent));
    }
}

impl PluginRun {
    fn start(program: Arc<Program>) -> Self {
        let (sender, outcome) = watch::channel(None);
        let task = tokio::spawn(async move {
            let issued = program.run().await;
            sender.send_replace(Some(issued.map_err(|error| describe(&*error))));
        });
        Self {
            outcome,
            _task: AbortOnDropHandle::new(task),
        }
    }

    fn is_spent(&self) -> bool {
        match &*self.outcome.borrow() {
            None => false,
            Some(Ok(issued)) => issued.expires.is_some_and(|end| end <= Timestamp::now()),
            Some(Err(_)) => true,
        }
    }
}

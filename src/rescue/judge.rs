//! Puts a conflict to the pure decision, and looks up the facts that its verdict turns on.

use bytes::Bytes;

use super::{
    conflict::Conflict,
    ours::opaque_retry,
    own_writes::OwnWrites,
    reads::Reads,
    reason::{Declined, Reason},
    versions::Gathered,
};
use crate::{
    body::{charged, reserve},
    decision::{self, Decision, Draft, Explanation, Form, Retry, Unreadable, Versions},
    memory::Share,
    merge::{Cause, Endpoint, OwnWrite, Sides, Strategy},
    wire::object::Encoding,
    worker,
};

/// A decision for which the object's history and its subresources were read where they matter.
pub struct Judgement {
    pub explanation: Explanation,
    pub plan: Result<Plan, Declined>,
}

/// A retry, counted against the memory budget.
pub struct Plan {
    pub body: Bytes,
    pub encoding: Encoding,
    pub answer: Answer,
    _draft: Share,
}

/// What the caller gets if the retry is stored.
pub enum Answer {
    /// Nothing was skipped, so the server's own answer is true.
    Servers,
    Drafted {
        draft: Draft,
        skipped_own_write: bool,
    },
    /// There is no base to build on.
    CallersBody,
}

/// Decides one attempt.
pub async fn judge(
    reads: &Reads<'_>,
    conflict: &Conflict,
    gathered: &Gathered,
    own_writes: OwnWrites<'_>,
) -> Result<Judgement, Declined> {
    let strategy = conflict.strategy;
    let base = match &gathered.base {
        Ok(base) => base,
        Err(declined) => {
            return Ok(without_base(conflict, gathered, declined, own_writes.is_certain()).await);
        }
    };
    let mut versions = Versions {
        json: Sides {
            base: base.json.clone(),
            ours: gathered.ours.json.clone(),
            theirs: gathered.theirs.json.clone(),
        },
        form: conflict.lock.form,
        endpoint: conflict.endpoint(),
        writes_status: true,
        ours_is_opaque: gathered.ours.is_opaque,
        api_version: conflict.write.target.api_version(),
        manager: conflict.write.field_manager(),
        own_write: own_writes.guess(),
        base_skipped_own_write: conflict.skipped_own_write(),
    };
    let mut decision = decide(&versions, strategy).await?;
    let held = |decision: &Decision| reserve(decision.verdict.as_ref().map_or(0, Retry::size));

    if versions.endpoint == Endpoint::Object && decision.status_is_contested {
        let _held = held(&decision)?;
        if reads.has_status_subresource().await? {
            versions.writes_status = false;
            decision = decide(&versions, strategy).await?;
        }
    }
    // The ledger only guesses at own writes. That is checked only before a rescue, since a needless
    // 409 loses nothing.
    let mut is_own = own_writes.is_certain();
    let may_be_rescued = strategy.is_lossless()
        && decision
            .explanation
            .needs
            .is_some_and(Strategy::is_lossless);
    if may_be_rescued && own_writes.are_possible(&decision) {
        let _held = held(&decision)?;
        let (traced, is_named) = own_writes.trace(reads, &versions).await?;
        is_own |= is_named && matches!(traced, OwnWrite::Unseen | OwnWrite::Contested);
        if traced != versions.own_write {
            versions.own_write = traced;
            decision = decide(&versions, strategy).await?;
        }
    }

    let Decision {
        verdict,
        mut explanation,
        ..
    } = decision;
    if is_own {
        explanation.cause = Cause::OwnWrite;
    }
    let skipped_own_write = versions.skips_own_write();
    let drafted = |draft| Answer::Drafted {
        draft,
        skipped_own_write,
    };
    let plan = async {
        let retry = verdict?;
        let answer = retry.answer.map_or(Answer::Servers, drafted);
        if !versions.ours_is_opaque {
            return Plan::new(retry.body, Encoding::Json, answer);
        }
        let (body, size) = (conflict.lock.body.clone(), retry.body.len());
        let body = worker::run(size, move || opaque_retry(&body, &retry.body)).await;
        Plan::new(body.ok_or(Reason::Encoding)?, Encoding::Protobuf, answer)
    };
    Ok(Judgement {
        explanation,
        plan: plan.await,
    })
}

async fn decide(versions: &Versions, strategy: Strategy) -> Result<Decision, Unreadable> {
    let versions = versions.clone();
    worker::run(versions.size(), move || {
        decision::decide(&versions, strategy)
    })
    .await
}

async fn without_base(
    conflict: &Conflict,
    gathered: &Gathered,
    why: &Declined,
    is_own: bool,
) -> Judgement {
    // Without a base the answer is the caller's own body, and a patch cannot serve as that.
    let needs = (conflict.lock.form == Form::Object).then_some(Strategy::Overwrite);
    let plan = async {
        if needs != Some(conflict.strategy) {
            return Err(why.clone());
        }
        let (ours, theirs) = (gathered.ours.json.clone(), gathered.theirs.json.clone());
        let size = ours.len() + theirs.len();
        let body = worker::run(size, move || decision::overwrite(&ours, &theirs)).await?;
        Plan::new(body, Encoding::Json, Answer::CallersBody)
    };
    let cause = if is_own {
        Cause::OwnWrite
    } else {
        Cause::Unknown
    };
    Judgement {
        explanation: Explanation {
            cause,
            needs,
            ..Explanation::default()
        },
        plan: plan.await,
    }
}

impl Plan {
    fn new(body: Vec<u8>, encoding: Encoding, answer: Answer) -> Result<Self, Declined> {
        let size = if let Answer::Drafted { draft, .. } = &answer {
            draft.size()
        } else {
            0
        };
        Ok(Self {
            body: charged(body)?,
            encoding,
            answer,
            _draft: reserve(size)?,
        })
    }
}

//! Puts a conflict to the pure decision, and looks up the facts that its verdict turns on.

use bytes::Bytes;

use super::{
    conflict::Conflict, own_writes::OwnWrites, reads::Reads, reason::Declined, versions::Gathered,
};
use crate::{
    body::{Reserved, charged, reserve},
    decision::{self, Decision, Draft, Explanation, Form, Retry, Versions},
    merge::{Cause, Endpoint, OwnWrite, Sides, Strategy},
};

/// A decision that rests on facts, not guesses.
pub struct Judgement {
    pub explanation: Explanation,
    pub plan: Result<Plan, Declined>,
}

/// A retry, counted against the memory budget.
pub struct Plan {
    pub body: Bytes,
    pub answer: Answer,
    _draft: Reserved,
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
            return Ok(without_base(
                conflict,
                gathered,
                declined,
                own_writes.is_certain(),
            ));
        }
    };
    let mut versions = Versions {
        json: Sides {
            base: &base.json,
            ours: &gathered.ours,
            theirs: &gathered.theirs.json,
        },
        form: conflict.lock.form,
        endpoint: conflict.endpoint(),
        writes_status: true,
        api_version: &conflict.write.target.api_version(),
        manager: &conflict.write.field_manager(),
        own_write: own_writes.guess(),
        base_skipped_own_write: conflict.skipped_own_write(),
    };
    let mut decision = decision::decide(&versions, strategy)?;
    let held = |decision: &Decision| reserve(decision.verdict.as_ref().map_or(0, Retry::size));

    if versions.endpoint == Endpoint::Object && decision.status_is_contested {
        let _held = held(&decision)?;
        if reads.has_status_subresource().await? {
            versions.writes_status = false;
            decision = decision::decide(&versions, strategy)?;
        }
    }
    // A wrong guess that ends in a 409 does no harm, so only one that allows a rescue is checked.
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
            decision = decision::decide(&versions, strategy)?;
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
    let plan = verdict
        .map_err(Declined::from)
        .and_then(|retry| Plan::new(retry.body, retry.answer.map_or(Answer::Servers, drafted)));
    Ok(Judgement { explanation, plan })
}

fn without_base(
    conflict: &Conflict,
    gathered: &Gathered,
    why: &Declined,
    is_own: bool,
) -> Judgement {
    // A patch is no object, so it leaves nothing to answer with.
    let needs = (conflict.lock.form == Form::Object).then_some(Strategy::Overwrite);
    let plan = || {
        if needs != Some(conflict.strategy) {
            return Err(why.clone());
        }
        Plan::new(
            decision::overwrite(&gathered.ours, &gathered.theirs.json)?,
            Answer::CallersBody,
        )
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
        plan: plan(),
    }
}

impl Plan {
    fn new(body: Vec<u8>, answer: Answer) -> Result<Self, Declined> {
        let size = if let Answer::Drafted { draft, .. } = &answer {
            draft.size()
        } else {
            0
        };
        Ok(Self {
            body: charged(body)?,
            answer,
            _draft: reserve(size)?,
        })
    }
}

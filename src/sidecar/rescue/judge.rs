//! Puts a conflict to the pure decision, and looks up the facts that its verdict turns on.

use bytes::Bytes;
use jiff::Timestamp;

use super::{
    conflict::Conflict,
    ours::opaque_retry,
    reads::{MAX_STEPS_BACK, Past, Reads},
    reason::{Declined, Reason},
    versions::Gathered,
};
use crate::base::{
    body::{charged, reserve},
    memory::Share,
    worker,
};
use crate::engine::{
    decision::{self, Answer, Decision, Draft, Explanation, Fence, Retry, Unreadable},
    merge::{Cause, Endpoint, Facts, Form, OwnWrite, Sides, Strategy},
};
use crate::kube::wire::object::Encoding;
use crate::shared::policy::locks;
use crate::sidecar::own_writes::{Authorship, History, Start};

/// A decision for which the object's history and its subresources were read where they matter.
pub struct Judgement {
    pub explanation: Explanation,
    pub plan: Result<RetryPlan, Declined>,
}

/// A retry, counted against the memory budget.
pub struct RetryPlan {
    pub body: Bytes,
    pub encoding: Encoding,
    /// The hidden answer, unless the caller gets the server's own.
    pub draft: Option<Draft>,
    /// What is to guard the server's own answer, if the caller has missed anything.
    pub fence: Option<Fence>,
    pub skips_own_write: bool,
    _draft: Share,
}

/// Decides one attempt.
pub async fn judge(
    reads: &Reads<'_>,
    conflict: &Conflict,
    gathered: &Gathered,
    history: History,
    start: Start,
) -> Result<Judgement, Declined> {
    let (strategy, endpoint, seen) = (conflict.strategy, conflict.endpoint(), conflict.seen());
    let now = gathered.theirs.read_at.unwrap_or_else(Timestamp::now);
    let own_writes = Authorship::new(history, seen, endpoint, start, now);
    let base = match &gathered.base {
        Ok(base) => base,
        Err(declined) => {
            return Ok(without_base(conflict, gathered, declined, own_writes.is_certain()).await);
        }
    };
    let json = Sides {
        base: base.json.clone(),
        ours: gathered.ours.json.clone(),
        theirs: gathered.theirs.json.clone(),
    };
    let mut facts = Facts {
        form: conflict.lock.form,
        endpoint,
        writes_status: true,
        ours_is_opaque: gathered.ours.is_opaque,
        api_version: conflict.write.target.api_version(),
        manager: conflict.write.field_manager(),
        own_write: own_writes.guess(),
        base_skipped_own_write: seen.skipped_own_write,
        keeps_its_copy: conflict.is_fabric8,
        locks: locks().map(|(annotation, _)| annotation).collect(),
    };
    let mut decision = decide(&json, &facts, strategy).await?;
    let held = |decision: &Decision| reserve(decision.verdict.as_ref().map_or(0, Retry::size));

    if facts.endpoint == Endpoint::Object && decision.status_is_contested {
        let _held = held(&decision)?;
        if reads.has_status_subresource().await? {
            facts.writes_status = false;
            decision = decide(&json, &facts, strategy).await?;
        }
    }
    // The ledger only guesses at own writes. That is checked only before a rescue, since a needless
    // 409 loses nothing.
    let (mut is_own, mut own) = (own_writes.is_certain(), Vec::new());
    let needs = decision.explanation.needs;
    let may_be_rescued = strategy.is_lossless() && needs.is_some_and(Strategy::is_lossless);
    if may_be_rescued && own_writes.are_possible(&decision) {
        let _held = held(&decision)?;
        let mut steps = 0..MAX_STEPS_BACK;
        let before = |version| replaced(reads, version, steps.next().is_some());
        let version = gathered.theirs.meta.version();
        let traced = own_writes.trace(&json, &facts, version, before).await?;
        is_own |=
            traced.is_named && matches!(traced.own_write, OwnWrite::Unseen | OwnWrite::Contested);
        own = traced.versions;
        if traced.own_write != facts.own_write {
            facts.own_write = traced.own_write;
            decision = decide(&json, &facts, strategy).await?;
        }
    }

    let (verdict, mut explanation) = (decision.verdict, decision.explanation);
    if is_own {
        explanation.cause = Cause::OwnWrite;
    }
    let plan = async {
        let Retry { body, answer } = verdict?;
        let (body, _draft) = (charged(body)?, reserve(answer.size())?);
        let (draft, fence) = match answer {
            Answer::Hidden(draft) => (Some(draft), None),
            Answer::Plain if inherited(conflict).is_none() => (None, None),
            // An explanation sends no retry.
            _ if strategy == Strategy::Observe => (None, None),
            _ => (None, Some(fence(conflict, gathered, own, &body).await?)),
        };
        let (encoding, body) = if facts.ours_is_opaque {
            let sent = conflict.lock.body.clone();
            let body = worker::run(body.len(), move || opaque_retry(&sent, &body)).await;
            (Encoding::Protobuf, charged(body.ok_or(Reason::Encoding)?)?)
        } else {
            (Encoding::Json, body)
        };
        let skips_own_write = facts.skips_own_write();
        Ok(RetryPlan {
            body,
            encoding,
            draft,
            fence,
            skips_own_write,
            _draft,
        })
    };
    Ok(Judgement {
        explanation,
        plan: plan.await,
    })
}

async fn decide(
    json: &Sides<Bytes>,
    facts: &Facts,
    strategy: Strategy,
) -> Result<Decision, Unreadable> {
    let (json, facts) = (json.clone(), facts.clone());
    worker::run(json.size(), move || {
        decision::decide(&json, &facts, strategy)
    })
    .await
}

/// The version that this one replaced, if it may be read and is still there.
async fn replaced(
    reads: &Reads<'_>,
    version: u64,
    may_read: bool,
) -> Result<Option<(u64, Bytes)>, Declined> {
    if may_read && let Past::Found(found) = reads.before(Some(version)).await? {
        return Ok(found.meta.version().zip(Some(found.json)));
    }
    Ok(None)
}

async fn without_base(
    conflict: &Conflict,
    gathered: &Gathered,
    why: &Declined,
    is_own: bool,
) -> Judgement {
    // A patch has no whole status to put on theirs.
    let needs = (conflict.lock.form == Form::Object).then_some(Strategy::Overwrite);
    let plan = async {
        if needs != Some(conflict.strategy) {
            return Err(why.clone());
        }
        let (ours, theirs) = (gathered.ours.json.clone(), gathered.theirs.json.clone());
        let size = ours.len() + theirs.len();
        let body = worker::run(size, move || decision::overwrite(&ours, &theirs)).await?;
        let body = charged(body)?;
        // The caller's own body cannot serve as a hidden answer, since its spec may be blank.
        Ok(RetryPlan {
            fence: Some(fence(conflict, gathered, Vec::new(), &body).await?),
            body,
            encoding: Encoding::Json,
            draft: None,
            skips_own_write: is_own,
            _draft: reserve(0)?,
        })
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

/// The fence for a retry. It holds the unseen change, and any earlier one that the caller still lacks.
async fn fence(
    conflict: &Conflict,
    gathered: &Gathered,
    own_versions: Vec<Bytes>,
    retry: &Bytes,
) -> Result<Fence, Declined> {
    // A fence stands at a range of versions.
    gathered.theirs.meta.version().ok_or(Reason::NoBase)?;
    let base = gathered.base.as_ref().ok().map(|base| base.json.clone());
    let (theirs, retry, form) = (
        gathered.theirs.json.clone(),
        retry.clone(),
        conflict.lock.form,
    );
    let copy =
        (base.clone().filter(|_| form == Form::MergePatch)).unwrap_or(gathered.ours.json.clone());
    let endpoint = conflict.endpoint();
    let size = (3 + own_versions.len()) * theirs.len() + retry.len();
    let mut fence = worker::run(size, move || {
        let merged = decision::expected(&theirs, &retry, form)?;
        let mut fence = Fence::new(base.as_deref(), &copy, &theirs, &merged, endpoint)?;
        // Someone may have taken back an own write, which base does not have but another copy does.
        for own in own_versions {
            fence.add(&Fence::new(Some(&own), &own, &theirs, &merged, endpoint)?);
        }
        Ok::<_, Unreadable>(fence)
    })
    .await?;
    if let Some(earlier) = inherited(conflict) {
        fence.add(earlier);
    }
    Ok(fence)
}

fn inherited(conflict: &Conflict) -> Option<&Fence> {
    conflict.passage.as_ref()?.left.as_ref()
}

//! The rescue of a write that came back 409: read, decide, retry, answer.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    callers::Callers,
    capacity::Capacity,
    conflict::{Conflict, Lock},
    fences::{Check, Fences, Reserved},
    hidden,
    judge::{RetryPlan, judge},
    reads::{Reads, own_request},
    reason::{Declined, Reason},
    record::Record,
    remembered::{HiddenAnswer, HiddenAnswers},
    versions::Gathered,
};
use crate::base::{
    body::{Overflow, Payload},
    memory::MIB,
};
use crate::engine::{
    decision::Explanation,
    merge::{Cause, Clash, Form, Strategy},
};
use crate::kube::{upstream::Failure, wire::object::Meta};
use crate::shared::policy::Scope;
use crate::sidecar::{
    echo::Echoes,
    own_writes::Start,
    write::{Buffering, Reply, Sender, Write},
};

const MAX_ATTEMPTS: u32 = 5;
/// A worker that writes from each hidden answer reads only after a 409, so it has to get one.
const MAX_FOLLOW_UPS: u8 = 4;
/// For the reads, and for starting attempts. A retry that has left gets as long as the caller waits,
/// as the caller's own request would have.
const DEADLINE: Duration = Duration::from_secs(2);
/// The API server itself can take a second to read a megabyte of small values.
const DEADLINE_PER_MIB: Duration = Duration::from_secs(4);

/// Rescues the conflicts of one upstream.
pub struct Rescuer {
    sender: Arc<Sender>,
    start: Start,
    capacity: Arc<Capacity>,
    copies: HiddenAnswers,
    pub fences: Fences,
    pub echoes: Arc<Echoes>,
    pub callers: Callers,
}

/// How a rescue ended.
pub enum RescueEnd {
    Rescued(Reply),
    /// Nothing was stored, and the original 409 goes back.
    Returned(Declined, Learned),
    /// The retry may have been stored, so the caller must not be told 409.
    Unknown(Result<Reply, Unconfirmed>),
}

impl RescueEnd {
    /// Why the conflict was not rescued, if it was not.
    fn declined(&self) -> Option<Declined> {
        match self {
            Self::Rescued(_) => None,
            Self::Returned(declined, _) => Some(declined.clone()),
            Self::Unknown(reply) => Some(Declined {
                code: reply.as_ref().ok().map(Reply::code),
                ..Reason::Upstream.into()
            }),
        }
    }
}

/// What a rescue found out that the cache wait can use.
#[derive(Default)]
pub struct Learned {
    /// The newest version that is known.
    pub latest: Option<Meta>,
    /// The caller's copy lacked the caller's own last write.
    pub missed_own_write: bool,
}

/// Why a retry that was sent has no answer to pass on.
#[derive(Debug, thiserror::Error)]
pub enum Unconfirmed {
    #[error(transparent)]
    Lost(Failure),
    #[error("the API server's answer cannot be read, or its fence cannot be saved")]
    NoAnswer,
}

impl Rescuer {
    /// `port` tells this upstream's fences from those of others, and `clock` gives the time of day.
    pub fn new(
        sender: Arc<Sender>,
        capacity: Arc<Capacity>,
        start: Start,
        port: u64,
        clock: fn() -> Timestamp,
    ) -> Self {
        let store = capacity.fences.clone();
        Self {
            sender,
            start,
            copies: HiddenAnswers::within(capacity.hidden_answers),
            fences: Fences { store, port, clock },
            echoes: Arc::new(Echoes::within(capacity.echoes)),
            callers: Callers::default(),
            capacity,
        }
    }

    /// Checks a write against its caller's fences, before it is sent.
    pub async fn check(
        &self,
        write: &Write,
        body: Result<&Bytes, Overflow>,
    ) -> Result<Check, Overflow> {
        self.fences.check(&self.reads(write), body).await
    }

    /// The hidden answer that a write was made from, if its marker is valid.
    pub fn followed_copy(&self, write: &Write, lock: &Lock) -> Option<HiddenAnswer> {
        self.copies.find(&lock.follows(write)?, Instant::now())
    }

    /// Frees what has expired, which a quiet proxy would otherwise keep.
    pub fn sweep(&self) {
        self.copies.sweep(Instant::now());
        self.fences.sweep();
        self.echoes.sweep();
    }

    /// Tries to store the caller's change on top of the current version.
    #[tracing::instrument(level = "debug", skip_all, fields(strategy = %conflict.strategy))]
    pub async fn rescue(&self, conflict: Conflict, mut record: Record) -> RescueEnd {
        let (conflict, mut learned) = (Arc::new(conflict), Learned::default());
        // If the record is dropped before its end, the caller has left.
        record.is_interrupted = true;
        let ended = self.attempts(&conflict, &mut learned, &mut record).await;
        let end = ended.unwrap_or_else(|declined| RescueEnd::Returned(declined, learned));
        record.declined = end.declined();
        record.is_interrupted = matches!(end, RescueEnd::Unknown(_));
        drop(record);
        end
    }

    /// What can be told of a conflict with no read at all.
    pub fn known(&self, conflict: &Conflict) -> Learned {
        let landed = self
            .sender
            .ledger
            .history(conflict.write.writer())
            .object
            .landed;
        let missed_own_write = landed > conflict.seen().until;
        let own_write = || Meta {
            resource_version: landed.to_string(),
            ..conflict.lock.meta.clone()
        };
        Learned {
            latest: missed_own_write.then(own_write),
            missed_own_write,
        }
    }

    /// Works out in the background what would have rescued a conflict.
    pub fn explain(self: &Arc<Self>, mut conflict: Conflict, mut record: Record) {
        let is_due = record.scope == Scope::Status
            || self.capacity.explanations.admit(Instant::now()).is_some();
        let Some(permit) = self.capacity.admit().filter(|_| is_due) else {
            return;
        };
        // Under `observe` nothing but reads is sent, and the facts are looked up for every strategy.
        conflict.strategy = Strategy::Observe;
        // The history is copied before the caller gets its 409, or its next write would be taken
        // for the cause.
        let history = self.sender.ledger.history(conflict.write.writer());
        let rescuer = self.clone();
        tokio::spawn(async move {
            let reads = rescuer.reads(&conflict.write);
            let judged = within(deadline(&conflict), async {
                let gathered = Gathered::read(&reads, &conflict, &mut None).await?;
                judge(&reads, &conflict, &gathered, history, rescuer.start).await
            });
            if let Ok(judgement) = judged.await {
                rescuer.note(&conflict, judgement.explanation, &mut record);
            }
            drop((record, permit));
        });
    }

    async fn attempts(
        &self,
        conflict: &Arc<Conflict>,
        learned: &mut Learned,
        record: &mut Record,
    ) -> Result<RescueEnd, Declined> {
        if conflict.follow_ups() > MAX_FOLLOW_UPS {
            *learned = self.known(conflict);
            return Err(Reason::Clash(Clash::UnseenChange).into());
        }
        let _permit = self.capacity.admit().ok_or(Reason::Overloaded)?;
        let _turn = self.capacity.turn(conflict.lock.body.len()).await?;
        let (reads, deadline) = (self.reads(&conflict.write), deadline(conflict));
        let read = Gathered::read(&reads, conflict, &mut learned.latest);
        let mut gathered = within(deadline, read).await?;
        for attempt in 1..=MAX_ATTEMPTS {
            if attempt > 1 {
                let again = async {
                    // Jitter, so that writers that collided do not collide again.
                    sleep(Duration::from_millis(fastrand::u64(..=1 << attempt))).await;
                    gathered
                        .refresh(&reads, conflict, &mut learned.latest)
                        .await
                };
                within(deadline, again).await?;
            }
            // The history is copied after theirs was read, so that it has every own write that
            // theirs includes.
            let history = self.sender.ledger.history(conflict.write.writer());
            let judged = judge(&reads, conflict, &gathered, history, self.start);
            let judgement = within(deadline, judged).await?;
            learned.missed_own_write = judgement.explanation.cause == Cause::OwnWrite;
            self.note(conflict, judgement.explanation, record);
            let mut plan = judgement.plan?;
            let fence = self.prepare(conflict, &gathered, &mut plan)?;
            record.retries += 1;
            match self.retry(conflict, &plan).await? {
                Some(RescueEnd::Rescued(reply)) => {
                    let answer = self.answer(conflict, gathered, plan, fence, reply).await;
                    let unknown = RescueEnd::Unknown(Err(Unconfirmed::NoAnswer));
                    return Ok(answer.map_or(unknown, RescueEnd::Rescued));
                }
                Some(end) => return Ok(end),
                None => {}
            }
        }
        Err(Reason::Exhausted.into())
    }

    /// Makes sure of all that the answer needs, since a stored retry cannot be taken back.
    fn prepare(
        &self,
        conflict: &Conflict,
        gathered: &Gathered,
        plan: &mut RetryPlan,
    ) -> Result<Option<Reserved>, Declined> {
        if let Some(draft) = &plan.draft {
            if !hidden::is_possible(conflict, gathered, draft) {
                return Err(Reason::Encoding.into());
            }
            let theirs = &gathered.theirs;
            self.echoes
                .expect(&conflict.write, &theirs.meta, theirs.json.len())?;
        }
        Ok(plan
            .fence
            .take()
            .map(|fence| self.fences.reserve(fence))
            .transpose()?)
    }

    /// Turns the server's reply to a stored retry into the caller's answer.
    async fn answer(
        &self,
        conflict: &Arc<Conflict>,
        gathered: Gathered,
        plan: RetryPlan,
        fence: Option<Reserved>,
        mut reply: Reply,
    ) -> Option<Reply> {
        if let Some(fence) = fence {
            self.fences
                .put_up(&conflict.write, fence, &mut reply)
                .await?;
        } else if plan.draft.is_some() {
            let (encoding, stored) = reply.plain.as_ref()?;
            self.echoes
                .start(&conflict.write, reply.shows.as_ref()?, *encoding, stored);
            hidden::give(conflict, gathered, plan, &mut reply, &self.copies).await?;
        }
        Some(reply)
    }

    /// None if the retry met yet another version.
    async fn retry(
        &self,
        conflict: &Conflict,
        plan: &RetryPlan,
    ) -> Result<Option<RescueEnd>, Declined> {
        let Conflict { write, lock, .. } = conflict;
        let mut head = own_request(write, &plan.body, lock.answer_in);
        if lock.form == Form::Object {
            let media_type = HeaderValue::from_static(plan.encoding.media_type());
            head.headers.insert(CONTENT_TYPE, media_type);
        }
        let payload = Payload::Whole(plan.body.clone());
        let sent = self.sender.send(write, &head, payload, Buffering::Always);
        let mut reply = match sent.await {
            Ok(reply) => reply,
            Err(failure) if failure.may_have_been_applied() => {
                return Ok(Some(RescueEnd::Unknown(Err(Unconfirmed::Lost(failure)))));
            }
            Err(_) => return Err(Reason::Upstream.into()),
        };
        match reply.code() {
            code if code.is_success() => Ok(Some(RescueEnd::Rescued(reply))),
            StatusCode::CONFLICT => Ok(None),
            // The caller had the right to send this write, so it is admission that forbids it.
            code @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(Declined {
                reason: Reason::Rejected,
                ..code.into()
            }),
            code if code.is_server_error() => {
                // client-go would send the stale request again, and might get a 409 for what was applied.
                reply.response.headers_mut().remove(RETRY_AFTER);
                Ok(Some(RescueEnd::Unknown(Ok(reply))))
            }
            code => Err(code.into()),
        }
    }

    /// Tells the record of an explanation, and which of its writers are the controller's own loops.
    fn note(&self, conflict: &Conflict, mut explanation: Explanation, record: &mut Record) {
        let base = conflict.lock.meta.version().unwrap_or(u64::MAX);
        let last_write =
            |name: &str| (self.sender.ledger).last_write_by(name, conflict.write.writer());
        let changes = &mut explanation.changes;
        let mut own_writers = changes.writers.clone();
        own_writers.retain(|name| last_write(name) > Some(base));
        // An own loop that last wrote before base is not the writer, if another is known to be.
        if !changes.writers_are_stamped && !own_writers.is_empty() {
            (changes.writers).retain(|name| last_write(name).is_none_or(|last| last > base));
        }
        (record.explanation, record.own_writers) = (explanation, own_writers);
    }

    fn reads<'a>(&'a self, write: &'a Write) -> Reads<'a> {
        Reads {
            server: &*self.sender.server,
            write,
        }
    }
}

fn deadline(conflict: &Conflict) -> Instant {
    let mebibytes = conflict.lock.body.len() as f64 / MIB as f64;
    Instant::now() + DEADLINE + DEADLINE_PER_MIB.mul_f64(mebibytes)
}

async fn within<T>(
    deadline: Instant,
    step: impl Future<Output = Result<T, Declined>>,
) -> Result<T, Declined> {
    timeout_at(deadline, step)
        .await
        .unwrap_or(Err(Reason::Exhausted.into()))
}

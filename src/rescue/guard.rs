//! The two guards that follow a rescue. Its answer gives the caller a new resourceVersion, which
//! opens the object to the caller's old copy, and may show a spec that the caller never acted on.

use std::time::Instant;

use bytes::Bytes;
use http::{
    Method, StatusCode,
    header::{AUTHORIZATION, RETRY_AFTER},
};
use serde_json::{Value, json};

use super::{Answer, RESCUES, Rescuer, Write, ledger::Guard, plan::parse, reads::Reader};
use crate::{
    body::Overflow,
    merge::{
        hash, is_spec,
        stepped::{self, Holds, Section, Step},
    },
    serve::status_response,
    telemetry::logs::RateLimit,
    wire::{object::Encoding, protobuf},
};

const DISABLED: bool = cfg!(all(feature = "test-without-guards", debug_assertions));

/// How far behind the caller's copy may be, as a write of it goes ahead.
pub struct Lag {
    /// The generation that it has read, if the object's is higher.
    pub generation: Option<i64>,
    /// Where it may still hold old values.
    pub steps: Vec<Step>,
    pub expires: Instant,
    /// Old values may be in this very write. Against a newer base they would pass for the
    /// caller's own changes, so it must not be rescued.
    pub is_suspect: bool,
    /// Carried on with the steps, so that a write that is meant is not refused at every version.
    pub refused: Vec<u64>,
}

enum Finding {
    /// The write puts nothing back. These steps it does not touch, so they stay in force.
    Fresh(Vec<Step>),
    /// It puts something back, or that cannot be ruled out.
    Stale,
    /// In doubt, but the object has moved on, so the server will refuse it by itself.
    Outdated,
}

impl Rescuer {
    /// Keeps a stale copy from getting through, once. The error is the answer to give instead.
    pub(super) async fn check(
        &self,
        write: &Write,
        body: Result<Bytes, Overflow>,
    ) -> Result<Option<Lag>, Answer> {
        let guards = &self.ledger.guards;
        let (object, caller) = (write.object(), write.object_and_caller());
        if write.head.method == Method::PATCH {
            // A patch holds no copy, but the caller may take just the resourceVersion of its answer too.
            let lag = |guard: Guard| Lag {
                generation: None,
                steps: guard.steps.to_vec(),
                expires: guard.expires,
                is_suspect: false,
                refused: guard.refused,
            };
            return Ok(guards
                .find(object, |guard| guard.caller == caller, Instant::now())
                .map(lag));
        }
        if body == Err(Overflow::NoMemory) {
            return Err(no_memory());
        }
        let found = write
            .encoding()
            .zip(body.ok())
            .and_then(|(encoding, body)| {
                let meta = encoding.meta(&body)?;
                let guard = guards.find(
                    object,
                    |guard| guard.version == meta.resource_version,
                    Instant::now(),
                )?;
                Some((guard, encoding, body, meta.generation))
            });
        let Some((guard, encoding, body, generation)) = found else {
            return Ok(None);
        };
        // A controller often writes one stale copy both ways, so each way has a refusal of its own.
        // And nobody with other credentials uses it up.
        let credentials = (write.head.trusted, write.head.headers.get(AUTHORIZATION));
        let writer = hash((caller, credentials, write.target.is_status()));
        let (steps, is_suspect) = match self
            .examine(write, &guard.steps, encoding, body)
            .await
            .unwrap_or(Finding::Stale)
        {
            Finding::Fresh(steps) => (steps, false),
            Finding::Stale
                if guards.refuse_once(object, &guard.version, writer, !write.dry_run) =>
            {
                return Err(refusal(write));
            }
            Finding::Stale | Finding::Outdated => (Vec::new(), true),
        };
        let generation = (1..guard.generation)
            .contains(&generation)
            .then_some(generation);
        Ok(Some(Lag {
            generation,
            steps,
            expires: guard.expires,
            is_suspect,
            refused: guard.refused,
        }))
    }

    /// None if it cannot be found out.
    async fn examine(
        &self,
        write: &Write,
        steps: &[Step],
        encoding: Encoding,
        body: Bytes,
    ) -> Option<Finding> {
        let holds = match encoding {
            Encoding::Json => stepped::read(steps, &parts_with(steps, &body)?),
            Encoding::Protobuf => stepped::read(
                steps,
                &json!({"metadata": protobuf::writable_metadata(&body)?}),
            ),
        };
        let (mut untouched, mut doubtful, mut looks_fresh) = (Vec::new(), Vec::new(), true);
        for (&step, holds) in steps.iter().zip(holds) {
            let holds =
                (encoding == Encoding::Json || step.section == Section::Metadata).then_some(holds);
            let surely_stored = (step.section == Section::Status) == write.target.is_status();
            match holds {
                Some(Holds::Current) => continue,
                Some(Holds::Stale) if surely_stored => return Some(Finding::Stale),
                _ if surely_stored => {}
                _ => untouched.push(step),
            }
            // `/status` stores metadata too, but on built-in types only.
            if surely_stored || step.section == Section::Metadata {
                doubtful.push(step);
                looks_fresh &= holds == Some(Holds::Other);
            }
        }
        if doubtful.is_empty() {
            return Some(Finding::Fresh(untouched));
        }

        // Only the server knows what its defaults, and what it ignores, make of this body.
        let _permit = RESCUES.try_acquire().ok()?;
        let reader = Reader::new(&self.upstream, write);
        let stored = match encoding {
            // It may need a rescue of its own next, so it is judged even if the object has moved on.
            Encoding::Protobuf if write.target.is_status() => {
                Some(reader.translate(&body).await.ok()?)
            }
            _ => reader.dry_run(body).await.ok()?,
        };
        Some(match stored {
            Some(stored)
                if stepped::read(&doubtful, &parts_with(&doubtful, &stored)?)
                    .contains(&Holds::Stale) =>
            {
                Finding::Stale
            }
            None if !looks_fresh => Finding::Outdated,
            _ => Finding::Fresh(untouched),
        })
    }

    /// Applies both guards to a successful answer, whose version is as dangerous as the last.
    pub(super) fn keep_guarding(&self, write: &Write, answer: &mut Answer, lag: Lag) {
        if DISABLED {
            return;
        }
        let put_back = lag
            .generation
            .is_some_and(|read| answer.put_back_generation(read));
        if let Some(meta) = answer
            .shows
            .as_ref()
            .filter(|_| put_back || !lag.steps.is_empty())
        {
            let guard = Guard {
                version: meta.resource_version.clone(),
                generation: meta.generation,
                caller: write.object_and_caller(),
                steps: lag.steps.into(),
                expires: lag.expires,
                refused: lag.refused,
            };
            self.ledger
                .guards
                .add(write.object(), guard, Instant::now());
        }
    }
}

/// An object without its spec, unless a step lies there.
fn parts_with(steps: &[Step], object: &[u8]) -> Option<Value> {
    let in_spec = steps.iter().any(|step| step.section == Section::Spec);
    parse(&crate::wire::json::members(object)?, |name| {
        in_spec || !is_spec(name)
    })
    .ok()
}

/// The caller must not have a version that no guard follows.
pub fn withheld() -> Answer {
    let message = "the write was applied, but restatus has no memory free to guard its answer";
    Answer::unread(status_response(
        StatusCode::BAD_GATEWAY,
        "InternalError",
        message,
    ))
}

fn no_memory() -> Answer {
    let message = "restatus has no memory free to check this write, and did not send it";
    let mut response = status_response(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message);
    response.headers_mut().insert(RETRY_AFTER, 1.into());
    Answer::unread(response)
}

fn refusal(write: &Write) -> Answer {
    static LOG: RateLimit = RateLimit::new();
    write
        .labels(true)
        .count("restatus_stale_writes_refused_total");
    let object = write.describe();
    if let Some(suppressed) = LOG.admit(Instant::now()) {
        tracing::info!(object, suppressed, "refused a write from a stale copy");
    }
    // Some controllers know a conflict by these words.
    let message = format!(
        "Operation cannot be fulfilled on {object}: the object has been modified; please apply your changes to the \
         latest version and try again (restatus: this write could undo a change that its copy of the object lacks)"
    );
    Answer::unread(status_response(StatusCode::CONFLICT, "Conflict", &message))
}

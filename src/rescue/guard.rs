//! The two guards that follow a rescue. Its answer gives the caller a new resourceVersion, which
//! opens the object to the caller's old copy, and may show a spec that the caller never acted on.

use std::time::Instant;

use bytes::Bytes;
use http::{Method, StatusCode, header::RETRY_AFTER};
use serde_json::{Value, json};

use super::{Answer, RESCUES, Rescuer, Write, ledger::Guard, plan::parse, reads::Reader};
use crate::{
    body::{Overflow, Payload},
    merge::{
        is_spec,
        stepped::{self, Holds, Section, Step},
    },
    serve::status_response,
    telemetry::logs::RateLimit,
    wire::{object::Encoding, protobuf},
};

const DISABLED: bool = cfg!(all(feature = "test-without-guards", debug_assertions));

/// A PUT at a version that is guarded.
pub struct Guarded {
    guard: Guard,
    encoding: Encoding,
    body: Bytes,
    generation: i64,
}

/// A guarded PUT that may go ahead.
pub struct Checked {
    /// The generation that the request has.
    pub generation: i64,
    /// Steps that this write does not touch, and at which the caller's copy may still be old.
    pub carried: Vec<Step>,
    pub expires: Instant,
    /// It looks stale, and goes ahead only because it was refused before.
    pub insisted: bool,
}

impl Rescuer {
    pub(super) fn guard_on(
        &self,
        write: &Write,
        payload: &Payload,
    ) -> Result<Option<Guarded>, Box<Answer>> {
        if write.head.method != Method::PUT || !self.ledger.guards.has_any(write.object()) {
            return Ok(None);
        }
        if payload.whole() == Err(Overflow::NoMemory) {
            let message = "restatus has no memory free to check this write, and did not send it";
            let mut response =
                status_response(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", message);
            response.headers_mut().insert(RETRY_AFTER, 1.into());
            return Err(Box::new(Answer::unread(response)));
        }
        Ok(write
            .encoding()
            .zip(payload.whole().ok())
            .and_then(|(encoding, body)| {
                let meta = encoding.meta(body)?;
                let guard = self.ledger.guards.find(
                    write.object(),
                    &meta.resource_version,
                    Instant::now(),
                )?;
                Some(Guarded {
                    guard,
                    encoding,
                    body: body.clone(),
                    generation: meta.generation,
                })
            }))
    }

    /// Keeps a stale copy from getting through, once.
    pub(super) async fn check(&self, write: &Write, guarded: Guarded) -> Result<Checked, Answer> {
        let Guarded {
            guard, generation, ..
        } = &guarded;
        let carried = self.steps_to_carry(write, &guarded).await;
        if carried.is_none()
            && self.ledger.guards.refuse_once(
                write.object(),
                &guard.version,
                write.object_and_caller(),
                !write.dry_run,
            )
        {
            return Err(refusal(write));
        }
        Ok(Checked {
            generation: *generation,
            insisted: carried.is_none(),
            carried: carried.unwrap_or_default(),
            expires: guard.expires,
        })
    }

    /// None if the write would put back something that was stepped over, or if that cannot be ruled out.
    async fn steps_to_carry(&self, write: &Write, guarded: &Guarded) -> Option<Vec<Step>> {
        let Guarded {
            guard: Guard { steps, .. },
            encoding,
            body,
            ..
        } = guarded;
        let holds = match encoding {
            Encoding::Json => stepped::read(steps, &parts_with(steps, body)?),
            Encoding::Protobuf => stepped::read(
                steps,
                &json!({"metadata": protobuf::writable_metadata(body)?}),
            ),
        };
        let (mut carried, mut doubtful) = (Vec::new(), Vec::new());
        for (&step, holds) in steps.iter().zip(holds) {
            let holds =
                (*encoding == Encoding::Json || step.section == Section::Metadata).then_some(holds);
            let surely_stored = (step.section == Section::Status) == write.target.is_status();
            match holds {
                Some(Holds::Current) => {}
                Some(Holds::Stale) if surely_stored => return None,
                _ if surely_stored => doubtful.push(step),
                // `/status` stores metadata on built-in types only.
                _ if step.section == Section::Metadata => {
                    doubtful.push(step);
                    carried.push(step);
                }
                _ => carried.push(step),
            }
        }
        if !doubtful.is_empty() {
            // Only the server knows what defaults, and what it ignores, make of this body.
            let _permit = RESCUES.try_acquire().ok()?;
            let stored = Reader::new(&self.upstream, write)
                .dry_run(body.clone())
                .await
                .ok()?;
            if stepped::read(&doubtful, &parts_with(&doubtful, &stored)?).contains(&Holds::Stale) {
                return None;
            }
        }
        Some(carried)
    }

    /// Applies both guards to a successful answer: the version in it is as dangerous as the last.
    pub(super) fn keep_guarding(
        &self,
        write: &Write,
        answer: &mut Answer,
        generation: i64,
        steps: Vec<Step>,
        expires: Instant,
    ) {
        if DISABLED {
            return;
        }
        let put_back = write.target.is_status() && answer.put_back_generation(generation);
        if let Some(meta) = answer
            .shows
            .as_ref()
            .filter(|_| put_back || !steps.is_empty())
        {
            let guard = Guard {
                version: meta.resource_version.clone(),
                steps: steps.into(),
                expires,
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

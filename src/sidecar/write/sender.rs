//! Sends writes upstream, and enters each in the ledger.

use std::sync::Arc;

use http::StatusCode;

use super::{
    ledger::{History, Ledger, Ticket},
    loops::Loops,
    reply::Reply,
    request::Write,
};
use crate::{
    base::body::Payload,
    kube::upstream::{Failure, Head, Upstream},
};

/// Whether to hold the body of a successful reply, to find out which version it shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Buffering {
    /// Only if the ledger needs to know.
    ForLedger,
    IfRoom,
    Always,
}

/// The one way upstream for a write and for its retries.
pub struct Sender {
    pub upstream: Arc<Upstream>,
    pub loops: Loops,
    ledger: Ledger,
}

impl Sender {
    pub fn new(upstream: Arc<Upstream>) -> Self {
        Self {
            upstream,
            loops: Loops::default(),
            ledger: Ledger::default(),
        }
    }

    /// One trip upstream. `head` is the write's own, or that of its retry.
    pub async fn send(
        &self,
        write: &Write,
        head: &Head,
        payload: Payload,
        hold: Buffering,
    ) -> Result<Reply, Failure> {
        let is_entered = write.edits() && !write.is_dry_run() && !write.target.resource.is_lease();
        let ticket = is_entered.then(|| {
            self.ledger
                .begin(write.object_and_caller(), write.target.is_status())
        });
        let response = match self.upstream.send(head, payload).await {
            Ok(response) => response,
            Err(failure) if failure.may_have_been_applied() => return Err(failure),
            Err(failure) => {
                ticket.into_iter().for_each(Ticket::not_applied);
                return Err(failure);
            }
        };
        let code = response.status();
        let reply = match hold {
            // A 409 is read whole, so that it can still go back if the connection breaks during the rescue.
            _ if code == StatusCode::CONFLICT => Reply::read(response, Payload::hold).await?,
            _ if !code.is_success() => Reply::unread(response),
            Buffering::Always => Reply::read(response, Payload::hold_regardless).await?,
            Buffering::ForLedger if !is_entered => Reply::unread(response),
            Buffering::ForLedger | Buffering::IfRoom => {
                Reply::read(response, Payload::hold).await?
            }
        };
        match (ticket, reply.shows.as_ref().and_then(|meta| meta.version())) {
            (Some(ticket), _) if code.is_client_error() => ticket.not_applied(),
            (Some(ticket), Some(version)) => {
                let manager = write.field_manager();
                ticket.applied(version, &manager);
                self.loops.wrote(&write.target, &manager, version);
            }
            // A ticket that is only dropped counts as a write that may have landed.
            _ => {}
        }
        Ok(reply)
    }

    /// What this write's caller has written to its object so far.
    pub fn history(&self, write: &Write) -> History {
        self.ledger.history(write.object_and_caller())
    }
}

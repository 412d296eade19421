//! Sends writes upstream, and enters each in the ledger.

use std::sync::Arc;

use http::StatusCode;

use super::{reply::Reply, request::Write};
use crate::base::body::Payload;
use crate::kube::upstream::{ApiServer, Failure, Head};
use crate::sidecar::own_writes::{Ledger, Ticket};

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
    pub server: Arc<dyn ApiServer>,
    pub ledger: Ledger,
}

impl Sender {
    /// One trip upstream. `head` is the write's own, or that of its retry.
    pub async fn send(
        &self,
        write: &Write,
        head: &Head,
        payload: Payload,
        buffering: Buffering,
    ) -> Result<Reply, Failure> {
        let is_entered =
            write.verb.edits() && !write.is_dry_run() && !write.target.resource.is_lease();
        let ticket =
            is_entered.then(|| self.ledger.begin(write.writer(), write.target.is_status()));
        let response = match self.server.send(head, payload).await {
            Ok(response) => response,
            Err(failure) if failure.may_have_been_applied() => return Err(failure),
            Err(failure) => {
                ticket.into_iter().for_each(Ticket::not_applied);
                return Err(failure);
            }
        };
        let code = response.status();
        let reply = match buffering {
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
            (Some(ticket), Some(version)) => ticket.applied(version, &write.field_manager()),
            // A ticket that is only dropped counts as a write that may have landed.
            _ => {}
        }
        Ok(reply)
    }
}

//! Gathers the three versions that a rescue compares.

use super::{
    base::Base,
    conflict::Conflict,
    ours::Ours,
    reads::{Past, Reads, Version},
    reason::{Declined, Reason},
    remembered::HiddenAnswer,
};
use crate::engine::merge::{Endpoint, Sides, Strategy};
use crate::kube::wire::object::{Encoding, Meta};

/// The three versions as they were read. Where there is no base, the error says why, and only
/// `overwrite` can go on.
pub type Gathered = Sides<Result<Base, Declined>, Ours, Version>;

impl Gathered {
    /// Reads the versions side by side, and notes in `latest` which is the newest.
    ///
    /// If the object is gone or re-created, that is reported rather than a missing base.
    pub async fn read(
        reads: &Reads<'_>,
        conflict: &Conflict,
        latest: &mut Option<Meta>,
    ) -> Result<Self, Declined> {
        let (lock, is_status) = (&conflict.lock, conflict.endpoint() == Endpoint::Status);
        if conflict.has_lost_its_base() && conflict.strategy.is_lossless() {
            return Err(Reason::NoBase.into());
        }
        let theirs = async {
            let theirs = current(reads, &lock.meta, latest).await?;
            match (lock.meta.version(), theirs.meta.version()) {
                // The copy was not stale, so something else said 409: a webhook, say.
                _ if lock.meta.resource_version == theirs.meta.resource_version => {
                    Err(Reason::Rejected.into())
                }
                (Some(ours), Some(theirs)) if ours > theirs => Err(Declined::from(Reason::NoBase)),
                _ => Ok(theirs),
            }
        };
        let exact = async {
            Ok(match conflict.copy {
                Some(_) => Ok(Past::Absent),
                None => reads.at(&lock.meta.resource_version).await,
            })
        };
        let (theirs, exact) = tokio::try_join!(theirs, exact)?;

        let base = match (&conflict.copy, exact) {
            (Some(copy), _) => remembered(copy, &theirs),
            (None, Ok(exact)) => read_base(reads, conflict, exact, &theirs).await,
            (None, Err(declined)) => Err(declined),
        };
        let base = match base {
            Err(declined)
                if !is_status
                    || matches!(declined.reason, Reason::Recreated | Reason::Overloaded) =>
            {
                return Err(declined);
            }
            base => base,
        };
        let ours = Ours::read(reads, conflict, &base, &theirs).await?;
        Ok(Self { base, ours, theirs })
    }

    /// Reads theirs again, after a retry has met yet another version.
    pub async fn refresh(
        &mut self,
        reads: &Reads<'_>,
        conflict: &Conflict,
        latest: &mut Option<Meta>,
    ) -> Result<(), Declined> {
        self.theirs = current(reads, &self.theirs.meta, latest).await?;
        if self.ours.is_opaque {
            self.ours = Ours::read(reads, conflict, &self.base, &self.theirs).await?;
        }
        Ok(())
    }
}

/// Theirs, if it is still the object that `known` describes.
async fn current(
    reads: &Reads<'_>,
    known: &Meta,
    latest: &mut Option<Meta>,
) -> Result<Version, Declined> {
    let theirs = reads.theirs().await?;
    *latest = Some(theirs.meta.clone());
    if known.uid.is_empty() || known.uid == theirs.meta.uid {
        Ok(theirs)
    } else {
        Err(Reason::Recreated.into())
    }
}

fn remembered(copy: &HiddenAnswer, theirs: &Version) -> Result<Base, Declined> {
    // The caller may have left the UID out of its body.
    match Encoding::Json.meta_in_prefix(&copy.base.json) {
        Some(meta) if meta.uid == theirs.meta.uid => Ok(copy.base.clone()),
        _ => Err(Reason::Recreated.into()),
    }
}

async fn read_base(
    reads: &Reads<'_>,
    conflict: &Conflict,
    exact: Past,
    theirs: &Version,
) -> Result<Base, Declined> {
    let lock = &conflict.lock;
    let base = reads.base(exact, &lock.meta, &theirs.meta).await?;
    let needs_protobuf = lock.encoding == Encoding::Protobuf
        && conflict.endpoint() == Endpoint::Object
        || lock.answer_in == Encoding::Protobuf && conflict.strategy != Strategy::Observe;
    let protobuf = if needs_protobuf {
        Some(reads.as_protobuf(&base).await?)
    } else {
        None
    };
    Ok(Base {
        json: base.json,
        protobuf,
    })
}

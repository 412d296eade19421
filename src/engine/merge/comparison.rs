//! One comparison of three versions, and each strategy's verdict on it.

use serde_json::{Map, Value};

use super::{
    case::Case,
    compare::{entries, members, same},
    findings::Findings,
    list_keys::ListKeys,
    metadata::{self, WRITABLE},
    parts::{EMPTY, Endpoint, generation, is_spec, same_content, same_spec, same_status},
    patch::note_restated,
    path::{Path, note},
    sides::Sides,
    state::FieldMerge,
    status::StatusMerge,
    verdict::{Cause, Clash, Objection, OwnWrite, Strategy},
};

/// All that can be merged, and what was found on the way.
pub struct Comparison<'a> {
    case: &'a Case<'a>,
    /// The merged metadata, and for an update the merged members of the spec.
    merged: Map<String, Value>,
    /// What was found while those members were merged.
    found: Findings,
    /// Absent where there is nothing to merge, because one side left the status alone.
    status: Option<StatusMerge>,
}

impl<'a> Comparison<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let (objects, patch, endpoint) = (case.objects(), &case.patch, case.facts.endpoint);
        let keys = ListKeys::of(objects.theirs, &case.facts.api_version);
        let (mut merged, mut found) = (Map::new(), Findings::default());

        merged.insert(
            "metadata".into(),
            metadata::merge(objects, endpoint, &mut found),
        );
        for field in WRITABLE {
            if let Some(patch) = patch["metadata"].get(field) {
                let (path, sides) = (
                    Path::Member(&Path::Root("metadata"), field),
                    objects.member("metadata"),
                );
                note_restated(
                    &mut found.collisions,
                    &path,
                    patch,
                    sides.member(field),
                    None,
                );
            }
        }
        if endpoint == Endpoint::Object {
            merge_spec(case, &keys, &mut merged, &mut found);
        }
        let status =
            (case.changes_status() && !same_status(objects.base, objects.theirs)).then(|| {
                let mut status = StatusMerge::merge(objects, &keys);
                if let Some(patch) = patch.get("status") {
                    let (paths, sides) = (&mut status.found.collisions, objects.member("status"));
                    note_restated(
                        paths,
                        &Path::Root("status"),
                        patch,
                        sides,
                        keys.field("status"),
                    );
                }
                status
            });
        Self {
            case,
            merged,
            found,
            status,
        }
    }

    /// Whether a strategy rescues this conflict. `observe` is asked as `strict` is.
    pub fn verdict(&self, strategy: Strategy) -> Result<(), Objection> {
        match self.case.facts.endpoint {
            Endpoint::Status => self.status_write(strategy)?,
            // `overwrite` never overwrites anything through an update.
            Endpoint::Object => self.update(strategy.min(Strategy::Merge))?,
        }
        Clash::OwnWriteUnseen
            .when(strategy.is_lossless() && self.case.facts.own_write == OwnWrite::Contested)
    }

    /// The mildest strategy that rescues this conflict.
    pub fn needs(&self) -> Option<Strategy> {
        Strategy::RESCUING
            .into_iter()
            .find(|&strategy| self.verdict(strategy).is_ok())
    }

    /// What theirs changed. The spec counts before the status, and the status before the metadata.
    pub fn cause(&self) -> Cause {
        let Sides { base, theirs, .. } = self.case.objects();
        // Without a status subresource, a change of the status moves the generation too.
        let generation_tells = self.case.facts.endpoint == Endpoint::Status;
        if !same_spec(base, theirs) || generation_tells && self.spec_changed() {
            Cause::Spec
        } else if same_status(base, theirs) {
            Cause::Metadata
        } else {
            Cause::Status
        }
    }

    /// The top-level members that replace those of theirs. Null removes one.
    pub fn into_merged(mut self, strategy: Strategy) -> Map<String, Value> {
        let overwrites =
            strategy == Strategy::Overwrite && self.case.facts.endpoint == Endpoint::Status;
        if self.case.changes_status() {
            let merged = self
                .status
                .filter(|_| !overwrites)
                .map(|status| status.merged);
            self.merged.insert(
                "status".into(),
                merged.unwrap_or_else(|| self.case.objects().ours["status"].clone()),
            );
        }
        self.merged
    }

    fn status_write(&self, strategy: Strategy) -> Result<(), Objection> {
        if strategy <= Strategy::Strict {
            Clash::Deleting.when(self.case.deletion_began())?;
            Clash::StatusChanged.when(self.status.is_some())?;
            Clash::GenerationChanged.when(self.spec_changed())?;
        }
        if strategy != Strategy::Overwrite {
            self.merged_status(strategy)?;
        }
        let is_own = matches!(
            self.case.facts.own_write,
            OwnWrite::Unseen | OwnWrite::Elsewhere
        );
        Clash::Collision.at(true, &self.found.collisions)?;
        Clash::Collision.at(
            strategy.is_lossless() && !(is_own && self.adds_something()),
            &self.found.repeats,
        )
    }

    fn update(&self, strategy: Strategy) -> Result<(), Objection> {
        let Sides { base, theirs, .. } = self.case.objects();
        Clash::Lock.when(self.case.takes_a_lock())?;
        if self.case.rewrites_managed_fields {
            // The retry would have to choose between these entries and the other writer's.
            return Clash::Collision.at(true, &["metadata.managedFields".into()]);
        }
        if same_content(base, theirs) {
            return Ok(());
        }
        Clash::ObjectChanged.when(strategy <= Strategy::Strict)?;
        Clash::Deleting.when(self.case.deletion_began())?;
        Clash::OwnWriteUnseen
            .when(strategy.is_lossless() && self.case.facts.own_write != OwnWrite::None)?;
        let theirs_changed_spec = !same_spec(base, theirs);
        // There may be more to clean up than the caller knew of.
        Clash::Finalizer.when(
            metadata::removes_finalizer(self.case.objects())
                && (theirs_changed_spec || !same_status(base, theirs)),
        )?;

        let Findings {
            collisions,
            equal_fields,
            repeats,
            ..
        } = &self.found;
        Clash::Collision.at(true, collisions)?;
        Clash::Collision.at(strategy.is_lossless(), repeats)?;
        Clash::Collision.at(strategy.is_lossless(), equal_fields)?;
        let ours_changed_spec = self.case.objects().ours_changed_spec()
            || entries(&self.case.patch).any(|(name, _)| is_spec(name));
        Clash::Collision
            .when(strategy == Strategy::Safe && ours_changed_spec && theirs_changed_spec)?;
        self.merged_status(strategy)
    }

    fn merged_status(&self, strategy: Strategy) -> Result<(), Objection> {
        let Some(status) = &self.status else {
            return Ok(());
        };
        let (found, lossless, own_write) = (
            &status.found,
            strategy.is_lossless(),
            self.case.facts.own_write,
        );
        // The deployment controller writes a condition, and then the same one with more beside it.
        let continues_own_write = own_write == OwnWrite::Unseen && self.adds_something();
        Clash::Superseded.at(true, &status.superseded)?;
        Clash::StateChanged.at(strategy == Strategy::Safe, &status.their_state)?;
        Clash::Collision.at(true, &found.collisions)?;
        Clash::Collision.at(lossless, &found.equal_fields)?;
        Clash::Collision.at(lossless && !continues_own_write, &found.repeats)?;
        Clash::OwnWriteUnseen.at(
            lossless && own_write == OwnWrite::Unseen,
            &found.only_theirs,
        )
    }

    /// Whether a status write is known to change anything that theirs does not have yet.
    fn adds_something(&self) -> bool {
        let status = self.case.objects().member("status").or(&EMPTY);
        !self.case.facts.ours_is_opaque
            && !same(
                self.status
                    .as_ref()
                    .map_or(status.ours, |status| &status.merged),
                status.theirs,
            )
    }

    fn spec_changed(&self) -> bool {
        let Sides { base, theirs, .. } = self.case.objects();
        generation(base) != generation(theirs) || !same_spec(base, theirs)
    }
}

fn merge_spec(case: &Case, keys: &ListKeys, merged: &mut Map<String, Value>, found: &mut Findings) {
    let objects = case.objects();
    for (name, ..) in members(objects.base, objects.ours).filter(|(name, ..)| is_spec(name)) {
        let (path, sides, keys) = (Path::Root(name), objects.member(name), keys.field(name));
        let value = FieldMerge {
            found,
            in_spec: true,
        }
        .merge(&path, sides, keys);
        if sides.ours_changed() || !sides.theirs_changed() && !value.is_null() {
            merged.insert(name.into(), value);
        }
    }
    for (name, patch) in entries(&case.patch).filter(|(name, _)| is_spec(name)) {
        note_restated(
            &mut found.collisions,
            &Path::Root(name),
            patch,
            objects.member(name),
            keys.field(name),
        );
    }
    // The server writes a Secret's `stringData` over its `data`.
    for (name, _) in entries(&objects.ours["stringData"]) {
        if objects.member("data").member(name).theirs_changed() {
            note(
                &mut found.collisions,
                &Path::Member(&Path::Root("data"), name),
            );
        }
    }
}

//! What an operation does to resources. Execution compares resolved values (RECORDED, LocalStack
//! test_unrelated_changes_update_propagation).

use super::resolve::{Resolved, Resolver, property_names, swaps_reference};
use super::{Deployment, Resource, Stack};
use crate::sandbox::resources::schema::{self, Recreation};
use crate::sandbox::resources::{INSTANCE, STACK, Subject};
use crate::sandbox::switches::{IMPORT_UNDER_DENIED_MODIFY, POLICY_ON_REFERRERS, SWAP_EXECUTION};
use crate::sandbox::world::World;

/// Something that an operation did, and a rollback must undo.
#[derive(Clone)]
pub struct Change {
    pub name: String,
    what: What,
}

/// What becomes of a resource that leaves its stack.
#[derive(Clone, Copy)]
enum Disposal {
    Delete,
    Retain,
}

impl Disposal {
    fn under(policy: Option<&str>) -> Self {
        if matches!(policy, Some("Retain" | "RetainExceptOnCreate")) { Self::Retain } else { Self::Delete }
    }
}

/// With the resource as it was before.
#[derive(Clone)]
enum What {
    Created,
    Imported,
    Updated(Resource),
    Replaced(Resource),
}

/// Why an operation fails.
pub struct Setback {
    pub culprit: Option<String>,
    pub reason: String,
    /// The resources whose failure merely follows.
    pub cancelled: Vec<String>,
}

impl Setback {
    pub fn of_stack(reason: String) -> Self {
        Self { culprit: None, reason, cancelled: Vec::new() }
    }

    fn of(name: &str) -> impl FnOnce(String) -> Self {
        move |reason| Self { culprit: Some(name.into()), ..Self::of_stack(reason) }
    }
}

fn subject<'a>(stack: usize, logical_id: &'a str, state: &'a Resolved) -> Subject<'a> {
    Subject { stack, logical_id, kind: state.kind(), properties: &state.properties }
}

impl Stack {
    /// What the stack had before its operation, if it is in one.
    fn previous(&self) -> &Deployment {
        self.operation.as_ref().map_or(&self.deployed, |operation| &operation.previous)
    }

    /// The resources that its template no longer has, dependents first.
    fn removed(&self) -> Vec<String> {
        let gone = |name: &&String| self.resources.contains_key(*name) && !self.deployed.template.order.contains(name);
        self.previous().template.order.iter().rev().filter(gone).cloned().collect()
    }

    /// The stack goes back to its old template, and the resource stays as it is, "inconsistent with the state of the
    /// resources in the stack template" (DOC, ContinueUpdateRollback).
    pub(super) fn skip(&mut self, Change { name, what }: Change) {
        if let What::Updated(old) = what {
            self.resources.insert(name, old);
        }
    }

    /// Whether this operation has changed the properties of a resource that `state` refers to.
    fn refers_to_updated(&self, state: &Resolved) -> bool {
        let used = self.deployed.template.resources_in(&state.definition);
        let changes = self.operation.iter().flat_map(|operation| &operation.changes);
        changes.filter(|change| used.iter().any(|it| it.name == change.name)).any(|change| match &change.what {
            What::Updated(old) => old.state.properties != self.resources[&change.name].state.properties,
            What::Replaced(_) => true,
            What::Created | What::Imported => false,
        })
    }

    fn changes(&mut self) -> Option<&mut Vec<Change>> {
        self.operation.as_mut().map(|operation| &mut operation.changes)
    }

    fn note(&mut self, name: &str, what: What) {
        if let Some(changes) = self.changes() {
            changes.push(Change { name: name.into(), what });
        }
    }
}

impl World {
    pub(super) fn apply_template(&mut self, at: usize) -> Result<(), Setback> {
        let stack = &self.cfn.stacks[at];
        // A removal needs Update:Delete, and no exemption for Retain is documented (DOC).
        for name in stack.removed() {
            self.check_policy(at, "Update:Delete", &name, &stack.resources[&name].kind).map_err(Setback::of(&name))?;
        }
        let deployed = stack.deployed.clone();
        deployed.template.order.iter().try_for_each(|name| self.apply_resource(at, name).map_err(Setback::of(name)))
    }

    fn resolve_now(&self, at: usize, name: &str) -> Result<Resolved, String> {
        let stack = &self.cfn.stacks[at];
        Resolver::executing(self, stack).resolve(&stack.deployed.template, name)
    }

    fn apply_resource(&mut self, at: usize, name: &str) -> Result<(), String> {
        let state = self.resolve_now(at, name)?;
        let (stack, kind) = (&self.cfn.stacks[at], state.kind());
        let Some(old) = stack.resources.get(name).cloned() else {
            self.report(at, name, "CREATE_IN_PROGRESS", None);
            let id = self.create_resource(subject(at, name, &state))?;
            self.keep(at, name, &id, state);
            self.cfn.stacks[at].note(name, What::Created);
            self.report(at, name, "CREATE_COMPLETE", None);
            return Ok(());
        };
        if self.must_replace(stack, &old, &state) {
            return self.replace(at, name, old, state);
        }
        let retagged = kind == INSTANCE && stack.previous().tags != stack.deployed.tags;
        let handled = old.state.properties != state.properties || kind == STACK || retagged;
        let attributes = |state: &Resolved| {
            (state.metadata.clone(), state.deletion_policy.clone(), state.update_replace_policy.clone())
        };
        let modified = handled || attributes(&old.state) != attributes(&state);
        if modified {
            self.check_policy(at, "Update:Modify", name, kind)?;
            self.report(at, name, "UPDATE_IN_PROGRESS", None);
        } else if self.switches.is(&POLICY_ON_REFERRERS, "checked") && stack.refers_to_updated(&state) {
            self.check_policy(at, "Update:Modify", name, kind)?;
        }
        if handled {
            self.update_resource(subject(at, name, &state), &old.physical_id, &old.state.properties)?;
            self.keep(at, name, &old.physical_id, state);
        } else {
            self.cfn.stacks[at].resources.insert(name.into(), Resource { state, ..old.clone() });
        }
        self.cfn.stacks[at].note(name, What::Updated(old));
        if modified {
            self.report(at, name, "UPDATE_COMPLETE", None);
        }
        Ok(())
    }

    fn must_replace(&self, stack: &Stack, old: &Resource, new: &Resolved) -> bool {
        let (kind, before, after) = (old.kind.as_str(), &old.state.properties, &new.properties);
        let previous = &stack.previous().template;
        let swap_replaces = |property: &str| {
            self.switches.is(&SWAP_EXECUTION, "replaces")
                && schema::recreation(kind, property) == Recreation::Always
                && swaps_reference(property, (previous, &old.state), (&stack.deployed.template, new))
        };
        property_names(&old.state, new).into_iter().any(|property| match before[property] == after[property] {
            true => swap_replaces(property),
            false => schema::replaces(kind, property, before, after),
        })
    }

    fn replace(&mut self, at: usize, name: &str, old: Resource, state: Resolved) -> Result<(), String> {
        let kind = state.kind();
        self.check_policy(at, "Update:Replace", name, kind)?;
        // RECORDED, cloudformation-coverage-roadmap#339.
        if let Some(custom) = schema::custom_name(kind, &state.properties).filter(|custom| *custom == old.physical_id) {
            return Err(format!(
                "CloudFormation cannot update a stack when a custom-named resource requires replacing. Rename {custom} \
                 and update the stack again."
            ));
        }
        let reason = "Requested update requires the creation of a new physical resource; hence creating one.";
        self.report(at, name, "UPDATE_IN_PROGRESS", Some(reason));
        if schema::deletes_first(kind) {
            self.delete_resource(subject(at, name, &old.state), &old.physical_id)?;
        }
        let id = self.create_resource(subject(at, name, &state))?;
        self.keep(at, name, &id, state);
        self.cfn.stacks[at].note(name, What::Replaced(old));
        self.report(at, name, "UPDATE_COMPLETE", None);
        Ok(())
    }

    /// Enters a resource in the stack, with its attributes read afresh.
    fn keep(&mut self, at: usize, name: &str, id: &str, state: Resolved) {
        let (kind, status) = (state.kind().to_string(), "UPDATE_IN_PROGRESS".into());
        let attributes = self.read_attributes(&kind, id);
        let resource = Resource { kind, physical_id: id.into(), status, updated: self.now, state, attributes };
        self.cfn.stacks[at].resources.insert(name.into(), resource);
    }

    /// The events are RECORDED, realestate-com-au/stackup#96: the resource ends as `UPDATE_COMPLETE`.
    pub(super) fn apply_imports(&mut self, at: usize) -> Result<(), Setback> {
        let stack = &self.cfn.stacks[at];
        let imports = stack.operation.as_ref().map(|operation| operation.launch.imports.clone()).unwrap_or_default();
        let deployed = stack.deployed.clone();
        let mut wanted = deployed.template.order.iter().filter_map(|name| imports.get_key_value(name));
        wanted.try_for_each(|(name, id)| self.import_resource(at, name, id).map_err(Setback::of(name)))
    }

    fn import_resource(&mut self, at: usize, name: &str, id: &str) -> Result<(), String> {
        let state = self.resolve_now(at, name)?;
        let kind = state.kind();
        self.emit(at, (name, kind, id), "IMPORT_IN_PROGRESS", Some("Resource import started."));
        self.check_importable(&self.cfn.stacks[at].deployed, kind, id)?;
        self.keep(at, name, id, state.clone());
        self.cfn.stacks[at].note(name, What::Imported);
        self.report(at, name, "IMPORT_COMPLETE", Some("Resource import completed."));
        if self.switches.is(&IMPORT_UNDER_DENIED_MODIFY, "blocked") {
            self.check_policy(at, "Update:Modify", name, kind)?;
        }
        self.report(at, name, "UPDATE_IN_PROGRESS", Some("Apply stack-level tags to imported resource if applicable."));
        if kind == INSTANCE {
            self.update_imported_instance(subject(at, name, &state), id)?;
        }
        self.keep(at, name, id, state);
        self.report(at, name, "UPDATE_COMPLETE", None);
        Ok(())
    }

    /// What is guarded is an export's value (DOC). The wording is RECORDED.
    pub(super) fn publish_outputs(&mut self, at: usize) -> Result<(), String> {
        let stack = &self.cfn.stacks[at];
        let outputs = Resolver::executing(self, stack).outputs(&stack.deployed.template)?;
        for (name, value) in stack.outputs.values().filter_map(|old| Some((old.export.as_ref()?, &old.value))) {
            match outputs.values().find(|new| new.export.as_ref() == Some(name)) {
                Some(new) if new.value == *value => {}
                Some(_) => self.check_unused(name, "update")?,
                None => self.check_unused(name, "delete")?,
            }
        }
        for name in outputs.values().filter_map(|output| output.export.as_deref()) {
            if let Some((.., other)) =
                self.cfn.exports().find(|(taken, _, other)| *taken == name && other.id != stack.id)
            {
                return Err(format!("Export with name {name} is already exported by stack {}", other.name));
            }
        }
        self.cfn.stacks[at].outputs = outputs;
        Ok(())
    }

    fn check_unused(&self, export: &str, verb: &str) -> Result<(), String> {
        match self.cfn.importers(export).join(", ") {
            users if users.is_empty() => Ok(()),
            users => Err(format!("Cannot {verb} export {export} as it is in use by {users}")),
        }
    }

    pub(super) fn note_imports(&mut self, at: usize) {
        let stack = &self.cfn.stacks[at];
        let (resolver, template) = (Resolver::previewing(self, stack), &stack.deployed.template);
        if !stack.resources.is_empty() {
            // Only the exports that evaluation reads matter here, not its result.
            let definitions = template.active("Resources").chain(template.active("Outputs"));
            definitions.for_each(|(_, definition)| drop(resolver.value(template, definition)));
        }
        self.cfn.stacks[at].imports = resolver.imports.into_inner();
    }

    /// A resource that cannot be deleted is left behind, and the update still completes (DOC).
    pub(super) fn clean_up(&mut self, at: usize) {
        let stack = &mut self.cfn.stacks[at];
        let mut doomed = Vec::new();
        for name in stack.removed() {
            // The policy that was deployed before governs (DOC).
            doomed.extend(stack.resources.remove(&name).map(|old| (name, old.state.deletion_policy.clone(), old)));
        }
        for Change { name, what } in stack.changes().map(std::mem::take).unwrap_or_default().into_iter().rev() {
            if let What::Replaced(old) = what
                && !schema::deletes_first(&old.kind)
            {
                // DeletionPolicy does not cover a replacement (DOC).
                let policy = stack.resources.get(&name).and_then(|new| new.state.update_replace_policy.clone());
                doomed.push((name, policy, old));
            }
        }
        // A security group can go only after the instances that use it.
        doomed.sort_by_key(|(_, _, old)| old.kind == "AWS::EC2::SecurityGroup");
        for (name, policy, old) in doomed {
            if let Err(reason) = self.dispose(at, &name, &old, Disposal::under(policy.as_deref())) {
                self.emit(at, (&name, &old.kind, &old.physical_id), "DELETE_FAILED", Some(&reason));
            }
        }
    }

    /// A retained resource gets one event (RECORDED, LocalStack test_deletion_policy_with_retain), and keeps its tags
    /// (RECORDED, cloudformation-coverage-roadmap#1049).
    fn dispose(&mut self, at: usize, name: &str, resource: &Resource, disposal: Disposal) -> Result<(), String> {
        let about = (name, resource.kind.as_str(), resource.physical_id.as_str());
        match disposal {
            Disposal::Delete => {
                self.emit(at, about, "DELETE_IN_PROGRESS", None);
                self.delete_resource(subject(at, name, &resource.state), &resource.physical_id)?;
                self.emit(at, about, "DELETE_COMPLETE", None);
            }
            Disposal::Retain => self.emit(at, about, "DELETE_SKIPPED", None),
        }
        Ok(())
    }

    pub(super) fn delete_everything(&mut self, at: usize) -> Result<(), Setback> {
        let stack = &self.cfn.stacks[at];
        let mut exports = stack.outputs.values().filter_map(|output| output.export.as_ref());
        exports.try_for_each(|name| self.check_unused(name, "delete")).map_err(Setback::of_stack)?;
        let names: Vec<String> =
            stack.deployed.template.order.iter().rev().chain(stack.resources.keys()).cloned().collect();
        for name in names {
            if let Some(resource) = self.cfn.stacks[at].resources.get(&name).cloned() {
                let disposal = Disposal::under(resource.state.deletion_policy.as_deref());
                self.dispose(at, &name, &resource, disposal).map_err(Setback::of(&name))?;
                self.cfn.stacks[at].resources.remove(&name);
            }
        }
        self.cfn.stacks[at].outputs.clear();
        Ok(())
    }

    /// On failure, gives the resource and the reason, and leaves the rest to a later attempt.
    pub(super) fn undo_changes(&mut self, at: usize) -> Result<(), (String, String)> {
        while let Some(change) = self.cfn.stacks[at].changes().and_then(Vec::pop) {
            if let Err(reason) = self.undo(at, &change) {
                self.cfn.stacks[at].note(&change.name, change.what);
                return Err((change.name, reason));
            }
        }
        Ok(())
    }

    fn undo(&mut self, at: usize, Change { name, what }: &Change) -> Result<(), String> {
        let Some(new) = self.cfn.stacks[at].resources.get(name).cloned() else { return Ok(()) };
        let old = match what {
            // An imported resource survives with Retain (RECORDED-2). Without is UNKNOWN: the worst case.
            What::Created | What::Imported => {
                let is_retained = new.state.deletion_policy.as_deref() == Some("Retain");
                self.dispose(at, name, &new, if is_retained { Disposal::Retain } else { Disposal::Delete })?;
                self.cfn.stacks[at].resources.remove(name);
                return Ok(());
            }
            What::Updated(old) => {
                if old.state.properties != new.state.properties {
                    self.revert_resource(subject(at, name, &old.state), &old.physical_id, &new.state.properties)?;
                }
                old.clone()
            }
            What::Replaced(old) => {
                self.dispose(at, name, &new, Disposal::Delete)?;
                let mut old = old.clone();
                if schema::deletes_first(&old.kind) {
                    old.physical_id = self.create_resource(subject(at, name, &old.state))?;
                }
                old
            }
        };
        let touched = old.updated != new.updated;
        self.cfn.stacks[at].resources.insert(name.clone(), old);
        if touched {
            self.report(at, name, "UPDATE_COMPLETE", None);
        }
        Ok(())
    }
}

//! What a change set says an update would do. It is a guess, and execution does not consult it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::resolve::{Resolved, Resolver, property_names, swaps_reference};
use super::{Deployment, Resource, Stack};
use crate::sandbox::resources::schema::{self, Recreation};
use crate::sandbox::resources::{INSTANCE, STACK};
use crate::sandbox::switches::{MOVED_STACK_OUTPUT, POLICY_ONLY_DEPENDENTS, SWAP_EXECUTION, SWAP_PREVIEW};
use crate::sandbox::template::{UNKNOWN, mangle, references};
use crate::sandbox::world::World;

#[derive(Clone)]
pub struct Row {
    pub action: &'static str,
    pub name: String,
    pub kind: String,
    pub physical_id: Option<String>,
    policy_action: Option<&'static str>,
    details: Vec<Detail>,
}

/// Whether a description was asked for with `IncludePropertyValues`.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    WithValues,
}

#[derive(Clone)]
struct Detail {
    attribute: &'static str,
    property: Option<String>,
    recreation: Recreation,
    is_static: bool,
    source: &'static str,
    cause: Option<String>,
    /// Before and after.
    values: Option<(Value, Value)>,
    /// Whether the plain form leaves it out.
    only_with_values: bool,
}

impl Detail {
    fn direct(attribute: &'static str) -> Self {
        let (recreation, source) = (Recreation::Never, "DirectModification");
        Self {
            attribute,
            property: None,
            recreation,
            is_static: true,
            source,
            cause: None,
            values: None,
            only_with_values: false,
        }
    }

    fn describe(&self, form: Form) -> Value {
        let mut target =
            json!({"Attribute": self.attribute, "Name": self.property, "RequiresRecreation": self.recreation});
        if form == Form::WithValues
            && let Some((before, after)) = &self.values
        {
            let show = |value: &Value| {
                (!value.is_null()).then(|| mangle(&value.as_str().map_or_else(|| value.to_string(), String::from)))
            };
            let below = self.property.as_ref().map(|name| format!("/{name}")).unwrap_or_default();
            target["Path"] = json!(format!("/{}{below}", self.attribute));
            target["BeforeValue"] = json!(show(before));
            target["AfterValue"] = json!(show(after));
            target["AttributeChangeType"] = json!(match (before, after) {
                (Value::Null, _) => "Add",
                (_, Value::Null) => "Remove",
                _ => "Modify",
            });
        }
        let evaluation = if self.is_static { "Static" } else { "Dynamic" };
        json!({"Target": target, "Evaluation": evaluation, "ChangeSource": self.source, "CausingEntity": self.cause})
    }
}

impl Row {
    pub fn new(action: &'static str, name: &str, kind: &str, physical_id: Option<&str>) -> Self {
        let physical_id = physical_id.map(String::from);
        Self { action, name: name.into(), kind: kind.into(), physical_id, policy_action: None, details: Vec::new() }
    }

    /// DOC, `ResourceChange.Replacement`.
    fn replacement(&self) -> &'static str {
        match () {
            () if self.details.iter().any(|detail| detail.recreation == Recreation::Always && detail.is_static) => {
                "True"
            }
            () if self.details.iter().any(|detail| detail.recreation != Recreation::Never) => "Conditional",
            () => "False",
        }
    }

    /// The form with property values leaves out dependents that may well be updated, and calls an addition a
    /// replacement (RECORDED, LocalStack test_direct_attribute_value_change).
    pub fn describe(&self, form: Form) -> Option<Value> {
        let with_values = form == Form::WithValues;
        let modifies = self.action == "Modify";
        if with_values && modifies && self.details.iter().all(|detail| detail.values.is_none()) {
            return None;
        }
        let mut scope: Vec<&str> = self.details.iter().map(|detail| detail.attribute).collect();
        scope.dedup();
        let details = self.details.iter().filter(|detail| with_values || !detail.only_with_values);
        let replacement = match self.action {
            "Modify" => Some(self.replacement()),
            "Add" | "Import" if with_values => Some("True"),
            _ => None,
        };
        Some(json!({"Type": "Resource", "ResourceChange": {
            "PolicyAction": self.policy_action,
            "Action": self.action,
            "LogicalResourceId": self.name,
            "PhysicalResourceId": self.physical_id,
            "ResourceType": self.kind,
            "Replacement": replacement,
            "Scope": scope,
            "Details": details.map(|detail| detail.describe(form)).collect::<Value>(),
        }}))
    }
}

struct Comparison<'a> {
    world: &'a World,
    resolver: Resolver<'a>,
    old: &'a Deployment,
    new: &'a Deployment,
    rows: BTreeMap<String, Row>,
}

impl World {
    /// The rows, or `None` if nothing changes. Outputs alone are a change, with no rows (RECORDED, LocalStack).
    /// `DependsOn`, descriptions, comments and unused parameters are none (RECORDED,
    /// cloudformation-coverage-roadmap#2027).
    pub(super) fn preview(&self, stack: &Stack, new: &Deployment) -> Result<Option<Vec<Row>>, String> {
        let (old, resolver) = (&*stack.deployed, Resolver::previewing(self, stack));
        let mut comparison = Comparison { world: self, resolver, old, new, rows: BTreeMap::new() };
        for name in &new.template.order {
            if let Some(row) = comparison.row(name, stack.resources.get(name))? {
                comparison.rows.insert(name.clone(), row);
            }
        }
        for (name, resource) in stack.resources.iter().filter(|(name, _)| !new.template.order.contains(name)) {
            // The deployed template's policy governs (DOC), and the plain form shows it (RECORDED, LocalStack).
            let policy_action = Some(match resource.state.deletion_policy.as_deref() {
                Some("Retain" | "RetainExceptOnCreate") => "Retain",
                Some("Snapshot") => "Snapshot",
                _ => "Delete",
            });
            let row = Row::new("Remove", name, &resource.kind, Some(&resource.physical_id));
            comparison.rows.insert(name.clone(), Row { policy_action, ..row });
        }
        let changes_anything = !comparison.rows.is_empty()
            || self.outputs_differ(stack, new)?
            || (&old.tags, &old.topics) != (&new.tags, &new.topics);
        Ok(changes_anything.then(|| comparison.rows.into_values().collect()))
    }

    pub(super) fn outputs_differ(&self, stack: &Stack, new: &Deployment) -> Result<bool, String> {
        let (old, resolver) = (&stack.deployed.template, Resolver::previewing(self, stack));
        let written = |template: &crate::sandbox::template::Template| -> BTreeMap<String, Value> {
            template.active("Outputs").map(|(name, definition)| (name.clone(), definition.clone())).collect()
        };
        Ok(written(old) != written(&new.template) || resolver.outputs(old)? != resolver.outputs(&new.template)?)
    }
}

impl Comparison<'_> {
    fn row(&self, name: &str, present: Option<&Resource>) -> Result<Option<Row>, String> {
        let after = self.resolver.resolve(&self.new.template, name)?;
        let kind = after.kind();
        let Some(resource) = present else { return Ok(Some(Row::new("Add", name, kind, None))) };
        if resource.kind != kind {
            return Err(format!(
                "Update of resource type is not permitted. The new template modifies resource type of the \
                 following resources: [{name}]"
            ));
        }
        let (before, mut details) = (&resource.state, Vec::new());
        for property in property_names(before, &after) {
            let target = Detail {
                property: Some(property.into()),
                recreation: schema::recreation(kind, property),
                ..Detail::direct("Properties")
            };
            let written = (&before.definition["Properties"][property], &after.definition["Properties"][property]);
            let values = (&before.declared[property], &after.declared[property]);
            let same_in_the_end = before.properties[property] == after.properties[property];
            if same_in_the_end && self.swaps(property, before, &after) {
                details.extend(self.swap(&target));
            } else {
                details.extend(self.direct_changes(&target, written, values));
            }
            details.extend(self.knock_on_changes(&target, written.1));
            self.await_replacements(&mut details, &target, values.0);
        }
        // DOC, `ChangeSource`.
        if kind == STACK {
            details.push(Detail { is_static: false, source: "Automatic", ..Detail::direct("Properties") });
        }
        details.extend(self.attribute_changes(before, &after));
        let mut row = Row { details, ..Row::new("Modify", name, kind, Some(&resource.physical_id)) };
        row.policy_action = (row.replacement() == "True").then_some(match after.update_replace_policy.as_deref() {
            Some("Retain") => "ReplaceAndRetain",
            Some("Snapshot") => "ReplaceAndSnapshot",
            _ => "ReplaceAndDelete",
        });
        Ok((!row.details.is_empty()).then_some(row))
    }

    /// The changes to all but the properties.
    fn attribute_changes(&self, before: &Resolved, after: &Resolved) -> Vec<Detail> {
        let mut details = Vec::new();
        let (metadata, written) =
            (Detail::direct("Metadata"), (&before.definition["Metadata"], &after.definition["Metadata"]));
        details.extend(self.direct_changes(&metadata, written, (&before.metadata, &after.metadata)));
        if before.metadata == after.metadata
            && self.old.template.resources_in(written.0) != self.new.template.resources_in(written.1)
        {
            details.extend(self.swap(&metadata));
        }
        details.extend(self.knock_on_changes(&metadata, written.1));
        let tags = |side: &Deployment| json!((after.kind() == INSTANCE).then_some(&side.tags));
        // A policy alone is a change (RECORDED-2, ministack PR 1646).
        let attributes = [
            ("DeletionPolicy", json!(before.deletion_policy), json!(after.deletion_policy)),
            ("UpdateReplacePolicy", json!(before.update_replace_policy), json!(after.update_replace_policy)),
            ("Tags", tags(self.old), tags(self.new)),
        ];
        for (attribute, before, after) in attributes.into_iter().filter(|(_, before, after)| before != after) {
            details.push(Detail { values: Some((before, after)), ..Detail::direct(attribute) });
        }
        details
    }

    /// A dynamic reference that gives way to its own value counts as a swap too.
    fn swaps(&self, property: &str, before: &Resolved, after: &Resolved) -> bool {
        before.declared[property] != after.declared[property]
            || swaps_reference(property, (&self.old.template, before), (&self.new.template, after))
    }

    fn swap(&self, target: &Detail) -> Option<Detail> {
        let switches = &self.world.switches;
        let listed = !switches.is(&SWAP_PREVIEW, "none") || switches.is(&SWAP_EXECUTION, "replaces");
        listed.then(|| Detail { is_static: switches.is(&SWAP_PREVIEW, "true"), ..target.clone() })
    }

    fn direct_changes(
        &self,
        target: &Detail,
        written: (&Value, &Value),
        (before, after): (&Value, &Value),
    ) -> Vec<Detail> {
        // An attribute that has moved since it was last used is no change to the template.
        let unedited =
            || written.0 == written.1 && self.resolver.value(&self.old.template, written.0).as_ref() == Ok(after);
        let shows_move = || {
            self.world.switches.is(&MOVED_STACK_OUTPUT, "shown") && written.1.to_string().contains("Fn::GetStackOutput")
        };
        if before == after || (unedited() && !shows_move()) {
            return Vec::new();
        }
        let target = Detail { values: Some((self.masked(before), self.masked(after))), ..target.clone() };
        // A changed parameter gives two details (DOC, "Example change sets"), and so does a new one (RECORDED, LocalStack
        // test_fn_sub_addition_parameter). A moved SSM value does not (RECORDED, test_dynamic_ssm_parameter_lookup).
        let changed = |name: &String| match (self.old.parameters.get(name), self.new.parameters.get(name)) {
            (Some(old), Some(new)) => old.value != new.value,
            (None, Some(_)) => true,
            (_, None) => false,
        };
        let used = references(written.1, &self.new.template.conditions).into_iter().map(|used| used.name);
        let by_parameter = |name| Detail { source: "ParameterReference", cause: Some(name), ..target.clone() };
        let mut details: Vec<Detail> = used.filter(changed).map(by_parameter).collect();
        details.push(Detail { is_static: details.is_empty() && !after.to_string().contains(UNKNOWN), ..target });
        details
    }

    /// An attribute of a resource that is being modified may change (RECORDED, LocalStack
    /// test_unrelated_changes_update_propagation), and so may the id of one that may be replaced (DOC).
    fn knock_on_changes(&self, target: &Detail, expression: &Value) -> Vec<Detail> {
        let knock_on = |used: crate::sandbox::template::Reference| {
            let row = self.rows.get(&used.name)?;
            let is_static = row.action == "Add" || row.replacement() == "True";
            let (source, cause, listed) = match used.attribute {
                None => ("ResourceReference", used.name, row.replacement() == "Conditional"),
                Some(attribute) => {
                    let updated = row.details.iter().any(|detail| detail.attribute == "Properties");
                    let listed = updated || self.world.switches.is(&POLICY_ONLY_DEPENDENTS, "dynamic");
                    ("ResourceAttribute", format!("{}.{attribute}", used.name), listed)
                }
            };
            (is_static || listed).then(|| Detail { is_static, source, cause: Some(cause), ..target.clone() })
        };
        self.new.template.resources_in(expression).into_iter().filter_map(knock_on).collect()
    }

    /// The form with property values keeps a property that refers to a replaced resource, with its new value unknown,
    /// and pairs it with a direct modification (RECORDED, LocalStack test_dynamic_update).
    fn await_replacements(&self, details: &mut Vec<Detail>, target: &Detail, before: &Value) {
        let is_replaced = |cause: &String| {
            let name = cause.split('.').next().unwrap_or(cause);
            self.rows.get(name).is_some_and(|row| row.replacement() == "True")
        };
        let mut of_property: Vec<&mut Detail> =
            details.iter_mut().filter(|it| it.property == target.property).collect();
        let is_edited = of_property.iter().any(|detail| detail.source == target.source);
        of_property.retain(|detail| detail.cause.as_ref().is_some_and(is_replaced));
        if is_edited || of_property.is_empty() {
            return;
        }
        let values = Some((self.masked(before), UNKNOWN.into()));
        of_property.into_iter().for_each(|detail| detail.values = values.clone());
        details.push(Detail { is_static: false, values, only_with_values: true, ..target.clone() });
    }

    fn masked(&self, value: &Value) -> Value {
        let secrets = [self.old, self.new].into_iter().flat_map(|side| side.parameters.values());
        let text = value.to_string();
        let leaks = secrets.filter(|it| it.no_echo && !it.value.is_empty()).any(|secret| text.contains(&secret.value));
        if leaks { "****".into() } else { value.clone() }
    }
}

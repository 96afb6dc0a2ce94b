//! A template's expressions, resolved against a stack and the world around it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Output, Stack};
use crate::sandbox::resources::schema::read_permissions;
use crate::sandbox::switches::GET_ATT;
use crate::sandbox::template::{Evaluator, MADE_UP, Outside, Reference, StackOutput, Template, UNKNOWN, scalar};
use crate::sandbox::world::{Scope, World};

/// What a template says of one resource.
#[derive(Clone, Serialize)]
pub struct Resolved {
    /// As written.
    #[serde(skip)]
    pub definition: Value,
    /// The properties as a preview knows them, with dynamic references unresolved.
    #[serde(skip)]
    pub declared: Value,
    pub properties: Value,
    pub metadata: Value,
    pub deletion_policy: Option<String>,
    pub update_replace_policy: Option<String>,
}

impl Resolved {
    pub fn kind(&self) -> &str {
        self.definition["Type"].as_str().unwrap_or_default()
    }
}

pub struct Resolver<'a> {
    world: &'a World,
    stack: &'a Stack,
    /// A preview reads no live attribute, and knows nothing of a resource that is yet to be made.
    previewing: bool,
    /// Whether dynamic references are resolved too.
    dynamic: bool,
    /// The exports that have been read.
    pub imports: RefCell<BTreeSet<String>>,
}

impl<'a> Resolver<'a> {
    pub fn executing(world: &'a World, stack: &'a Stack) -> Self {
        Self { world, stack, previewing: false, dynamic: false, imports: RefCell::default() }
    }

    pub fn previewing(world: &'a World, stack: &'a Stack) -> Self {
        Self { previewing: true, ..Self::executing(world, stack) }
    }

    pub fn value(&self, template: &Template, expression: &Value) -> Result<Value, String> {
        Evaluator { template, outside: self }.value(expression)
    }

    /// Any update resolves every `{{resolve:ssm}}` anew (RECORDED-2, ministack PR 1647), unseen by its preview (DOC).
    pub fn resolve(&self, template: &Template, name: &str) -> Result<Resolved, String> {
        let definition = template.resource(name);
        let part = |name: &str| self.value(template, &definition[name]);
        let declared = part("Properties")?;
        let dynamic = Self { dynamic: true, imports: RefCell::default(), ..*self };
        let properties =
            if declared.is_object() { dynamic.value(template, &definition["Properties"])? } else { json!({}) };
        Ok(Resolved {
            definition: definition.clone(),
            declared,
            properties,
            metadata: part("Metadata")?,
            deletion_policy: scalar(&part("DeletionPolicy")?),
            update_replace_policy: scalar(&part("UpdateReplacePolicy")?),
        })
    }

    pub fn outputs(&self, template: &Template) -> Result<BTreeMap<String, Output>, String> {
        let resolve = |(name, definition): (&String, &Value)| {
            let text = |expression: &Value| self.value(template, expression).map(|value| scalar(&value));
            let output = Output {
                value: text(&definition["Value"])?
                    .ok_or(format!("Template format error: The Value of {name} must be a string."))?,
                export: text(&definition["Export"]["Name"])?,
                description: text(&definition["Description"])?,
            };
            Ok((name.clone(), output))
        };
        template.active("Outputs").map(resolve).collect()
    }
}

impl Outside for Resolver<'_> {
    fn resource(&self, reference: &Reference) -> Result<Value, String> {
        let unknown = |reason: String| if self.previewing { Ok(UNKNOWN.into()) } else { Err(reason) };
        let Some(resource) = self.stack.resources.get(&reference.name) else {
            return unknown(format!("Unresolved resource dependencies [{}]", reference.name));
        };
        let (kind, id) = (&resource.kind, &resource.physical_id);
        let Some(name) = &reference.attribute else { return Ok(id.as_str().into()) };
        let live = !self.previewing && self.world.switches.is(&GET_ATT, "live");
        // RECORDED, "Unable to retrieve Arn attribute" for a log group and for a key.
        for action in read_permissions(kind).iter().filter(|_| live && !kind.starts_with("AWS::EC2::")) {
            (self.world.authorize_for_stack(self.stack.deployed.role.as_deref(), action, "*")).map_err(|denial| {
                format!("Unable to retrieve {name} attribute for {kind}, with error message {denial}")
            })?;
        }
        let fresh = live.then(|| self.world.read_attributes(kind, id)).flatten();
        match fresh.as_ref().or(resource.attributes.as_ref()) {
            None => Ok(self.world.made_up_attribute(kind, id, &resource.state.properties, name)),
            Some(attributes) => {
                attributes.get(name).cloned().map_or_else(|| unknown(format!("Attribute '{name}' does not exist")), Ok)
            }
        }
    }

    fn export(&self, name: &str) -> Result<String, String> {
        self.imports.borrow_mut().insert(name.into());
        match self.world.cfn.exports().find(|(export, ..)| *export == name) {
            Some((_, value, _)) => Ok(value.into()),
            None if self.world.invent => Ok(format!("{MADE_UP}-{name}")),
            None => Err(format!("No export named {name} found.")),
        }
    }

    /// The output is read anew by each operation, and nothing keeps its stack from changing it (DOC, the function's
    /// page). The wording of the error is the sandbox's own.
    fn stack_output(&self, wanted: &StackOutput) -> Result<String, String> {
        let StackOutput { stack, output, region, role } = wanted;
        let own = &self.world.scope;
        let account = role.as_deref().and_then(|arn| arn.split(':').nth(4)).unwrap_or(&own.account);
        let scope = Scope { account: account.into(), region: region.as_ref().unwrap_or(&own.region).clone() };
        let producer = self.world.cloudformation_in(&scope).and_then(|cfn| Some(&cfn.stacks[cfn.find(stack).ok()?]));
        if let Some(producer) = producer
            && role.is_none()
            && !self.previewing
        {
            let stack_role = self.stack.deployed.role.as_deref();
            self.world.authorize_for_stack(stack_role, "cloudformation:DescribeStacks", &producer.id)?;
        }
        match producer.and_then(|producer| producer.outputs.get(output)) {
            Some(found) => Ok(found.value.clone()),
            None if self.world.invent => Ok(format!("{MADE_UP}-{stack}-{output}")),
            None if self.previewing => Ok(UNKNOWN.into()),
            None => Err(format!("Fn::GetStackOutput found no output {output} of stack {stack} in {}", scope.region)),
        }
    }

    fn dynamic_references(&self, text: &str) -> Result<String, String> {
        if !self.dynamic {
            return Ok(text.into());
        }
        let resolved = self.world.resolve_dynamic_references(text);
        if self.previewing { Ok(resolved.unwrap_or_else(|_| text.into())) } else { resolved }
    }
}

/// Whether a property trades a reference to a resource for a literal, or back, whatever its value.
pub fn swaps_reference(property: &str, before: (&Template, &Resolved), after: (&Template, &Resolved)) -> bool {
    let used =
        |(template, state): (&Template, &Resolved)| template.resources_in(&state.definition["Properties"][property]);
    used(before) != used(after)
}

/// The names of the properties that either side has.
pub fn property_names<'a>(before: &'a Resolved, after: &'a Resolved) -> BTreeSet<&'a str> {
    let sides = [before, after].into_iter().filter_map(|state| state.properties.as_object());
    sides.flat_map(|properties| properties.keys().map(String::as_str)).collect()
}

//! The control API under `/_sandbox/`: what a test may see and arrange that AWS would not let it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::cfn::Failure;
use super::cloudwatch::Alarm;
use super::ec2::Image;
use super::faults::Fault;
use super::guest::Guest;
use super::iam::Iam;
use super::template::entries;
use super::world::{Scope, World};

/// The path names the command, and the JSON body gives its fields.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Command {
    State {},
    Calls {},
    ClearCalls {},
    Reset {
        #[serde(default)]
        demo: bool,
    },
    /// Ends every passing state now.
    Settle {},
    /// Lets reads catch up now.
    EndLag {},
    /// Sets service times, in seconds.
    Timing(BTreeMap<String, f64>),
    /// Sets the switches that are named, and lists all.
    Switches(BTreeMap<String, String>),
    Fault(Fault),
    Faults {},
    /// Lets the held calls go on.
    Release {},
    /// Removes every fault, and drops the held calls.
    ClearFaults {},
    FailOperation(Failure),
    FailValidation(super::cfn::InvalidProperty),
    FailSnapshot {},
    Iam(Iam),
    Invent {},
    Parameter {
        name: String,
        value: Option<String>,
    },
    Image {
        id: String,
        image: Image,
    },
    Volume(VolumeRigging),
    /// Changes an instance behind CloudFormation's back, without the stop that EC2 would ask for.
    Drift(Drift),
    Guest {
        id: String,
        #[serde(default)]
        guest: Guest,
    },
    StackStatus {
        stack: String,
        status: String,
    },
    Alarm {
        arn: String,
        #[serde(default)]
        firing: bool,
        #[serde(default)]
        missing: bool,
    },
    /// Names the zones that offer no instance type.
    Offerings {
        lacking: Vec<String>,
    },
    /// Names the resource types that the region lacks.
    ResourceTypes {
        lacking: BTreeSet<String>,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VolumeRigging {
    id: String,
    /// How many of the day's four modifications are already spent.
    used: Option<u8>,
    hold_modifying: Option<bool>,
    hold_optimizing: Option<bool>,
    fail_next: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Drift {
    id: String,
    instance_type: Option<String>,
    user_data: Option<String>,
    monitoring: Option<bool>,
    profile: Option<String>,
    /// By dotted property name, such as `MetadataOptions.HttpTokens`.
    #[serde(default)]
    options: BTreeMap<String, String>,
    launch_time: Option<DateTime<Utc>>,
}

impl World {
    /// `region` and `account` in any body choose where the command acts.
    pub fn control(&mut self, name: &str, body: &[u8]) -> Result<Value, String> {
        let body = if body.is_empty() { b"{}" } else { body };
        let mut fields: Map<String, Value> = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let mut scope = Scope::default();
        for (name, field) in [("region", &mut scope.region), ("account", &mut scope.account)] {
            if let Some(Value::String(value)) = fields.remove(name) {
                *field = value;
            }
        }
        let command = serde_json::from_value(json!({name: fields})).map_err(|error| error.to_string())?;
        self.enter(&scope);
        self.obey(command)
    }

    fn obey(&mut self, command: Command) -> Result<Value, String> {
        match command {
            Command::State {} => return Ok(self.dump()),
            Command::Calls {} => return Ok(json!(self.calls)),
            Command::ClearCalls {} => self.calls.clear(),
            Command::Reset { demo } => {
                *self = Self::new(self.timing);
                if demo {
                    self.deploy_demo()?;
                }
            }
            Command::Settle {} => self.settle_everything(),
            Command::EndLag {} => self.lag = None,
            Command::Timing(times) => times.iter().try_for_each(|(name, seconds)| self.set_time(name, *seconds))?,
            Command::Switches(positions) => {
                positions.iter().try_for_each(|(name, position)| self.switches.set(name, position))?;
                return Ok(self.switches.describe());
            }
            Command::Fault(fault) => self.faults.faults.push(fault),
            Command::Faults {} => return Ok(json!(self.faults)),
            Command::Release {} => self.faults.held.values_mut().for_each(|held| held.released = true),
            Command::ClearFaults {} => {
                self.faults.faults.clear();
                self.faults.held.clear();
                self.cfn.failure = None;
            }
            Command::FailOperation(failure) => self.cfn.failure = Some(failure),
            Command::FailValidation(invalid) => self.cfn.invalid_property = Some(invalid),
            Command::FailSnapshot {} => self.ec2.fail_next_snapshot = true,
            Command::Iam(policies) => self.iam = policies,
            Command::Invent {} => self.invent = true,
            Command::Parameter { name, value } => {
                let value = value.unwrap_or_else(|| self.new_id("ami"));
                return Ok(json!({"version": self.put_parameter(&name, &value, None), "value": value}));
            }
            Command::Image { id, image } => drop(self.ec2.images.insert(id, image)),
            Command::Volume(rigging) => self.rig_volume(rigging)?,
            Command::Drift(drift) => self.drift(drift)?,
            Command::Guest { id, guest } => {
                self.ec2.instance(&id)?;
                self.ssm.guests.insert(id, guest);
            }
            Command::StackStatus { stack, status } => self.force_status(self.cfn.find(&stack)?, &status),
            Command::Alarm { arn, missing: true, .. } => drop(self.cfn.alarms.insert(arn, Alarm::Missing)),
            Command::Alarm { arn, firing: true, .. } => drop(self.cfn.alarms.insert(arn, Alarm::Firing)),
            Command::Alarm { arn, .. } => drop(self.cfn.alarms.remove(&arn)),
            Command::Offerings { lacking } => self.ec2.zones_without_offerings = lacking,
            Command::ResourceTypes { lacking } => self.cfn.lacking_types = lacking,
        }
        Ok(json!({}))
    }

    fn settle_everything(&mut self) {
        self.lag = None;
        self.settle_change_sets();
        self.settle_stacks();
        Vec::from_iter(self.ec2.volumes.keys().cloned()).iter().for_each(|id| self.settle_volume(id));
    }

    fn rig_volume(&mut self, wanted: VolumeRigging) -> Result<(), String> {
        let VolumeRigging { id, used, hold_modifying, hold_optimizing, fail_next } = wanted;
        let rigging = &mut self.ec2.volume(&id)?.rigging;
        if let Some(used) = used {
            rigging.earlier = vec![self.now - TimeDelta::hours(3); used.into()];
        }
        rigging.hold_modifying = hold_modifying.unwrap_or(rigging.hold_modifying);
        rigging.hold_optimizing = hold_optimizing.unwrap_or(rigging.hold_optimizing);
        rigging.fail_next = fail_next.unwrap_or(rigging.fail_next);
        Ok(())
    }

    fn drift(&mut self, drift: Drift) -> Result<(), String> {
        let Drift { id, instance_type, user_data, monitoring, profile, options, launch_time } = drift;
        let instance = self.ec2.living(&id)?;
        instance.launch_time = launch_time.unwrap_or(instance.launch_time);
        let attributes = &mut instance.attributes;
        attributes.instance_type = instance_type.unwrap_or_else(|| attributes.instance_type.clone());
        attributes.user_data = user_data.or(attributes.user_data.take());
        attributes.monitoring = monitoring.unwrap_or(attributes.monitoring);
        attributes.profile = profile.or(attributes.profile.take());
        attributes.options.extend(options);
        Ok(())
    }

    fn set_time(&mut self, name: &str, seconds: f64) -> Result<(), String> {
        let time = match name {
            "spread" => {
                self.timing.spread = seconds.clamp(0.0, 0.75);
                return Ok(());
            }
            "seed" => {
                self.timing.seed = seconds as u64;
                return Ok(());
            }
            "import" => &mut self.timing.import,
            "latency" => &mut self.timing.latency,
            "preview" => &mut self.timing.preview,
            "operation" => &mut self.timing.operation,
            "modifying" => &mut self.timing.modifying,
            "optimizing" => &mut self.timing.optimizing,
            "snapshot" => &mut self.timing.snapshot,
            "lag" => &mut self.timing.lag,
            "command" => &mut self.timing.command,
            other => return Err(format!("no service time is called {other}")),
        };
        *time = Duration::try_from_secs_f64(seconds).map_err(|error| format!("{name}: {error}"))?;
        Ok(())
    }

    fn dump(&self) -> Value {
        let stacks = self.cfn.stacks.iter().filter(|stack| !stack.is_deleted());
        let change_sets = self.cfn.change_sets.iter().filter(|set| set.is_listed());
        let objects = self
            .buckets
            .iter()
            .flat_map(|(name, bucket)| bucket.objects.keys().map(move |key| format!("{name}/{key}")));
        let mut dump = json!({
            "stacks": stacks.map(|stack| (stack.name.clone(), stack.dump())).collect::<Value>(),
            "change_sets": change_sets.map(|set| set.dump(&self.cfn)).collect::<Value>(),
            "objects": objects.collect::<Value>(),
            "parameters": self.ssm.parameters,
            "guests": self.ssm.guests,
            "commands": self.ssm.commands,
        });
        entries(&json!(self.ec2)).for_each(|(name, value)| dump[name] = value.clone());
        dump
    }
}

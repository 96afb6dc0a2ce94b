//! What `check` reports.

use crate::command::Command;
use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

/// The kind of a finding. Scripts and `--ignore` use these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Rule {
    /// The size, type or performance in a block device mapping changes
    VolumeChanged,
    /// A disk is added to the block device mappings
    DiskAdded,
    /// A disk is removed from the block device mappings
    DiskRemoved,
    /// Something else in the block device mappings changes
    MappingChanged,
    /// The security groups under NetworkInterfaces change
    GroupSetChanged,
    /// The instance follows a launch template to a new version
    LaunchTemplateVersion,
    /// The SSM parameter behind the AMI has moved
    MovedAmi,
    /// A create-only property refers to a resource that is replaced
    DependencyReplaced,
    /// Another create-only property changes
    CreateOnlyProperty,
    /// A property changes whose update stops and starts the instance
    Restart,
    /// An instance is no longer in the template
    InstanceRemoved,
    /// An instance has a new logical id
    InstanceRenamed,
    /// The condition of an instance no longer holds
    ConditionChanged,
    /// A logical id is given another type
    TypeChanged,
    /// A named SSM document would have to be replaced
    NamedDocument,
    /// A setting is made only in the launch template, where it may have no effect
    LaunchTemplateSetting,
    /// A volume differs from its template
    VolumeDrift,
    /// A parameter names an SSM parameter that does not exist
    MissingSsmParameter,
    /// The stack is in the middle of a cfn-inplace run
    RunOpen,
    /// A resource that holds data is replaced
    DataReplaced,
    /// A resource that holds data is no longer in the template, or its condition no longer holds
    DataRemoved,
    /// A resource that holds data has a new logical id
    DataRenamed,
    /// An AWS::EC2::Volume cannot be updated like this
    VolumeUpdateFails,
    /// A volume is detached from its instance
    VolumeDetached,
    /// The instances of an Auto Scaling group are replaced or terminated
    GroupInstancesReplaced,
    /// Something keeps the replacement of an instance from succeeding
    ReplacementBlocked,
    /// The new instance type is of another architecture than the AMI
    ArchitectureChanged,
    /// A pinned AMI follows SSM again
    AmiUnpinned,
    /// An instance of the stack is terminated, or is stopped and has no public address to read
    InstanceNotRunning,
    /// A create-only property of an instance differs from its template
    InstanceDrift,
    /// Two instances were made for one logical id, and the stack has only one of them
    SecondInstance,
}

/// What a deployment does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Consequence {
    Replaces,
    Terminates,
    Fails,
    Restarts,
    Deletes,
    Detaches,
    /// The instances of an Auto Scaling group go.
    Renews,
    /// The resource lives on, outside the stack.
    Abandons,
    /// Reality differs from the template, and stays so.
    Differs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Rule,
    pub severity: Severity,
    pub verdict: Consequence,
    /// False if it happens only with values that could not be known. It is then a warning.
    pub certain: bool,
    pub stack: Option<String>,
    #[serde(flatten)]
    pub origin: Origin,
    /// The logical id.
    pub resource: String,
    /// As in `BlockDeviceMappings[0].Ebs.VolumeSize`. Absent for a whole resource.
    pub property: Option<String>,
    /// Absent where `line` is a line of the deployed template.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    pub details: Vec<String>,
    /// Each of them makes the change with the instance alive.
    pub commands: Vec<Command>,
    /// How not to meet this again.
    pub remedy: String,
}

/// Which of several comparisons something comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Origin {
    /// The logical ids of the nested stacks that lead to it, from the top.
    pub nested_in: Vec<String>,
    /// With `--since`: the parameters file, and its environment in a samconfig file.
    pub environment: Option<String>,
}

impl Rule {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    pub fn summary(self) -> String {
        self.to_possible_value().and_then(|value| Some(value.get_help()?.to_string())).unwrap_or_default()
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::VolumeChanged => {
                "Change this volume with cfn-inplace. A data disk can be an AWS::EC2::Volume, which changes in place."
            }
            Self::DiskAdded => "Declare the disk as an AWS::EC2::Volume with an AWS::EC2::VolumeAttachment.",
            Self::DiskRemoved => "Keep the mapping. A disk that comes and goes should be an AWS::EC2::Volume.",
            Self::MappingChanged => "Keep the mappings as they were. Only DeleteOnTermination changes in place.",
            Self::GroupSetChanged => "Change the group's rules instead, or use a separate AWS::EC2::NetworkInterface.",
            Self::LaunchTemplateVersion => "Pin LaunchTemplate.Version to the number that the instance has.",
            Self::MovedAmi | Self::AmiUnpinned => "Pin ImageId to the AMI that the instance has.",
            Self::DependencyReplaced => {
                "Keep the resource that the instance depends on as it was, and add a second one beside it."
            }
            Self::CreateOnlyProperty => "Keep the value, or move the data to a new instance on purpose.",
            Self::Restart => {
                "Deploy this change when the instance may go down. Its public IP address changes unless it is an \
                 Elastic IP."
            }
            Self::InstanceRemoved | Self::ConditionChanged => {
                "To keep the instance, deploy `DeletionPolicy: Retain` first, in an update of its own."
            }
            Self::InstanceRenamed | Self::DataRenamed => {
                "Keep the logical id. Or rename it with stack refactoring, `aws cloudformation create-stack-refactor`, \
                 before you deploy any other edit. That refuses a stack which has a policy, as a locked one does."
            }
            Self::TypeChanged => "Give the new resource a logical id of its own.",
            Self::NamedDocument => "Add `UpdateMethod: NewVersion`, and have its consumers use the latest version.",
            Self::LaunchTemplateSetting => "Add the same setting to the properties of the instance.",
            Self::VolumeDrift | Self::InstanceDrift => {
                "Do not edit the template to match: deploying that replaces the instance."
            }
            Self::MissingSsmParameter => "Create the SSM parameter, or name one that exists.",
            Self::RunOpen => "Do not deploy until the run has been finished or undone.",
            Self::DataReplaced => "Keep the value. Or add a second resource, move the data, and then remove this one.",
            Self::DataRemoved => {
                "To keep the data, deploy `DeletionPolicy: Retain` first, in an update of its own. If you mean to \
                 remove the resource, add `--ignore data_removed`."
            }
            Self::VolumeUpdateFails => "Keep the value. To get another value, add a second volume and copy the data.",
            Self::VolumeDetached => {
                "Keep the volume attached. Or unmount it first, and add `--ignore volume_detached`."
            }
            Self::GroupInstancesReplaced => "Deploy this change when the group's instances hold nothing that you need.",
            Self::ReplacementBlocked => "Undo the edit that replaces the instance.",
            Self::ArchitectureChanged => {
                "Choose an instance type of the same architecture. Another architecture needs a new instance."
            }
            Self::InstanceNotRunning => "Start the instance before you deploy.",
            Self::SecondInstance => {
                "Find out which instance has your data, and terminate neither until then. To put the other one back \
                 into the stack, see \"In trouble\" in the manual."
            }
        }
    }
}

impl Consequence {
    pub fn severity(self) -> Severity {
        match self {
            Self::Replaces | Self::Terminates | Self::Fails | Self::Deletes | Self::Detaches => Severity::Error,
            Self::Restarts | Self::Renews | Self::Abandons | Self::Differs => Severity::Warning,
        }
    }
}

impl Finding {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// `BlockDeviceMappings` of `BlockDeviceMappings[0].Ebs`.
    pub fn top_property(&self) -> Option<&str> {
        self.property.as_deref()?.split(['.', '[']).next()
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        self.details([detail.into()])
    }

    pub fn details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    pub fn commands(mut self, commands: impl IntoIterator<Item = Command>) -> Self {
        self.commands.extend(commands);
        self
    }

    /// Adds a command that edits the stack's template in its own way, which may not be the user's.
    pub fn or_own_edit(self, command: Option<Command>) -> Self {
        let Some(command) = command else { return self };
        let name = command.name().to_owned();
        self.detail(format!(
            "`{name}` prints the edit that it has made. Put that in place of yours, and check again before you deploy."
        ))
        .commands([command])
    }

    pub fn remedy(self, remedy: &str) -> Self {
        Self { remedy: remedy.to_owned(), ..self }
    }

    pub fn uncertain(self, why: &str) -> Self {
        Self { certain: false, severity: Severity::Warning, ..self }.detail(why)
    }

    pub fn headline_with_stack(&self) -> String {
        let path = self.origin.nested_in.join("/");
        if path.is_empty() { self.headline() } else { format!("{}, in the nested stack {path}", self.headline()) }
    }

    /// The outcome, in a few words.
    pub fn headline(&self) -> String {
        let (resource, would) = (&self.resource, if self.certain { "would" } else { "may" });
        match self.verdict {
            _ if self.code == Rule::RunOpen => format!("a run is open on {resource}"),
            Consequence::Replaces => format!("{resource} {would} be replaced"),
            Consequence::Terminates => format!("{resource} {would} be terminated"),
            Consequence::Fails => format!("the deployment {would} fail on {resource}"),
            Consequence::Restarts => format!("{resource} {would} be stopped and started"),
            Consequence::Deletes => format!("{resource} {would} be deleted"),
            Consequence::Detaches => format!("{resource} {would} detach a volume"),
            Consequence::Renews => format!("the instances of {resource} {would} be terminated"),
            Consequence::Abandons => format!("{resource} {would} leave the stack, and live on"),
            _ if self.code == Rule::SecondInstance => format!("there are two instances for {resource}"),
            Consequence::Differs if self.certain => format!("{resource} differs from its template"),
            Consequence::Differs => format!("{resource} may differ from its template"),
        }
    }
}

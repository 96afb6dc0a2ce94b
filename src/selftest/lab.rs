//! The scratch stack, and the operations that experiments are made of. None of them passes through the gate.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::aws::scratch::TAG;
use crate::aws::{Aws, AwsResult, Body, ChangeSet, Effect, ErrorKind, Instance, Operation, Submission};
use crate::ids::VolumeId;
use crate::inspect::{Survey, unless_refused_or_down};
use crate::plan::edited;
use crate::problem::{Code, Problem};
use crate::run::{Context, new_run_id, preview};
use crate::secret::Secret;
use crate::template::{Edit, Path, Template, path};

pub const SERVER: &str = "Server";
pub const AMI: &str = "Ami";
/// The resources that refer to the instance in a create-only property.
pub const DEPENDENTS: [&str; 2] = ["Attachment", "Association"];
/// The second mapping, which is grown behind CloudFormation's back.
pub const SPARE_DEVICE: &str = "/dev/sdg";
/// With `--under-policy`: the role that has the printed policy, and an instance profile.
pub const ROLE: &str = "Role";
pub const PROFILE: &str = "Profile";

const INSTANCE_TYPES: [&str; 2] = ["t3.micro", "t3.small"];
const PUBLIC_IMAGES: &str = "/aws/service/ami-amazon-linux-latest";

pub struct Lab<'a> {
    pub aws: &'a Aws,
    pub context: Context<'a>,
    /// Told of each experiment as it starts.
    pub tell: &'a dyn Fn(&str),
    pub name: String,
    /// The SSM parameter that holds the AMI.
    pub parameter: String,
    pub first_image: String,
    /// The AMI that an experiment moves the parameter to.
    pub moved_image: String,
    /// The whole stack, of which `create` leaves the dependents out.
    pub template: Template,
    pub stack_id: OnceCell<String>,
    /// Whether the request to create the parameter, the stack or the second stack may have taken effect.
    pub may_have_parameter: Cell<bool>,
    pub may_have_stack: Cell<bool>,
    pub may_have_reader: Cell<bool>,
    /// The launch disks. One that an experiment detaches outlives the instance.
    pub launch_volumes: RefCell<Vec<VolumeId>>,
    names_used: Cell<u32>,
}

/// A template that was submitted, and what came of it.
pub struct Attempt {
    pub preview: ChangeSet,
    /// `None` if AWS refused the template, for the reason in `preview`.
    pub operation: Option<Operation>,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        self.operation.as_ref().is_some_and(Operation::succeeded)
    }

    pub fn ending(&self) -> String {
        let Some(operation) = &self.operation else { return format!("refused: {}", self.preview.reason) };
        let cause = operation.first_failure().map(|cause| format!(" ({cause})"));
        format!("{}{}", operation.status(), cause.unwrap_or_default())
    }
}

/// Gives the IAM policy of a resize, for a stack's name and a region.
pub type PolicyFor = fn(&str, &str) -> Result<Value>;

impl<'a> Lab<'a> {
    /// This only reads from AWS. `create` makes the stack.
    pub async fn new(
        context: Context<'a>,
        tell: &'a dyn Fn(&str),
        zone: Option<&str>,
        policy_for: Option<PolicyFor>,
    ) -> Result<Self> {
        let aws = context.aws;
        let name = format!("{TAG}-{}", new_run_id(chrono::Utc::now()));
        let parameter = format!("/{name}/ami");
        let (first_image, moved_image) =
            tokio::try_join!(public_image(aws, "al2023-ami"), public_image(aws, "al2023-ami-minimal"))?;
        let mut edits = vec![
            Edit::Set { path: path!["Parameters", AMI, "Default"], value: parameter.as_str().into() },
            Edit::Set { path: server_property("Tags"), value: json!([{ "Key": TAG, "Value": name }]) },
        ];
        if let Some(zone) = choose_zone(aws, zone).await? {
            edits.push(Edit::Set {
                path: path!["Resources", "Subnet", "Properties", "AvailabilityZone"],
                value: zone.into(),
            });
        }
        if let Some(policy_for) = policy_for {
            edits.extend(iam_resources(&policy_for(&name, &aws.region)?));
        }
        Ok(Self {
            aws,
            context,
            tell,
            name,
            parameter,
            first_image,
            moved_image,
            template: edited(&Template::parse(include_str!("stack.yaml"))?, &edits)?,
            stack_id: OnceCell::new(),
            may_have_parameter: Cell::new(false),
            may_have_stack: Cell::new(false),
            may_have_reader: Cell::new(false),
            launch_volumes: RefCell::default(),
            names_used: Cell::new(0),
        })
    }

    pub async fn create(&self) -> Result<()> {
        (self.tell)(&format!("Creating {}", self.name));
        let put = self.aws.put_scratch_parameter(&self.parameter, &self.first_image).await;
        self.may_have_parameter.set(!put.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied));
        put?;
        self.stop_if_asked()?;
        let bare = edited(&self.template, &DEPENDENTS.map(|id| Edit::Remove { path: path!["Resources", id] }))?;
        self.may_have_stack.set(true);
        let id = self.aws.create_scratch_stack(&self.name, bare.text()).await?;
        self.stack_id.get_or_init(|| id);
        let operation = self.follow(self.stack(), None).await?;
        if operation.succeeded() {
            return Ok(());
        }
        Err(Problem::new(Code::RolledBack, "the scratch stack could not be created")
            .details(operation.first_failure())
            .hint("Fix the error above. If the zone is out of capacity, name another with `--availability-zone`.")
            .into())
    }

    /// The name of the second stack, which reads an output of the first.
    pub fn reader(&self) -> String {
        format!("{}-reader", self.name)
    }

    /// Gives the second stack's id, or its name if AWS refused the template.
    pub async fn create_reader(&self, template: &Template) -> Result<(String, Attempt)> {
        self.stop_if_asked()?;
        self.may_have_reader.set(true);
        match self.aws.create_scratch_stack(&self.reader(), template.text()).await {
            Ok(id) => {
                let operation = self.follow(&id, None).await?;
                Ok((id, Attempt { preview: ChangeSet::default(), operation: Some(operation) }))
            }
            Err(error) if error.kind == ErrorKind::Rejected => {
                Ok((self.reader(), Attempt { preview: ChangeSet::failed(error.message), operation: None }))
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn stack(&self) -> &str {
        self.stack_id.get().unwrap_or(&self.name)
    }

    pub fn stop_if_asked(&self) -> Result<(), Problem> {
        if self.context.interrupt.is_requested() { Err(Problem::interrupted()) } else { Ok(()) }
    }

    /// The stack as it is now, and its instance. An earlier experiment may have left neither fit for another.
    pub async fn look(&self) -> Result<(Survey, Instance)> {
        self.stop_if_asked()?;
        let survey = Survey::read(self.aws, self.stack()).await?;
        let status = &survey.stack.status;
        match survey.instances.get(SERVER) {
            Some(instance) if instance.is_alive() && status.ends_with("_COMPLETE") => {
                Ok((survey.clone(), instance.clone()))
            }
            _ => Err(Problem::new(Code::StackBroken, "the scratch stack is not fit for the remaining experiments")
                .detail(format!("It is in {status}, and must be at rest with its instance in it."))
                .into()),
        }
    }

    pub async fn deployed(&self) -> Result<Template> {
        Ok(Template::parse(&self.aws.template(self.stack()).await?)?)
    }

    pub fn new_name(&self) -> String {
        self.names_used.update(|used| used + 1);
        format!("selftest-{}", self.names_used.get())
    }

    /// `ami` is a new value for the parameter.
    pub fn submission(&self, template: &Template, ami: Option<&str>) -> Submission {
        Submission {
            stack_id: self.stack().to_owned(),
            body: Body::Inline(template.text().to_owned()),
            parameters: BTreeMap::from([(AMI.to_owned(), ami.map(Secret::new))]),
            capabilities: vec!["CAPABILITY_IAM".to_owned()],
            ..Submission::default()
        }
    }

    /// Adds a resource of no consequence, since CloudFormation stores nothing when it sees no change.
    pub fn nudge(&self) -> Edit {
        let id = self.new_name().replace("selftest-", "Nudge");
        Edit::Set { path: path!["Resources", id], value: json!({ "Type": "AWS::CloudFormation::WaitConditionHandle" }) }
    }

    /// Updates the deployed template with `edits`.
    pub async fn update(&self, edits: impl IntoIterator<Item = Edit>, ami: Option<&str>) -> Result<Attempt> {
        let edits: Vec<_> = edits.into_iter().chain([self.nudge()]).collect();
        self.attempt(&self.submission(&edited(&self.deployed().await?, &edits)?, ami)).await
    }

    /// Previews and executes `submission`, whatever the preview says. A refusal is an outcome like any other.
    pub async fn attempt(&self, submission: &Submission) -> Result<Attempt> {
        self.stop_if_asked()?;
        let name = self.new_name();
        let created = preview::create(self.aws, &name, submission).await;
        let preview = self.preview(&submission.stack_id, created).await?;
        if !preview.is_ready() {
            return Ok(Attempt { preview, operation: None });
        }
        let id = preview.id.clone();
        self.send(&submission.stack_id, preview, async || {
            self.aws.execute_change_set(submission, &id, &name, Effect::Reversible).await
        })
        .await
    }

    /// Sends `submission` without a preview, under a temporary stack policy.
    pub async fn attempt_under(&self, policy: &str, submission: &Submission) -> Result<Attempt> {
        self.stop_if_asked()?;
        let token = self.new_name();
        self.send(&submission.stack_id, ChangeSet::default(), async || {
            self.aws.update_under_policy(submission, policy, &token, Effect::Reversible).await
        })
        .await
    }

    /// `start` must carry a token, so that a repeat does nothing.
    async fn send(&self, stack: &str, preview: ChangeSet, start: impl AsyncFn() -> AwsResult<()>) -> Result<Attempt> {
        let earlier = self.aws.latest_operation(stack).await?.map(|operation| operation.id);
        match self.aws.repeat_unanswered(start).await {
            Ok(()) => Ok(Attempt { preview, operation: Some(self.follow(stack, earlier).await?) }),
            Err(error) if error.kind == ErrorKind::Rejected => {
                Ok(Attempt { preview: ChangeSet { reason: error.message, ..preview }, operation: None })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Waits for the change set that was `created`. One that AWS rejected counts as failed.
    pub async fn preview(&self, stack: &str, created: AwsResult<String>) -> Result<ChangeSet> {
        match created {
            Err(error) if error.kind == ErrorKind::Rejected => Ok(ChangeSet::failed(error.message)),
            created => {
                let ready = preview::ready(self.aws, stack, &created?, preview::Age::just_created()).await?;
                Ok(ready.unwrap_or_else(|| ChangeSet::failed("The change set was deleted.".to_owned())))
            }
        }
    }

    /// Waits for the operation after `earlier`. Nobody else uses this stack, and an import's events may lack a token.
    async fn follow(&self, stack: &str, earlier: Option<String>) -> Result<Operation> {
        let mut wait = self.aws.clock.wait("the scratch stack");
        loop {
            if let Some(latest) = self.aws.latest_operation(stack).await?
                && Some(&latest.id) != earlier.as_ref()
                && !latest.is_running()
            {
                return Ok(latest);
            }
            self.stop_if_asked()?;
            wait.pause().await?;
        }
    }
}

pub fn server_property(name: &str) -> Path {
    path!["Resources", SERVER, "Properties", name]
}

/// The one of the test's two instance types that `instance` does not have.
pub fn other_instance_type(instance: &Instance) -> &'static str {
    let [first, second] = INSTANCE_TYPES;
    if instance.property("InstanceType") == first { second } else { first }
}

async fn public_image(aws: &Aws, flavour: &str) -> Result<String> {
    let name = format!("{PUBLIC_IMAGES}/{flavour}-kernel-default-x86_64");
    let missing = || {
        Problem::new(Code::Unsupported, format!("{} has no public parameter {name}", aws.region))
            .hint("Run the test in another `--region`.")
    };
    Ok(aws.ssm_parameter(&name).await?.ok_or_else(missing)?.value)
}

/// `None` leaves the choice to EC2, which may choose a zone that lacks the type.
async fn choose_zone(aws: &Aws, named: Option<&str>) -> Result<Option<String>> {
    let offering = aws.zones_offering(&INSTANCE_TYPES.map(str::to_owned)).await;
    let Some(zones) = unless_refused_or_down(offering)? else { return Ok(named.map(str::to_owned)) };
    if let Some(zone) = zones.iter().find(|zone| named.is_none_or(|named| named == *zone)) {
        return Ok(Some(zone.clone()));
    }
    let message = format!("{} does not offer {}", named.unwrap_or(&aws.region), INSTANCE_TYPES.join(" and "));
    let hint = if zones.is_empty() {
        "Run the test in another `--region`.".to_owned()
    } else {
        format!("These zones do: {}.", zones.join(", "))
    };
    Err(Problem::new(Code::Unsupported, message).hint(hint).into())
}

/// Only this account can assume the role, so an instance that has the profile gets no keys from it.
fn iam_resources(policy: &Value) -> [Edit; 2] {
    let account = json!({ "AWS": { "Ref": "AWS::AccountId" } });
    let trust = json!({ "Effect": "Allow", "Principal": account, "Action": "sts:AssumeRole" });
    let role = json!({
        "AssumeRolePolicyDocument": { "Version": "2012-10-17", "Statement": [trust] },
        "Policies": [{ "PolicyName": "printed", "PolicyDocument": policy }],
    });
    let resources =
        [(ROLE, "AWS::IAM::Role", role), (PROFILE, "AWS::IAM::InstanceProfile", json!({ "Roles": [{ "Ref": ROLE }] }))];
    resources.map(|(id, kind, properties)| Edit::Set {
        path: path!["Resources", id],
        value: json!({ "Type": kind, "Properties": properties }),
    })
}

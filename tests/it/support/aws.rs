//! AWS calls made by hand, as a colleague with the AWS CLI would make them.

use serde_json::{Value, json};

use super::{Sandbox, text};

type Arguments = Vec<(String, String)>;

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

impl Answer {
    /// The content of each XML element of this name.
    pub fn all(&self, element: &str) -> Vec<String> {
        let (open, close) = (format!("<{element}>"), format!("</{element}>"));
        let contents = self.body.split(&open).skip(1).filter_map(|rest| rest.split_once(&close));
        let unescape =
            |raw: &str| raw.replace("&lt;", "<").replace("&gt;", ">").replace("&#13;", "\r").replace("&amp;", "&");
        contents.map(|(content, _)| unescape(content)).collect()
    }

    #[track_caller]
    pub fn get(&self, element: &str) -> String {
        self.all(element).into_iter().next().unwrap_or_else(|| panic!("no {element} in {}", self.body))
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.status < 300, "{}", self.body);
        self
    }

    /// The XML error, as `Code: message`.
    #[track_caller]
    pub fn error(&self) -> String {
        format!("{}: {}", self.get("Code"), self.get("Message"))
    }
}

fn owned(pairs: &[(&str, &str)]) -> Arguments {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

impl Sandbox {
    /// An error means that the connection was dropped.
    pub fn send(
        &self,
        service: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, ureq::Error> {
        let credential = format!("{}/20260101/{}/{service}/aws4_request", self.access_key, self.region);
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.endpoint))
            .header("authorization", format!("AWS4-HMAC-SHA256 Credential={credential}, Signature=0"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut reply = self.agent.run(request.body(body)?)?;
        Ok(Answer { status: reply.status().as_u16(), body: reply.body_mut().read_to_string()? })
    }

    /// A call in the query protocol, to `cloudformation`, `ec2` or `sts`.
    pub fn query(&self, service: &str, action: &str, arguments: &[(String, String)]) -> Answer {
        let mut form = form_urlencoded::Serializer::new(String::new());
        let form = form.append_pair("Action", action).extend_pairs(arguments).finish();
        self.send(service, "POST", "/", &[], &form).unwrap()
    }

    pub fn cfn(&self, action: &str, arguments: &[(&str, &str)]) -> Answer {
        self.query("cloudformation", action, &owned(arguments))
    }

    pub fn ec2(&self, action: &str, arguments: &[(&str, &str)]) -> Answer {
        self.query("ec2", action, &owned(arguments))
    }

    /// The reply, or an error whose code is in `__type`.
    pub fn ssm(&self, action: &str, arguments: Value) -> Value {
        let target = format!("AmazonSSM.{action}");
        let answer = self.send("ssm", "POST", "/", &[("x-amz-target", &target)], &arguments.to_string()).unwrap();
        serde_json::from_str(&answer.body).unwrap()
    }

    /// `path` is `bucket` or `bucket/key`.
    pub fn s3(&self, method: &str, path: &str, body: &str) -> Answer {
        self.send("s3", method, &format!("/{path}"), &[], body).unwrap()
    }

    /// CreateStack, UpdateStack or CreateChangeSet, with every capability. A large template goes by way of the bucket
    /// `deployments`.
    pub fn submit(
        &self,
        action: &str,
        stack: &str,
        template: &str,
        parameters: &[(&str, &str)],
        more: &[(&str, &str)],
    ) -> Answer {
        let mut arguments = owned(more);
        arguments.extend(owned(&[
            ("StackName", stack),
            ("Capabilities.member.1", "CAPABILITY_NAMED_IAM"),
            ("Capabilities.member.2", "CAPABILITY_AUTO_EXPAND"),
        ]));
        arguments.push(match template.len() {
            ..=51_200 => ("TemplateBody".into(), template.into()),
            _ => ("TemplateURL".into(), self.upload(stack, template)),
        });
        for (n, (name, value)) in (1..).zip(parameters) {
            arguments.push((format!("Parameters.member.{n}.ParameterKey"), name.to_string()));
            arguments.push((format!("Parameters.member.{n}.ParameterValue"), value.to_string()));
        }
        self.query("cloudformation", action, &arguments)
    }

    /// Puts a template in the bucket `deployments`, and gives its URL.
    pub fn upload(&self, key: &str, template: &str) -> String {
        self.s3("PUT", "deployments", "");
        self.s3("PUT", &format!("deployments/{key}"), template).ok();
        format!("{}/deployments/{key}", self.endpoint)
    }

    /// Creates or updates a stack and waits for it. The error is the refusal, or the first failure's reason.
    pub fn try_deploy(
        &self,
        stack: &str,
        template: &str,
        parameters: &[(&str, &str)],
        more: &[(&str, &str)],
    ) -> Result<(), String> {
        let events_before = self.stack(stack)["events"].as_array().map(Vec::len);
        let action = if events_before.is_some() { "UpdateStack" } else { "CreateStack" };
        let answer = self.submit(action, stack, template, parameters, more);
        if answer.status != 200 {
            return Err(answer.error());
        }
        self.settle();
        let stack = self.stack(stack);
        let is_setback =
            |event: &&Value| ["FAILED", "ROLLBACK"].iter().any(|word| text(&event["status"]).contains(word));
        let events = &stack["events"].as_array().unwrap()[events_before.unwrap_or(0)..];
        events.iter().find(is_setback).map_or(Ok(()), |event| Err(text(&event["reason"])))
    }

    /// Creates or updates a stack, and then empties the call log.
    #[track_caller]
    pub fn deploy(&self, stack: &str, template: &str, parameters: &[(&str, &str)]) {
        self.try_deploy(stack, template, parameters, &[]).unwrap();
        self.control("clear-calls", json!({}));
    }
}

/// What a colleague does to an instance in the console.
impl Sandbox {
    pub fn stop_and_start(&self, instance: &str) {
        self.ec2("StopInstances", &[("InstanceId.1", instance)]).ok();
        self.ec2("StartInstances", &[("InstanceId.1", instance)]).ok();
    }

    /// Gives the new volume's id.
    pub fn attach_new_volume(&self, instance: &str, device: &str) -> String {
        let zone = text(&self.instance(instance)["zone"]);
        let id = self.ec2("CreateVolume", &[("AvailabilityZone", &zone), ("Size", "5")]).ok().get("volumeId");
        self.ec2("DescribeVolumes", &[("VolumeId.1", &id)]).ok();
        self.ec2("AttachVolume", &[("VolumeId", &id), ("InstanceId", instance), ("Device", device)]).ok();
        id
    }

    pub fn groups(&self, instance: &str) -> Vec<String> {
        let state = self.state();
        let (_, interface) =
            super::members(&state["interfaces"]).find(|(_, it)| it["attachment"]["instance"] == instance).unwrap();
        serde_json::from_value(interface["groups"].clone()).unwrap()
    }

    pub fn set_groups(&self, instance: &str, groups: &[String]) {
        let mut arguments = owned(&[("InstanceId", instance)]);
        arguments.extend((1..).zip(groups).map(|(n, id)| (format!("GroupId.{n}"), id.clone())));
        self.query("ec2", "ModifyInstanceAttribute", &arguments).ok();
    }

    /// A group in a stack of its own.
    pub fn spare_group(&self) -> String {
        let template = "Resources: {Group: {Type: 'AWS::EC2::SecurityGroup', Properties: {GroupDescription: spare}}}";
        self.try_deploy("spare-group", template, &[], &[]).unwrap();
        self.physical_id("spare-group", "Group")
    }
}

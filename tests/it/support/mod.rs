//! A sandbox for each test, the product pointed at it, and the checks that judge the product.

mod aws;
pub mod product;
mod promises;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

pub use aws::Answer;
use product::Process;
pub use product::offline;
pub use promises::Baseline;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const DEMO_STACK: &str = "orders-db";
pub const REGION: &str = "us-east-1";
pub const MARKER: &str = "CfnInplaceMarker";

/// A running `cfn-inplace sandbox`, and a directory that is the product's home. Both go when it is dropped.
pub struct Sandbox {
    pub endpoint: String,
    /// The region and access key that calls are signed with. A key that ends in twelve digits names the account.
    pub region: String,
    pub access_key: String,
    home: TempDir,
    agent: ureq::Agent,
    _server: Process,
}

impl Sandbox {
    pub fn empty() -> Self {
        let home = TempDir::new().unwrap();
        let mut command = offline(home.path());
        let mut server =
            Process(command.args(["sandbox", "--empty", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
        let greeting: Value = serde_json::from_str(&lines.next().expect("the sandbox did not start").unwrap()).unwrap();
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).max_redirects(0).build();
        let sandbox = Self {
            endpoint: text(&greeting["endpoint"]),
            region: REGION.into(),
            access_key: "sandbox".into(),
            home,
            agent: agent.into(),
            _server: server,
        };
        // A minute, on the product's faster clock.
        sandbox.control("timing", json!({"lag": 0.6}));
        sandbox
    }

    /// With [`DEMO_STACK`], whose instance is `Database`.
    pub fn demo() -> Self {
        let sandbox = Self::empty();
        sandbox.control("reset", json!({"demo": true}));
        sandbox
    }

    /// The product's working directory.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// A call to the control API; docs/sandbox.md lists them.
    #[track_caller]
    pub fn control(&self, command: &str, mut fields: Value) -> Value {
        fields["region"] = self.region.as_str().into();
        let mut reply =
            self.agent.post(format!("{}/_sandbox/{command}", self.endpoint)).send(fields.to_string()).unwrap();
        let body = reply.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap();
        assert_eq!(reply.status(), 200, "control call {command}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// The whole truth: `stacks` by name; `instances`, `volumes` and the like by id; `change_sets`; `objects`.
    pub fn state(&self) -> Value {
        self.control("state", json!({}))
    }

    pub fn stack(&self, name: &str) -> Value {
        self.state()["stacks"][name].take()
    }

    #[track_caller]
    pub fn physical_id(&self, stack: &str, resource: &str) -> String {
        text(&self.stack(stack)["resources"][resource]["physical_id"])
    }

    pub fn instance(&self, id: &str) -> Value {
        self.state()["instances"][id].take()
    }

    /// The volume at an instance's device, with its `id` added.
    #[track_caller]
    pub fn volume(&self, instance: &str, device: &str) -> Value {
        let state = self.state();
        let is_there =
            |volume: &Value| volume["attachment"]["instance"] == instance && volume["attachment"]["device"] == device;
        let (id, volume) = members(&state["volumes"]).find(|(_, volume)| is_there(volume)).expect("no volume is there");
        let mut volume = volume.clone();
        volume["id"] = id.as_str().into();
        volume
    }

    /// Every AWS call since the start or the last `clear-calls`, the test's own included.
    pub fn calls(&self) -> Vec<Value> {
        serde_json::from_value(self.control("calls", json!({}))).unwrap()
    }

    /// The actions of the calls that write, in order.
    pub fn writes(&self) -> Vec<String> {
        self.calls().iter().filter(|call| call["write"] == true).map(|call| text(&call["action"])).collect()
    }

    pub fn switch(&self, name: &str, position: &str) {
        self.control("switches", json!({name: position}));
    }

    /// Every position of every switch, other than its default.
    pub fn other_switch_positions(&self) -> Vec<(String, String)> {
        let switches = self.control("switches", json!({}));
        let positions = |switch: &Value| {
            Vec::from_iter(
                switch["positions"].as_array().unwrap()[1..].iter().map(|it| (text(&switch["name"]), text(it))),
            )
        };
        switches.as_array().unwrap().iter().flat_map(positions).collect()
    }

    /// Ends every operation and modification that is under way.
    pub fn settle(&self) {
        self.control("settle", json!({}));
    }

    /// Whether a `hold_before` or `hold_after` fault is holding a call.
    pub fn is_holding(&self) -> bool {
        members(&self.control("faults", json!({}))["held"]).next().is_some()
    }
}

fn binary() -> PathBuf {
    std::env::var_os("CFN_INPLACE_BIN").map_or_else(|| env!("CARGO_BIN_EXE_cfn-inplace").into(), PathBuf::from)
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("expected a string, found {value}")).into()
}

pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The folder of other people's templates. `.ci/run` skips the tests that need it, by name, if there is none.
pub fn corpus() -> std::path::PathBuf {
    std::env::var_os("CFN_INPLACE_CORPUS").expect("set CFN_INPLACE_CORPUS to a folder of templates").into()
}

//! Credentials are chosen as the AWS CLI chooses them.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::resize::scene::{assert_mentions, each, words};
use crate::resize::terminal::Terminal;
use crate::support::product::{Outcome, Process, Run};
use crate::support::{Sandbox, text};

const CONFIG: &str = "\
[default]
aws_access_key_id = DEFAULT111111111111
aws_secret_access_key = x
[profile prod]
aws_access_key_id = PROD222222222222
aws_secret_access_key = x
[profile role]
role_arn = arn:aws:iam::333333333333:role/admin
source_profile = prod
[profile process]
credential_process = /bin/sh process.sh
[profile mfa]
role_arn = arn:aws:iam::555555555555:role/admin
source_profile = prod
mfa_serial = arn:aws:iam::222222222222:mfa/ops
duration_seconds = 7200
[profile broken]
role_arn = arn:aws:iam::333333333333:role/admin
source_profile = gone
[profile keyless]
region = us-east-1
";
const PROCESS: &str = r#"echo called >> process.log
echo '{"Version": 1, "AccessKeyId": "PROCESS444444444444", "SecretAccessKey": "x"}'"#;
const KEYS: &str = "AWS_ACCESS_KEY_ID=ENVIRONMENT999999999999 AWS_SECRET_ACCESS_KEY=x";

/// Variables, flags, and the account that they reach.
const CASES: [(&str, &str, Option<&str>); 13] = [
    ("", "", Some("111111111111")),
    (KEYS, "", Some("999999999999")),
    (KEYS, "--profile prod", Some("222222222222")),
    (KEYS, "--profile default", Some("111111111111")),
    (KEYS, "--profile role", Some("333333333333")),
    (KEYS, "--profile process", Some("444444444444")),
    (KEYS, "--profile missing", None),
    (KEYS, "--profile keyless", None),
    ("AWS_PROFILE=prod", "", Some("222222222222")),
    ("AWS_DEFAULT_PROFILE=prod", "", Some("222222222222")),
    ("AWS_DEFAULT_PROFILE=missing", "", None),
    ("AWS_DEFAULT_PROFILE=role", "--profile prod", Some("222222222222")),
    ("AWS_PROFILE=prod AWS_ACCESS_KEY_ID=ENVIRONMENT999999999999 AWS_SECRET_ACCESS_KEY=x", "", Some("999999999999")),
];

fn with_profiles() -> Sandbox {
    let sandbox = Sandbox::empty();
    std::fs::write(sandbox.home().join("config"), CONFIG).unwrap();
    std::fs::write(sandbox.home().join("process.sh"), PROCESS).unwrap();
    sandbox
}

fn configured(mut command: Command, variables: &str) -> Command {
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env("AWS_CONFIG_FILE", "config");
    command.envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    command
}

/// A command that only reads, and names the account.
fn product(sandbox: &Sandbox, variables: &str, flags: &str) -> Outcome {
    let command = sandbox.command(&words(&format!("selftest --dry-run --json {flags}")));
    Run::start(&mut configured(command, variables)).finish()
}

fn cli(sandbox: &Sandbox, variables: &str, flags: &str) -> Outcome {
    let mut command = configured(sandbox.client("aws"), variables);
    Run::start(command.args(words(&format!("sts get-caller-identity --output json {flags}")))).finish()
}

fn cases() -> impl Iterator<Item = (String, (&'static str, &'static str, Option<&'static str>))> {
    CASES.into_iter().map(|case| (format!("{} {}", case.0, case.1), case))
}

#[test]
fn the_flag_wins_over_keys_and_keys_over_a_variable() {
    each(cases(), |_, (variables, flags, account)| {
        let sandbox = with_profiles();
        let reply = product(&sandbox, variables, flags).json();
        assert_eq!(reply["account"], json!(account), "{reply:#}");
        if account.is_none() {
            assert_eq!((&reply["error"]["code"], sandbox.calls().len()), (&json!("no_credentials"), 0));
        }
    });
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_aws_cli_chooses_the_same() {
    each(cases(), |_, (variables, flags, account)| {
        let outcome = cli(&with_profiles(), variables, flags);
        assert_eq!((outcome.code == 0).then(|| text(&outcome.json()["Account"])).as_deref(), account, "{outcome:?}");
    });
}

#[test]
fn two_variables_that_name_different_profiles_are_refused() {
    let outcome = product(&with_profiles(), "AWS_PROFILE=prod AWS_DEFAULT_PROFILE=role", "").assert_exit(3);
    assert_mentions(&outcome.stderr, &["prod", "role", "--profile"]);
}

#[test]
fn a_credential_process_runs_once() {
    for (variables, flags) in [("", "--profile process"), ("AWS_PROFILE=process", "")] {
        let sandbox = with_profiles();
        product(&sandbox, variables, flags).assert_exit(0);
        assert_eq!(std::fs::read_to_string(sandbox.home().join("process.log")).unwrap(), "called\n");
    }
}

#[test]
fn an_mfa_code_is_asked_for_on_a_terminal_and_a_way_out_is_named_elsewhere() {
    let sandbox = with_profiles();
    let refused = product(&sandbox, "", "--profile mfa").assert_exit(3);
    assert_mentions(&refused.json()["error"]["hints"], &["aws configure export-credentials --profile mfa"]);

    let mut terminal = Terminal::running(configured(sandbox.command(&words("selftest --dry-run --profile mfa")), KEYS));
    terminal.answer("MFA code for", "12345");
    terminal.answer("six digits", "123456");
    assert_mentions(&terminal.exits(0), &["555555555555"]);
    let assumed = Vec::from_iter(sandbox.calls().into_iter().filter(|call| call["action"] == "AssumeRole"));
    let [call] = &assumed[..] else { panic!("{assumed:?}") };
    assert_eq!(call["access_key"], "PROD222222222222");
    assert_eq!([&call["params"]["TokenCode"], &call["params"]["DurationSeconds"]], ["123456", "7200"]);
}

const CERTIFICATES: &str = "\
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
openssl req -x509 $key -subj /CN=authority -addext keyUsage=keyCertSign -keyout ca.key -out ca.pem
openssl req -x509 $key -subj /CN=proxy -CA ca.pem -CAkey ca.key -keyout proxy.key -out proxy.pem \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

#[test]
#[ignore = "needs the AWS CLI and OpenSSL"]
fn a_ca_bundle_is_trusted_as_the_aws_cli_trusts_it() {
    let sandbox = with_profiles();
    Run::start(sandbox.client("sh").args(["-ec", CERTIFICATES])).finish().assert_exit(0);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tls_proxy.py");
    let mut command = sandbox.client("python3");
    command.args([script, "proxy.pem", "proxy.key", sandbox.endpoint.rsplit(':').next().unwrap()]);
    let mut proxy = Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let port = BufReader::new(proxy.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let bundled =
        "[profile bundled]\nca_bundle = ca.pem\nrole_arn = arn:aws:iam::333333333333:role/a\nsource_profile = prod\n";
    std::fs::write(sandbox.home().join("config"), format!("{CONFIG}{bundled}")).unwrap();

    let cases = [
        ("", "", false),
        ("AWS_CA_BUNDLE=ca.pem", "", true),
        ("", "--profile bundled", true),
        ("AWS_CA_BUNDLE=config", "", false),
    ];
    for (variable, flags, is_trusted) in cases {
        let variables = format!("AWS_ENDPOINT_URL=https://127.0.0.1:{port} AWS_MAX_ATTEMPTS=1 {variable}");
        let outcomes = [product(&sandbox, &variables, flags), cli(&sandbox, &variables, flags)];
        assert!(outcomes.iter().all(|outcome| (outcome.code == 0) == is_trusted), "{variable} {flags}: {outcomes:?}");
    }
}

#[test]
fn a_broken_profile_does_not_fall_through_to_the_machines_credentials() {
    let (sandbox, container) = (with_profiles(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let machine = format!("AWS_CONTAINER_CREDENTIALS_FULL_URI=http://{}/", container.local_addr().unwrap());
    for (variables, flags) in [(machine.clone(), "--profile broken"), (format!("{machine} AWS_PROFILE=broken"), "")] {
        assert_eq!(product(&sandbox, &variables, flags).assert_exit(3).json()["error"]["code"], "no_credentials");
    }
    container.set_nonblocking(true).unwrap();
    assert!(container.accept().is_err(), "the machine was asked");
}

//! Templates that must go by way of S3.

use super::fixtures::{ATTACHMENT, SERVER};
use super::scene::{Scene, assert_mentions, before, each, words};
use super::stopping::RESIZE;
use crate::support::{Sandbox, text};

fn of_length(bytes: usize) -> String {
    let rest = format!("{SERVER}{ATTACHMENT}");
    format!("#{}\n{rest}", "-".repeat(bytes - before(&rest).len() - 2))
}

#[test]
fn a_bucket_is_used_and_cleaned_in_every_partition() {
    each([("us-east-1", ()), ("eu-west-1", ()), ("cn-north-1", ()), ("us-gov-west-1", ())], |region, ()| {
        let mut sandbox = Sandbox::empty();
        sandbox.region = region.into();
        let scene = Scene::with(sandbox, &of_length(60_000), &[], &[]);
        scene.grows("--s3-bucket deployments --s3-prefix team/tmp");
        let writes = scene.writes();
        assert!(writes.iter().position(|it| it == "PutObject") < writes.iter().position(|it| it == "ExecuteChangeSet"));
        let sent = scene.calls().into_iter().find(|call| call["action"] == "CreateChangeSet").unwrap();
        assert_mentions(&sent["params"], &["team/tmp/"]);
    });
}

#[test]
fn a_template_that_only_a_stage_pushes_over_the_limit_needs_a_bucket_too() {
    let scene = Scene::new(&of_length(51_200));
    scene.refuses("resize --size 16", "needs_bucket", &["--s3-bucket"]);
    scene.s3("PUT", "mine", "").ok();
    scene.grows("--s3-bucket mine");
}

#[test]
fn only_the_accounts_own_bucket_is_offered_or_accepted() {
    let mut scene = Scene::new(&of_length(60_000));
    let (foreign, own) = ("cf-templates-abc-us-east-1", "cdk-hnb659fds-assets-123456789012-us-east-1");
    let key = std::mem::replace(&mut scene.sandbox.access_key, "other999999999999".into());
    scene.s3("PUT", foreign, "").ok();
    scene.sandbox.access_key = key;
    scene.s3("PUT", own, "").ok();
    scene.refuses("resize --size 16", "needs_bucket", &[own]);
    each([(foreign, ()), ("absent", ())], |bucket, ()| {
        let reply = scene.changes_nothing(3, "refused", &format!("resize --size 16 --s3-bucket {bucket}"));
        assert_mentions(&text(&reply["error"]["message"]), &[bucket]);
    });
}

#[test]
fn a_resumed_or_aborted_run_still_cleans_the_bucket() {
    each([("resume", ()), ("abort --yes", ())], |line, ()| {
        let scene = Scene::new(&of_length(60_000));
        let baseline = scene.baseline();
        scene.kill_after("release", &format!("{RESIZE} --s3-bucket deployments"));
        scene.run(&words(line)).assert_exit(0);
        baseline.assert_promises(&["Server"]);
    });
}

//! Templates that a build tool writes. An edit to one is never what gets deployed.

use std::path::Path;

use crate::problem::{Code, Problem};

/// Refuses to edit a file in a cloud assembly of the CDK, or in the output of `sam build`.
pub fn check_is_not_generated(template: &Path) -> Result<(), Problem> {
    let real = template.canonicalize().unwrap_or_else(|_| template.to_owned());
    let beside = |name: &str| real.with_file_name(name).is_file();
    let refusal = |place: &str| Problem::new(Code::BadFile, format!("{} is part of {place}", template.display()));
    // `cdk.out` is also the name of the file that holds an assembly's version.
    if beside("manifest.json") && beside("cdk.out") {
        return Err(refusal("a cloud assembly, so an edit to it would never be deployed")
            .detail("`cdk deploy` sends what the app synthesizes, even when `cdk diff` shows an edited file.")
            .hint(
                "Leave the file alone, and make the change in the CDK app. Without `--write`, a run prints the code.",
            ));
    }
    if real.ancestors().any(|directory| directory.ends_with(".aws-sam")) {
        return Err(refusal("the output of `sam build`, so the next build would undo an edit to it")
            .hint("Give `--template` the file that you build from."));
    }
    Ok(())
}

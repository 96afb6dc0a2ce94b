//! Dynamic references that may have a new value, which nothing shows.

use crate::inspect::{Deployed, stated_user_data};
use crate::problem::{Code, Problem};
use crate::schema::INSTANCE;
use crate::template::symbol::Text;
use crate::template::{Path, dynamic_references, path};

/// A secret is fetched again when its resource is updated, and nothing shows whether it has been rotated.
pub fn check_secrets(deployed: &Deployed, is_touched: impl Fn(&String) -> bool) -> Result<(), Problem> {
    let root = deployed.root();
    let all = dynamic_references(root);
    let instances = deployed.survey.resources.iter().filter(|(_, found)| found.kind == INSTANCE).map(|(id, _)| id);
    for id in instances.filter(|id| is_touched(id)) {
        let place = path!["Resources", id, "Properties", "UserData"];
        let written = all.iter().filter(|found| found.path.starts_with(&place) && deployed.is_active(&found.path));
        // The evaluated text also has the references that come through a parameter or a mapping.
        let in_text = dynamic_references(&stated_user_data(root, &deployed.scope, id).into());
        let mut secrets = written.chain(&in_text).filter(|found| found.service == "secretsmanager");
        if let Some(found) = secrets.find(|found| found.version.is_none()) {
            let text = Text::parse(&found.text).around_symbols().join("…");
            return Err(unpinned_reference(deployed, &place, &format!("{text}, which may have been rotated")));
        }
    }
    Ok(())
}

pub fn unpinned_reference(deployed: &Deployed, path: &Path, what: &str) -> Problem {
    let stack = &deployed.survey.stack.name;
    let owner = path.key(1).unwrap_or_default();
    let stack = if stack.is_empty() { "the stack".to_owned() } else { format!("stack \"{stack}\"") };
    let effect = match deployed.survey.instances.get(owner) {
        Some(instance) if path.key(3) == Some("UserData") => format!("restart {owner} ({})", instance.id),
        None if path.key(3) == Some("UserData") => format!("restart {owner}"),
        _ => format!("change {owner}"),
    };
    Problem::new(Code::DynamicReference, format!("any update of {stack} could {effect}"))
        .detail(format!("{path} uses {what}."))
        .hint("Pin that reference to the deployed version and deploy, then run this command again.")
}

/// The version of `name` that the last deployment saw, if it is still the latest.
pub fn unmoved_version(deployed: &Deployed, name: &str) -> Option<i64> {
    let now = deployed.ssm.get(name)?.as_ref()?;
    if now.modified? <= deployed.deployed_at()? { Some(now.version) } else { None }
}

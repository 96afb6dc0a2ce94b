//! The edits for the user's sources, as text.

use std::path::PathBuf;

use console::Style;

use super::app::App;
use super::page::Page;
use crate::plan::{Impact, OtherStack, Sharing};
use crate::problem::shell_word;
use crate::session::Edits;

impl Edits {
    pub fn write(&self, page: Page) -> Page {
        let page = page.diff(&self.template_diff).each(self.parameter_advice(), Page::indented);
        page.diff(self.parameters_diff.as_deref().unwrap_or_default()).each(&self.owner, Page::indented)
    }

    pub fn write_cdk_code(&self, mut page: Page) -> Page {
        for code in &self.cdk {
            for (language, snippet) in [("TypeScript", &code.typescript), ("Python", &code.python)] {
                page = page.heading(&format!("The code for {}, in {language}", code.construct));
                let parts = [
                    ("In the place of these arguments of the instance:", &snippet.props),
                    ("After the construct:", &snippet.statements),
                ];
                for (place, lines) in parts.into_iter().filter(|(_, lines)| !lines.is_empty()) {
                    page = lines.lines().fold(page.indented(place), |page, line| page.command(&format!("  {line}")));
                }
            }
            page = page.blank().indented("Remove any earlier override of the same properties.");
            if code.typescript.props.contains("machineImage") {
                page = page.indented("If the old machine image had a `userData` option, give the new one the same.");
            }
        }
        page
    }

    pub fn write_other_stacks(&self, page: Page, app: &App) -> Page {
        let Sharing { stacks, region_was_searched } = &self.other_stacks;
        if self.other_stacks.found_none() {
            return page.indented("No other stack of this region uses the template. Before you deploy it to another region or account, run `cfn-inplace check` there.");
        }
        let mut page = page.heading("Other stacks that use this template");
        for stack in stacks {
            if stack.impact == Impact::Unchanged {
                page = page.indented(&format!("In \"{}\", the edit changes nothing.", stack.name));
            }
            page = stack.write_effects(page);
            if stack.impact == Impact::Replaced {
                let apply = format!("cfn-inplace apply --stack {} --template FILE", shell_word(&stack.name));
                page = page
                    .indented(&format!(
                        "Do not deploy the edited template to \"{}\". Give that stack a copy without the edit, or make \
                         the same change there and keep its instance:",
                        stack.name
                    ))
                    .command(&format!("  {}", app.complete(&apply)));
            }
        }
        let here = if *region_was_searched { "" } else { "This region was not searched in full. " };
        page.indented(&format!(
            "{here}Stacks in other accounts and regions cannot be seen. Before you deploy this template to one, run \
             `cfn-inplace check` there."
        ))
    }
}

impl OtherStack {
    pub fn write_effects(&self, page: Page) -> Page {
        self.effects.iter().fold(page, |page, effect| match self.impact >= Impact::Diverged {
            true => page.labelled("  Warning: ", &Style::new().red().bold(), effect),
            false => page.indented(effect),
        })
    }
}

/// The last thing in a report whose edits are not in the user's files.
pub fn write_catch_up_command(page: Page, command: Option<&String>) -> Page {
    match command {
        Some(command) => page.heading("To make the edits in your files, now or later, on any machine").command(command),
        None => page,
    }
}

pub fn describe_written(files: &[PathBuf]) -> String {
    let names = Vec::from_iter(files.iter().map(|path| path.display().to_string())).join(" and ");
    format!("Written to {names}. Commit that before anyone deploys.")
}

/// What the lock does to a deployment of the old source, and how to lift it. `stack` can be a placeholder.
pub fn write_lock(page: Page, locked: &str, stack: &str, app: &App) -> Page {
    let unlock = app.complete(&format!("cfn-inplace unlock --stack {}", shell_word(stack)));
    page.heading(&format!("Locked against replacement: {locked}"))
        .indented(
            "A deployment of the old values should now roll back. That is unproven on AWS, so your source still \
             needs the new ones. Before you replace or remove a locked instance:",
        )
        .command(&unlock)
}

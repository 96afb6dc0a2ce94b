//! The edits for the user's sources, as text.

use std::path::PathBuf;

use console::Style;

use super::app::App;
use super::page::Page;
use crate::command::Command;
use crate::plan::{Impact, OtherStack, Sharing};
use crate::run::Sources;
use crate::session::{Edits, from_here};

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
                    page = page.indented(place);
                    for line in lines.lines() {
                        page = page.command(format!("  {line}"));
                    }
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
        let Sharing { stacks, region_was_searched, account_search } = &self.other_stacks;
        if self.other_stacks.found_none() {
            if account_search.is_some() {
                return page.indented(&format!("No other stack uses the template. {}", self.other_stacks.unsearched()));
            }
            return page.indented(
                "No other stack of this region uses the template. Before you deploy it to another region or \
                 account, run `cfn-inplace check` there.",
            );
        }
        let mut page = page.heading("Other stacks that use this template");
        for stack in stacks {
            if stack.impact == Impact::Unchanged {
                page = page.indented(&format!("In {}, the edit changes nothing.", stack.label()));
            }
            page = stack.write_effects(page);
            if stack.impact == Impact::Replaced {
                page = write_replacement_advice(page, stack, app);
            }
        }
        let here = if *region_was_searched { "" } else { "This region was not searched in full. " };
        page.indented(&format!("{here}{}", self.other_stacks.unsearched()))
    }
}

fn write_replacement_advice(page: Page, stack: &OtherStack, app: &App) -> Page {
    let apply = Command::ours("apply")
        .option("--stack", &stack.name)
        .option("--template", "FILE")
        .optional("--region", stack.region.as_ref());
    let advice = format!(
        "Do not deploy the edited template to {}. Give that stack a copy without the edit, or make the same change \
         there and keep its instance:",
        stack.label()
    );
    page.indented(&advice).command(format!("  {}", app.complete(apply)))
}

impl OtherStack {
    pub fn write_effects(&self, page: Page) -> Page {
        if self.impact >= Impact::Diverged {
            page.each(&self.effects, |page, effect| page.labelled("  Warning: ", &Style::new().red().bold(), effect))
        } else {
            page.each(&self.effects, Page::indented)
        }
    }
}

/// The last thing in a report whose edits are not in the user's files.
pub fn write_catch_up_command<'a>(page: Page, commands: impl IntoIterator<Item = &'a Command>) -> Page {
    let mut commands = commands.into_iter().peekable();
    if commands.peek().is_none() {
        return page;
    }
    commands.fold(page.heading("To make the edits in your files, now or later, on any machine"), Page::command)
}

pub fn write_unwritten_values(page: Page, edits: &Edits, sources: &Sources) -> Page {
    if !sources.write || sources.parameters.is_some() {
        return page;
    }
    let sentences = edits.values_to_pass().map(|(name, value)| {
        format!(
            "Not written: {name}={value}. No `--parameters-file` was given, so set it \
             wherever this stack's values are kept."
        )
    });
    page.each(sentences, Page::warning)
}

pub fn names_of_files(files: &[PathBuf]) -> String {
    Vec::from_iter(files.iter().map(|path| from_here(path).display().to_string())).join(" and ")
}

pub fn describe_written(files: &[PathBuf]) -> String {
    format!("Written to {}. Commit that before anyone deploys.", names_of_files(files))
}

/// What the lock does to a deployment of the old source, and how to lift the lock. `stack` can be a placeholder.
pub fn write_lock(page: Page, locked: &str, stack: &str, app: &App) -> Page {
    let unlock = app.complete(Command::ours("unlock").option("--stack", stack));
    page.heading(&format!("Locked against replacement: {locked}"))
        .indented(
            "A deployment of the old values should now roll back. That is unproven on AWS, so your source still \
             needs the new ones. Before you replace or remove a locked instance:",
        )
        .command(&unlock)
}

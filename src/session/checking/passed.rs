//! The parameter values that a deployment passes.

use std::collections::BTreeSet;

use crate::command::Arguments;
use crate::files::TextFile;
use crate::inspect::{Input, Values};
use crate::problem::Problem;
use crate::secret::concealed;
use crate::session::user_files::{Parameters, file_flags};
use crate::template::is_secret;

#[derive(Clone, Default)]
pub struct Passed {
    pub file: Option<Parameters>,
    /// The values of `--parameter`.
    pub flagged: Values,
    /// The arguments of `--keep`.
    pub kept: BTreeSet<String>,
}

impl Passed {
    /// A flag overrides the file, which may serve other templates too.
    pub fn given_to(&self, mut input: Input) -> Result<Input, Problem> {
        input.check_declares(&self.flagged)?;
        if let Some(file) = &self.file {
            input.given = concealed(file.parsed.values());
            input.unknown = file.unknown(input.template.value());
        }
        input.give(self.flagged.clone());
        input.kept.clone_from(&self.kept);
        input.unknown.retain(|name| !self.flagged.contains_key(name));
        Ok(input)
    }

    pub fn undeclared(&self, input: &Input) -> Result<Vec<String>, Problem> {
        self.file.as_ref().map_or(Ok(Vec::new()), |file| file.undeclared(input.template.value()))
    }

    pub fn stack_name(&self) -> Option<String> {
        self.file.as_ref()?.parsed.stack_name().map(str::to_owned)
    }

    /// The flags that give the same template and values to `apply`, which takes no pipe that has been read and no
    /// undeclared key. A NoEcho value is left out, and keeps the value that the stack has.
    pub fn flags(&self, template: &TextFile, input: &Input) -> Option<Arguments> {
        let parameters = self.file.as_ref();
        let is_usable = template.is_on_disk()
            && parameters.is_none_or(|parameters| parameters.file.is_on_disk())
            && self.undeclared(input).is_ok_and(|keys| keys.is_empty());
        if !is_usable {
            return None;
        }
        let mut flags = file_flags(Some(template), parameters);
        for (name, value) in &self.flagged {
            if !is_secret(&input.template.value()["Parameters"][name]) {
                flags = flags.option("--parameter", format!("{name}={value}"));
            }
        }
        Some(flags)
    }
}

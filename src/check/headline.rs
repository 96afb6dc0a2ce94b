//! The outcome of a finding, in a few words.

use super::finding::{Consequence, Finding};
use super::registry::definition_of;

impl Finding {
    pub fn headline(&self) -> String {
        if let Some(own_headline) = definition_of(self.code).hooks.headline {
            return own_headline(self);
        }
        let resource = &self.resource;
        let would = if self.certain { "would" } else { "may" };
        match self.verdict {
            Consequence::Replaces => format!("{resource} {would} be replaced"),
            Consequence::Terminates => format!("{resource} {would} be terminated"),
            Consequence::Fails => format!("the deployment {would} fail on {resource}"),
            Consequence::Restarts => format!("{resource} {would} be stopped and started"),
            Consequence::Deletes => format!("{resource} {would} be deleted"),
            Consequence::Detaches => format!("{resource} {would} detach a volume"),
            Consequence::Renews => format!("the instances of {resource} {would} be terminated"),
            Consequence::Abandons => format!("{resource} {would} leave the stack, and live on"),
            Consequence::Differs if self.certain => format!("{resource} differs from its template"),
            Consequence::Differs => format!("{resource} may differ from its template"),
        }
    }

    pub fn headline_with_stack(&self) -> String {
        let path = self.origin.nested_in.join("/");
        if path.is_empty() { self.headline() } else { format!("{}, in the nested stack {path}", self.headline()) }
    }
}

//! What some changes add to the monthly bill.

use schemars::JsonSchema;
use serde::Serialize;

use super::page::Page;
use crate::ebs::{Performance, Size, VolumeRequest, takes_throughput};
use crate::plan::{Action, Change};
use crate::run::{Cost, with_kind};

#[derive(Serialize, JsonSchema)]
pub struct Costs {
    /// An estimate in US dollars, at the list prices of us-east-1. Absent where a price is unknown.
    monthly_cost_change: Option<f64>,
    /// The same if each volume that becomes gp3 keeps its speed. Absent if none does, or the choice makes no difference.
    monthly_cost_change_at_same_speed: Option<f64>,
    /// The same with `--performance baseline`.
    monthly_cost_change_at_baseline: Option<f64>,
}

impl Costs {
    pub fn of(changes: &[Change]) -> Self {
        let same = total_at(changes, Performance::Same);
        let baseline = total_at(changes, Performance::Baseline);
        let choice_matters = same != baseline;
        Self {
            monthly_cost_change: total(changes),
            monthly_cost_change_at_same_speed: if choice_matters { same } else { None },
            monthly_cost_change_at_baseline: if choice_matters { baseline } else { None },
        }
    }

    pub fn write(&self, page: Page) -> Page {
        let Some(usd) = self.monthly_cost_change else { return page };
        let page = page.indented(&format!("Cost: {} a month, at us-east-1 list prices.", signed(usd)));
        match self.monthly_cost_change_at_same_speed.zip(self.monthly_cost_change_at_baseline) {
            None => page,
            Some((same, baseline)) => page.indented(&format!(
                "At the same speed it is {}, and with the slower `--performance baseline` {}.",
                signed(same),
                signed(baseline)
            )),
        }
    }
}

fn total_at(changes: &[Change], performance: Performance) -> Option<f64> {
    total(&Vec::from_iter(changes.iter().map(|change| at_performance(change, performance))))
}

/// `change` as it would be planned with `--performance`. Only a volume that becomes gp3 is affected.
fn at_performance(change: &Change, performance: Performance) -> Change {
    let mut change = change.clone();
    if let Action::Volume(volume) = &mut change.action
        && takes_throughput(&volume.to.volume_type)
        && volume.from.volume_type != volume.to.volume_type
    {
        let size = Some(Size::Gib(volume.to.size_gib));
        let volume_type = Some(volume.to.volume_type.clone());
        volume.to = volume.from.granting(&VolumeRequest { size, volume_type, performance, ..VolumeRequest::default() });
    }
    change
}

/// In dollars, rounded to cents. `None` if no change has a price, or if any price is unknown.
fn total(changes: &[Change]) -> Option<f64> {
    let mut prices = Vec::new();
    for change in changes {
        match with_kind!(change, |kind| kind.cost()) {
            Cost::Nothing => {}
            Cost::Usd(usd) => prices.push(usd),
            Cost::Unknown => return None,
        }
    }
    let sum = prices.into_iter().reduce(|sum, usd| sum + usd)?;
    Some((sum * 100.0).round() / 100.0)
}

fn signed(usd: f64) -> String {
    format!("{}${:.2}", if usd < 0.0 { '-' } else { '+' }, usd.abs())
}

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
        let [same, baseline] = [Performance::Same, Performance::Baseline]
            .map(|performance| total(&Vec::from_iter(changes.iter().map(|change| with(change, performance)))));
        Self {
            monthly_cost_change: total(changes),
            monthly_cost_change_at_same_speed: same.filter(|_| same != baseline),
            monthly_cost_change_at_baseline: baseline.filter(|_| same != baseline),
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

fn with(change: &Change, performance: Performance) -> Change {
    let mut change = change.clone();
    if let Action::Volume(volume) = &mut change.action
        && takes_throughput(&volume.to.volume_type)
        && volume.from.volume_type != volume.to.volume_type
    {
        let (size, volume_type) = (Some(Size::Gib(volume.to.size_gib)), Some(volume.to.volume_type.clone()));
        volume.to = volume.from.granting(&VolumeRequest { size, volume_type, performance, ..VolumeRequest::default() });
    }
    change
}

fn total(changes: &[Change]) -> Option<f64> {
    let costs = changes.iter().filter_map(|change| match with_kind!(change, |kind| kind.cost()) {
        Cost::Nothing => None,
        Cost::Usd(usd) => Some(Some(usd)),
        Cost::Unknown => Some(None),
    });
    costs.reduce(|a, b| Some(a? + b?)).flatten().map(|usd| (usd * 100.0).round() / 100.0)
}

fn signed(usd: f64) -> String {
    format!("{}${:.2}", if usd < 0.0 { '-' } else { '+' }, usd.abs())
}

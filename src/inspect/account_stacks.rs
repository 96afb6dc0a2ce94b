//! The complete search for the stacks that share a template, made before any edit to text that they may all read.

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::each;
use super::siblings::{AccountSearch, RegionStacks, Siblings};
use super::survey::Survey;
use crate::aws::Aws;

/// The stacks of every region, each read once however many templates are searched for.
#[derive(Default)]
pub struct AccountStacks(OnceCell<SearchedRegions>);

struct SearchedRegions {
    /// A client for each region that answers, and the stacks there.
    answering: Vec<(Aws, RegionStacks)>,
    search: AccountSearch,
}

impl AccountStacks {
    /// `root` is the template of the stack that `own` describes, and `home` reaches its region.
    pub async fn siblings(&self, home: &Aws, own: &Survey, root: &Value) -> Result<Siblings> {
        let regions = self.0.get_or_init(|| find_regions(home)).await;
        let mut search = regions.search.clone();
        let mut stacks = Vec::new();
        for found in each(regions.answering.iter().map(|(aws, region)| region.all_siblings(aws, own, root))).await? {
            stacks.extend(found.siblings);
            search.gaps.extend(found.gaps);
        }
        Ok(Siblings { stacks, are_all_seen: search.gaps.is_empty(), account_search: Some(search) })
    }
}

/// The region of `home` is always among those that answer.
async fn find_regions(home: &Aws) -> SearchedRegions {
    let mut search = AccountSearch::default();
    let names = home.regions().await.unwrap_or_else(|error| {
        search.gaps.push(format!("The account's regions cannot be listed. {error}"));
        Vec::new()
    });
    let others = Vec::from_iter(names.iter().filter(|name| **name != home.region).map(|name| home.in_region(name)));
    let answers = join_all(others.iter().map(Aws::knock)).await;
    let mut regions = vec![(home.clone(), RegionStacks::default())];
    for (aws, answer) in others.into_iter().zip(answers) {
        if answer.is_ok() {
            regions.push((aws, RegionStacks::default()));
        } else {
            search.silent_regions.push(aws.region);
        }
    }
    search.regions = regions.iter().map(|(aws, _)| aws.region.clone()).collect();
    SearchedRegions { answering: regions, search }
}

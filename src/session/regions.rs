//! The regions that a command looks in, and the stacks that its `--stack` options mean there.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::future::join_all;

use super::listing::UnlistedStack;
use crate::aws::{Aws, AwsError, ErrorKind, Stack, explain, region_of_stack};
use crate::inspect::{each, existing_stack, find_stack};
use crate::problem::{Code, Problem};
use crate::text::{fits, push_new};

pub struct Regions {
    pub all: Vec<Aws>,
    /// Many organisations deny most regions, so with `--all-regions` a denial only leaves its region out.
    is_whole_account: bool,
    denied: RefCell<Vec<String>>,
    /// The regions of the account that are down, or reject the credentials.
    silent: RefCell<Vec<String>>,
}

pub fn is_pattern(word: &str) -> bool {
    word.contains('*')
}

impl Regions {
    /// With no `names`, the region of `home`.
    pub fn named(home: &Aws, names: &[String]) -> Self {
        let mut distinct = Vec::new();
        for name in names {
            push_new(&mut distinct, name.as_str());
        }
        if names.is_empty() {
            distinct.push(home.region.as_str());
        }
        let all = distinct.into_iter().map(|name| home.in_region(name)).collect();
        Self { all, is_whole_account: false, denied: RefCell::default(), silent: RefCell::default() }
    }

    pub async fn of_account(home: &Aws) -> Result<Self> {
        let mut regions = Self { is_whole_account: true, ..Self::named(home, &home.regions_from_anywhere().await?) };
        let replies = join_all(regions.all.iter().map(Aws::knock)).await;
        for (aws, reply) in regions.all.iter().zip(replies) {
            if matches!(reply, Err(ErrorKind::NoAnswer | ErrorKind::Credentials)) {
                regions.silent.get_mut().push(aws.region.clone());
            }
        }
        // If none answers, the first call says why.
        if regions.silent.get_mut().len() == regions.all.len() {
            regions.silent.get_mut().clear();
        }
        regions.all.retain(|aws| !regions.silent.borrow().contains(&aws.region));
        Ok(regions)
    }

    /// For the calls that any region answers.
    pub fn home(&self) -> &Aws {
        &self.all[0]
    }

    /// The regions, as a message names them.
    pub fn names(&self) -> String {
        if self.is_whole_account {
            return "any region".to_owned();
        }
        Vec::from_iter(self.all.iter().map(|aws| aws.region.as_str())).join(" or ")
    }

    /// What to tell the user if some regions could not be searched.
    pub fn warning(&self) -> Option<String> {
        let denied = self.denied.borrow();
        let mut sentences = Vec::new();
        for (why, names) in [("deny access", &*denied), ("are down or reject the credentials", &*self.silent.borrow())]
        {
            if !names.is_empty() {
                sentences.push(format!("These regions {why}, and were not searched: {}.", names.join(", ")));
            }
        }
        if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
    }

    /// What `read` finds in each region, in one list.
    pub async fn gather<T>(&self, read: impl AsyncFn(&Aws) -> Result<Vec<T>>) -> Result<Vec<(&Aws, T)>> {
        let in_one = async |aws| match read(aws).await {
            Ok(found) => Ok(Vec::from_iter(found.into_iter().map(|item| (aws, item)))),
            Err(error) => self.leave_out(aws, error).map(|()| Vec::new()),
        };
        Ok(each(self.all.iter().map(in_one)).await?.into_iter().flatten().collect())
    }

    /// Returns `error` unless the command can do without the region. It cannot do without all of them.
    fn leave_out(&self, aws: &Aws, error: anyhow::Error) -> Result<()> {
        if !self.is_whole_account {
            return Err(error);
        }
        let mut left_out = match AwsError::kind_of(&error) {
            Some(ErrorKind::Denied | ErrorKind::Credentials) => self.denied.borrow_mut(),
            Some(ErrorKind::NoAnswer) => self.silent.borrow_mut(),
            _ => return Err(error),
        };
        push_new(&mut left_out, aws.region.clone());
        let is_none_left = self.all.iter().all(|aws| left_out.contains(&aws.region));
        if is_none_left { Err(error) } else { Ok(()) }
    }

    /// The stacks that `words` name or match, in the order of the words and then by name. Each word must find one.
    pub async fn stacks(&self, words: &[String]) -> Result<Vec<(Aws, Stack)>> {
        let (stacks, undescribed) = self.described_stacks(words).await?;
        let Some(UnlistedStack { stack, error, .. }) = undescribed.into_iter().next() else { return Ok(stacks) };
        Err(error
            .detail(format!("It is about stack \"{stack}\". Name the stacks so that this one is left out."))
            .into())
    }

    /// As `stacks`, with a second list of the matching stacks that AWS cannot describe.
    pub async fn described_stacks(&self, words: &[String]) -> Result<(Vec<(Aws, Stack)>, Vec<UnlistedStack>)> {
        let mut listed = Vec::new();
        let mut undescribed = Vec::new();
        if words.iter().any(|word| is_pattern(word)) {
            for (aws, listing) in self.gather(async |aws| Ok(vec![aws.stack_listing().await?])).await? {
                listed.extend(listing.stacks.into_iter().map(|stack| (aws, stack)));
                for (stack, error) in listing.undescribed {
                    if words.iter().any(|word| matches_pattern(&stack, word)) {
                        undescribed.push(UnlistedStack {
                            stack,
                            region: aws.region.clone(),
                            error: explain(&error.into()),
                        });
                    }
                }
            }
            listed.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        }
        let mut all = Vec::new();
        let mut ids = BTreeSet::new();
        for word in words {
            let found = if is_pattern(word) {
                let matching = listed.iter().filter(|(_, stack)| matches_pattern(&stack.name, word));
                matching.map(|(aws, stack)| (Aws::clone(aws), stack.clone())).collect()
            } else {
                self.stacks_named(word).await?
            };
            if found.is_empty() && word != "*" && undescribed.is_empty() {
                let problem =
                    Problem::new(Code::StackNotFound, format!("no stack in {} matches \"{word}\"", self.names()));
                return Err(problem.hint("Check the name, `--region` and `--profile`.").into());
            }
            for (aws, stack) in found {
                if ids.insert(stack.id.clone()) {
                    all.push((aws, stack));
                }
            }
        }
        Ok((all, undescribed))
    }

    async fn stacks_named(&self, word: &str) -> Result<Vec<(Aws, Stack)>> {
        let only = match &self.all[..] {
            [aws] => Some(aws.region.as_str()),
            _ => None,
        };
        if let Some(region) = region_of_stack(word).or(only) {
            let known = self.all.iter().find(|aws| aws.region == region).cloned();
            let aws = known.unwrap_or_else(|| self.home().in_region(region));
            let stack = find_stack(&aws, word).await?;
            return Ok(vec![(aws, stack)]);
        }
        let found = self.gather(async |aws| Ok(Vec::from_iter(existing_stack(aws, word).await?))).await?;
        Ok(found.into_iter().map(|(aws, stack)| (aws.clone(), stack)).collect())
    }
}

fn matches_pattern(name: &str, pattern: &str) -> bool {
    fits(name, &Vec::from_iter(pattern.split('*')))
}

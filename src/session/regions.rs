//! The regions that a command looks in, and the stacks that its `--stack` options mean there.

use std::cell::RefCell;

use anyhow::Result;

use crate::aws::{Aws, AwsError, ErrorKind, Stack, region_of_stack};
use crate::inspect::{each, existing_stack, find_stack};
use crate::problem::{Code, Problem};
use crate::text::{fits, push_new};

pub struct Regions {
    pub all: Vec<Aws>,
    /// Many organisations deny most regions, so with `--all-regions` a denial only leaves its region out.
    is_whole_account: bool,
    denied: RefCell<Vec<String>>,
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
        distinct.extend(names.is_empty().then_some(home.region.as_str()));
        let all = distinct.into_iter().map(|name| home.in_region(name)).collect();
        Self { all, is_whole_account: false, denied: RefCell::default() }
    }

    pub async fn of_account(home: &Aws) -> Result<Self> {
        Ok(Self { is_whole_account: true, ..Self::named(home, &home.regions().await?) })
    }

    /// For the calls that any region answers.
    pub fn home(&self) -> &Aws {
        &self.all[0]
    }

    /// As a message names them.
    pub fn names(&self) -> String {
        match self.is_whole_account {
            true => "any region".to_owned(),
            false => Vec::from_iter(self.all.iter().map(|aws| aws.region.as_str())).join(" or "),
        }
    }

    /// What to tell the user if some regions could not be searched.
    pub fn warning(&self) -> Option<String> {
        let denied = self.denied.borrow();
        (!denied.is_empty())
            .then(|| format!("These regions deny access, and were not searched: {}.", denied.join(", ")))
    }

    /// What `read` finds in each region, in one list.
    pub async fn gather<T>(&self, read: impl AsyncFn(&Aws) -> Result<Vec<T>>) -> Result<Vec<(&Aws, T)>> {
        let in_one = async |aws| match read(aws).await {
            Err(error) if self.is_whole_account && AwsError::kind_of(&error) == Some(ErrorKind::Denied) => {
                push_new(&mut self.denied.borrow_mut(), aws.region.clone());
                if self.denied.borrow().len() == self.all.len() { Err(error) } else { Ok(Vec::new()) }
            }
            found => Ok(Vec::from_iter(found?.into_iter().map(|item| (aws, item)))),
        };
        Ok(each(self.all.iter().map(in_one)).await?.into_iter().flatten().collect())
    }

    /// The stacks that `words` name or match, in the order of the words and then by name. Each word must find one.
    pub async fn stacks(&self, words: &[String]) -> Result<Vec<(Aws, Stack)>> {
        let mut listed = Vec::new();
        if words.iter().any(|word| is_pattern(word)) {
            listed = self.gather(async |aws| Ok(aws.stacks().await?)).await?;
            listed.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        }
        let mut all: Vec<(Aws, Stack)> = Vec::new();
        for word in words {
            let found = if is_pattern(word) {
                let pieces: Vec<_> = word.split('*').collect();
                let matching = listed.iter().filter(|(_, stack)| fits(&stack.name, &pieces));
                matching.map(|(aws, stack)| (Aws::clone(aws), stack.clone())).collect()
            } else {
                self.stacks_named(word).await?
            };
            if found.is_empty() && word != "*" {
                let problem =
                    Problem::new(Code::StackNotFound, format!("no stack in {} matches \"{word}\"", self.names()));
                return Err(problem.hint("Check the name, `--region` and `--profile`.").into());
            }
            for (aws, stack) in found {
                if all.iter().all(|(_, other)| other.id != stack.id) {
                    all.push((aws, stack));
                }
            }
        }
        Ok(all)
    }

    async fn stacks_named(&self, word: &str) -> Result<Vec<(Aws, Stack)>> {
        let only = (self.all.len() == 1).then_some(self.home().region.as_str());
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

//! Which stack and instance a command is about: named, found by what the user knows, or chosen from a list.

use anyhow::Result;

use super::app::App;
use super::page::{Page, aligned, warn};
use super::progress::Progress;
use super::search::Choice;
use super::{prompt, questions};
use crate::aws::{Aws, Identity};
use crate::inspect::Survey;
use crate::problem::{Code, Problem};
use crate::session::{Host, Regions, for_display, hosts_named, live_hosts};
use crate::text::listed;

const WHERE_ELSE: &str = "Check `--region` and `--profile`. `--all-regions` searches the whole account.";

pub struct Located {
    pub aws: Aws,
    /// The survey of the stack, or of an instance that has no stack.
    pub survey: Survey,
    /// What `--resource` comes to in that stack.
    pub resources: Vec<String>,
}

/// What the command line says.
#[derive(Default)]
pub struct Clues<'a> {
    pub stack: Option<&'a str>,
    pub resources: &'a [String],
    pub devices: Vec<&'a str>,
    /// Whether the command is about all the instances of a stack, so that a list of stacks serves best.
    pub is_for_whole_stack: bool,
}

pub fn warn_of_unsearched(regions: &Regions) {
    warn(regions.warning());
}

pub async fn locate(app: &App, clues: Clues<'_>) -> Result<Located> {
    let regions = app.connect_to_regions(None).await?;
    let volume_ids: Vec<_> =
        clues.devices.iter().filter(|name| name.starts_with("vol-")).map(ToString::to_string).collect();
    let asks_for_stack = !app.can_ask() || clues.is_for_whole_stack;
    let located = match clues.stack {
        Some(name) => Located { resources: clues.resources.to_vec(), ..by_stack(app, &regions, name).await? },
        None if !clues.resources.is_empty() => by_names(app, &regions, clues.resources).await?,
        None if !volume_ids.is_empty() => {
            Located { resources: Vec::new(), ..by_names(app, &regions, &volume_ids).await? }
        }
        None if !asks_for_stack => return search(app, &regions).await,
        None if regions.all.len() > 1 => {
            let problem = Problem::new(Code::MissingAnswer, "nothing says what to search the regions for");
            return Err(problem.hint("Give `--stack` or `--resource`.").into());
        }
        None => {
            let aws = regions.home().clone();
            Located { survey: questions::survey(app, &aws, None).await?, aws, resources: Vec::new() }
        }
    };
    located.conclude_search(app, &regions);
    Ok(located)
}

/// The one question over all the servers.
pub async fn search(app: &App, regions: &Regions) -> Result<Located> {
    let (identity, hosts) = Progress::while_busy(app, "Listing the servers", identity_and_hosts(regions)).await?;
    let place = format!("Account {}, {}", identity.account, regions.names());
    if hosts.is_empty() {
        let message = format!("account {} has no EC2 instance in {}", identity.account, regions.names());
        return Err(Problem::new(Code::InstanceNotFound, message).hint(WHERE_ELSE).into());
    }
    let hosts = Progress::while_busy(app, "Listing the servers", for_display(regions, hosts)).await;
    Page::for_stderr().faint(&format!("{place}. Type a name, a stack, an address or an id.")).show();
    let rows = describe(&hosts, regions);
    let choices: Vec<_> =
        rows.into_iter().zip(&hosts).map(|(row, host)| Choice { row, keywords: keywords(host) }).collect();
    let host = &hosts[prompt::search("Server", &choices)?];
    let (survey, logical_id) = Progress::while_busy(app, "Reading the stack", host.survey(&identity)).await?;
    let located = Located { aws: host.aws.clone(), survey, resources: vec![logical_id] };
    located.conclude_search(app, regions);
    Ok(located)
}

/// The addresses, volume ids and Name tag by which a search finds a server.
fn keywords(host: &Host) -> String {
    let addresses = host.instance.addresses.iter().map(String::as_str);
    let volume_ids = host.instance.disks.iter().map(|disk| disk.volume_id.as_str());
    Vec::from_iter(addresses.chain(volume_ids).chain(host.instance.name())).join(" ")
}

async fn identity_and_hosts(regions: &Regions) -> Result<(Identity, Vec<Host<'_>>)> {
    tokio::try_join!(async { Ok(regions.home().identity().await?) }, live_hosts(regions))
}

async fn by_stack(app: &App, regions: &Regions, name: &str) -> Result<Located> {
    let words = [name.to_owned()];
    let finding = async { tokio::join!(regions.home().identity(), regions.stacks(&words)) };
    let (identity, found) = Progress::while_busy(app, "Reading the stack", finding).await;
    let identity = identity?;
    let mut found = found?;
    let choices: Vec<_> = found.iter().map(|(aws, stack)| format!("{}  {}", stack.name, aws.region)).collect();
    let hint = "Choose one with `--region`. To change several, give `--region` for each.";
    let several = format!("\"{name}\" names {} stacks", found.len());
    let (aws, stack) = found.swap_remove(questions::one_of(app, "Stack", &choices, &several, hint)?);
    let survey = Progress::while_busy(app, "Reading the stack", Survey::of(&aws, identity, stack)).await?;
    Ok(Located { aws, survey, resources: Vec::new() })
}

/// `names` is not empty.
async fn by_names(app: &App, regions: &Regions, names: &[String]) -> Result<Located> {
    let (identity, hosts) = Progress::while_busy(app, "Looking for the server", identity_and_hosts(regions)).await?;
    let mut all: Vec<Located> = Vec::new();
    for name in names {
        let mut found = hosts_named(&hosts, name).await;
        if found.is_empty() {
            return Err(no_such_server(name, hosts, &identity, regions).await.into());
        }
        if found.len() > 1 {
            found = for_display(regions, found).await;
        }
        let hint = "Give `--resource` one of those instance ids.";
        let several = format!("\"{name}\" names {} servers", found.len());
        let host = &found[questions::one_of(app, "Server", &describe(&found, regions), &several, hint)?];
        let (survey, logical_id) = Progress::while_busy(app, "Reading the stack", host.survey(&identity)).await?;
        let resource = if name.starts_with("vol-") { name.clone() } else { logical_id };
        all.push(Located { aws: host.aws.clone(), survey, resources: vec![resource] });
    }
    let mut first = all.remove(0);
    for other in all {
        if other.survey.stack.id != first.survey.stack.id || other.survey.resources != first.survey.resources {
            let hint = "Run the command once for each. `resize` and `sync` also take a `--stack` for each of their \
                        stacks.";
            return Err(Problem::new(Code::Usage, format!("{} are not in one stack", listed(names))).hint(hint).into());
        }
        first.resources.extend(other.resources);
    }
    Ok(first)
}

async fn no_such_server(name: &str, mut hosts: Vec<Host<'_>>, identity: &Identity, regions: &Regions) -> Problem {
    let message = format!("no instance of account {} in {} answers to \"{name}\"", identity.account, regions.names());
    let mut problem = Problem::new(Code::InstanceNotFound, message);
    let is_similar = |title: &str| title.to_lowercase().contains(&name.to_lowercase());
    hosts.retain(|host| is_similar(host.instance.name().unwrap_or(host.title())));
    let hosts = for_display(regions, hosts).await;
    let similar = listed(hosts.iter().map(Host::title).filter(|title| is_similar(title)));
    if !similar.is_empty() {
        problem = problem.detail(format!("Similar names: {similar}"));
    }
    problem
        .details(regions.warning())
        .hint("Give an instance id, a whole Name tag, an IP address, a DNS name, or the id of an attached volume.")
        .hint(WHERE_ELSE)
}

/// A line for each server.
fn describe(hosts: &[Host], regions: &Regions) -> Vec<String> {
    /// What still leaves room for the address and the id in 80 columns.
    const WIDEST_NAMES: usize = 38;
    let rows: Vec<_> = hosts.iter().map(|host| cells(host, regions)).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    if widest(0) + widest(1) <= WIDEST_NAMES { aligned(&rows) } else { rows.iter().map(|row| row.join("  ")).collect() }
}

fn cells(host: &Host, regions: &Regions) -> Vec<String> {
    let mut cells = vec![host.title().to_owned(), host.stack_name().unwrap_or("(no stack)").to_owned()];
    if regions.all.len() > 1 {
        cells.push(host.aws.region.clone());
    }
    cells.push(host.instance.attributes.get("PrivateIp").cloned().unwrap_or_default());
    cells.push(host.instance.id.to_string());
    if host.instance.state != "running" {
        cells.push(host.instance.state.clone());
    }
    cells
}

impl Located {
    /// Warns of the regions that were left out, and has advised commands name the region that was found.
    fn conclude_search(&self, app: &App, regions: &Regions) {
        warn_of_unsearched(regions);
        if app.global.has_several_regions() {
            app.found_region.get_or_init(|| self.aws.region.clone());
        }
    }

    /// Refuses an instance that no stack manages.
    pub fn check_has_stack(&self) -> Result<(), Problem> {
        if self.survey.stack.exists() {
            return Ok(());
        }
        let Some(id) = self.survey.instances.keys().next() else { return Ok(()) };
        Err(Problem::new(Code::StackNotFound, format!("no CloudFormation stack was found that has {id} as a resource"))
            .hint("`cfn-inplace resize --volume-only` changes a volume of any instance, and touches no stack."))
    }

    /// For a command that will update the stack.
    pub async fn ready_to_update(self, app: &App) -> Result<Self> {
        self.check_has_stack()?;
        Ok(Self { survey: questions::once_cleaned_up(app, &self.aws, self.survey).await?, ..self })
    }
}

//! Reading `BlockDeviceMappings`, through whichever branches of `Fn::If` a stack may take.

use serde_json::Value;

use super::Path;
use super::intrinsic::{as_call, items};

pub const BLOCK_DEVICE_MAPPINGS: &str = "BlockDeviceMappings";

/// Tells whether the condition of an `Fn::If` holds. With `None`, both branches are read.
pub type Decide<'a> = &'a dyn Fn(&Value) -> Option<bool>;

#[derive(Clone, Debug, Default)]
pub struct MappingList<'a> {
    /// Where the list is, or would be: one place for each open branch.
    pub places: Vec<Path>,
    pub mappings: Vec<Mapping<'a>>,
    /// The first part that is not written out, so that it has no place for an edit.
    pub computed: Option<Path>,
}

#[derive(Clone, Debug)]
pub struct Mapping<'a> {
    pub path: Path,
    pub entry: &'a Value,
    /// Where the mapping's `Ebs` block is: one place for each open branch that has one.
    pub ebs: Vec<Path>,
}

impl<'a> MappingList<'a> {
    /// `properties` leads to an instance's `Properties`, or to `LaunchTemplateData`.
    pub fn read(root: &'a Value, properties: &Path, decide: Decide) -> Self {
        let open = |path: Path| branches(root, path, decide);
        let places = open(properties.clone()).into_iter().flat_map(|found| open(found.join(BLOCK_DEVICE_MAPPINGS)));
        let places = Vec::from_iter(places);
        let mut mappings = Vec::new();
        let mut computed = Vec::new();
        for (place, list) in places.iter().filter_map(|place| Some((place, present(root, place)?))) {
            if !list.is_array() {
                computed.push(place.clone());
            }
            for path in (0..items(list).len()).flat_map(|index| open(place.join(index))) {
                let Some(entry) = present(root, &path) else { continue };
                if entry.get("DeviceName").is_none() {
                    computed.push(path);
                    continue;
                }
                let blocks = open(path.join("Ebs")).into_iter().filter(|block| present(root, block).is_some());
                let (ebs, others): (Vec<_>, Vec<_>) =
                    blocks.partition(|block| block.find(root).is_some_and(is_plain_map));
                computed.extend(others);
                mappings.push(Mapping { path, entry, ebs });
            }
        }
        Self { places, mappings, computed: computed.into_iter().next() }
    }
}

/// Every path that `path` can lead to through `Fn::If`.
fn branches(root: &Value, path: Path, decide: Decide) -> Vec<Path> {
    let Some(("Fn::If", argument)) = path.find(root).and_then(as_call) else { return vec![path] };
    let [condition, _, _] = items(argument) else { return vec![path] };
    let open: &[usize] = match decide(condition) {
        Some(true) => &[1],
        Some(false) => &[2],
        None => &[1, 2],
    };
    open.iter().flat_map(|branch| branches(root, path.join("Fn::If").join(*branch), decide)).collect()
}

/// The node at `path`, unless it is absent or `AWS::NoValue`.
pub fn present<'a>(root: &'a Value, path: &Path) -> Option<&'a Value> {
    path.find(root).filter(|node| !node.is_null() && node.get("Ref").is_none_or(|name| name != "AWS::NoValue"))
}

fn is_plain_map(node: &Value) -> bool {
    node.as_object().is_some_and(|map| !map.keys().any(|key| key == "Ref" || key.starts_with("Fn::")))
}

//! Properties that replace a resource for some values, where a source says for which.

use serde_json::Value;

/// What a change of one property does to its resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PropertyEffect {
    InPlace,
    Replaces,
    MayReplace,
}

const RESTORED_FROM: [&str; 7] = [
    "DBClusterSnapshotIdentifier",
    "DBSnapshotIdentifier",
    "RestoreTime",
    "SourceDBClusterIdentifier",
    "SourceDBInstanceAutomatedBackupsArn",
    "SourceDBInstanceIdentifier",
    "SourceDbiResourceId",
];

/// `before` and `after` are all the resolved properties, which differ in `property`. `None` if no rule is known.
/// The rules for RDS are those of its resource handlers, and the others are from the Template Reference.
pub fn effect_by_value(kind: &str, property: &str, before: &Value, after: &Value) -> Option<PropertyEffect> {
    let old = &before[property];
    let new = &after[property];
    let replaces = match (kind.strip_prefix("AWS::")?, property) {
        ("RDS::DBInstance" | "RDS::DBCluster", "Engine") => return Some(engine_change(old, new)),
        ("RDS::DBInstance", "AvailabilityZone") => !(new.is_null() && after["MultiAZ"] == "true"),
        ("RDS::DBInstance", "PerformanceInsightsKMSKeyId") => !old.is_null(),
        // The handler keeps the database, and the Template Reference says that it is emptied.
        ("RDS::DBInstance", "DBSnapshotIdentifier") if new.is_null() => return Some(PropertyEffect::MayReplace),
        ("RDS::DBInstance", "UseLatestRestorableTime") => new == "true",
        ("RDS::DBInstance", _) if RESTORED_FROM.contains(&property) => !new.is_null(),
        ("RDS::DBCluster", "GlobalClusterIdentifier") => !new.is_null(),
        ("DynamoDB::Table", "AttributeDefinitions") => retypes_an_attribute(old, new),
        ("ElastiCache::CacheCluster", "NumCacheNodes") => {
            [before, after].iter().all(|properties| properties["PreferredAvailabilityZones"].is_null())
        }
        ("OpenSearchService::Domain" | "Elasticsearch::Domain", "VPCOptions") => new.is_null(),
        _ => return None,
    };
    Some(if replaces { PropertyEffect::Replaces } else { PropertyEffect::InPlace })
}

fn engine_change(old: &Value, new: &Value) -> PropertyEffect {
    let [old, new] = [old, new].map(|engine| engine.as_str().unwrap_or_default().to_lowercase());
    if old == new || (old == "aurora" && new == "aurora-mysql") {
        PropertyEffect::InPlace
    } else if old.is_empty() || new.is_empty() || (old.starts_with("oracle") && new.starts_with("oracle")) {
        PropertyEffect::MayReplace
    } else {
        PropertyEffect::Replaces
    }
}

fn retypes_an_attribute(old: &Value, new: &Value) -> bool {
    let (Value::Array(old), Value::Array(new)) = (old, new) else { return false };
    let is_retyped = |was: &Value| {
        new.iter()
            .any(|now| now["AttributeName"] == was["AttributeName"] && now["AttributeType"] != was["AttributeType"])
    };
    old.iter().any(is_retyped)
}

//! List prices in us-east-1, as of early 2026.

use super::Spec;

/// US dollars a month, or nothing where the price is unknown.
pub fn monthly_usd(spec: &Spec) -> Option<f64> {
    let gib = f64::from(spec.size_gib);
    let above = |amount: u32, free: u32| f64::from(amount.saturating_sub(free));
    Some(match spec.volume_type.as_str() {
        "gp3" => gib * 0.08 + above(spec.iops?, 3000) * 0.005 + above(spec.throughput?, 125) * 0.04,
        "gp2" => gib * 0.10,
        "io1" => gib * 0.125 + f64::from(spec.iops?) * 0.065,
        "io2" => {
            let iops = spec.iops?;
            let tiers = above(iops.min(32_000), 0) * 0.065 + above(iops.min(64_000), 32_000) * 0.046;
            gib * 0.125 + tiers + above(iops, 64_000) * 0.032
        }
        "st1" => gib * 0.045,
        "sc1" => gib * 0.015,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cents(spec: &Spec) -> Option<i64> {
        monthly_usd(spec).map(|usd| (usd * 100.0).round() as i64)
    }

    #[test]
    fn performance_above_the_baseline_is_priced_by_tier() {
        assert_eq!(cents(&Spec::new(100, "gp3", Some(4000), Some(225))), Some(1700));
        assert_eq!(cents(&Spec::new(80, "io2", Some(65_000), None)), Some(359_400));
    }

    #[test]
    fn an_unknown_price_is_not_guessed() {
        assert_eq!(cents(&Spec::new(100, "gp3a", Some(3000), Some(125))), None);
    }
}

//! Sizes as people type them.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    Gib(u32),
    PlusGib(u32),
    PlusPercent(u32),
}

impl Size {
    /// A percentage rounds up, so that it always grows the volume.
    pub fn applied_to(self, current_gib: u32) -> u32 {
        match self {
            Self::Gib(gib) => gib,
            Self::PlusGib(gib) => current_gib.saturating_add(gib),
            Self::PlusPercent(percent) => {
                let extra = (u64::from(current_gib) * u64::from(percent)).div_ceil(100);
                current_gib.saturating_add(u32::try_from(extra).unwrap_or(u32::MAX))
            }
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "write a size like 100, 100GiB, 1TiB, +20 or +25%";
        let text = text.trim();
        if text.starts_with('-') {
            return Err("a volume cannot shrink".into());
        }
        let relative = text.starts_with('+');
        let text = text.strip_prefix('+').map_or(text, str::trim_start);
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let number: f64 = number.parse().map_err(|_| FORMS)?;

        // AWS's console and most people say GB for GiB.
        let gib = match unit.trim().to_ascii_lowercase().as_str() {
            "" | "g" | "gi" | "gb" | "gib" => whole(number, "GiB")?,
            "t" | "ti" | "tb" | "tib" => whole(number * 1024.0, "GiB")?,
            "%" if relative => return whole(number, "percent").map(Self::PlusPercent),
            "%" => return Err(format!("a percentage needs a plus sign, as in +{number}%")),
            _ => return Err(FORMS.into()),
        };
        Ok(if relative { Self::PlusGib(gib) } else { Self::Gib(gib) })
    }
}

fn whole(amount: f64, unit: &str) -> Result<u32, String> {
    if amount.fract() != 0.0 {
        Err(format!("{amount} is not a whole number of {unit}"))
    } else if amount > f64::from(u32::MAX) {
        Err("that is far beyond the largest volume, 64 TiB".to_owned())
    } else {
        Ok(amount as u32)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn every_form_gives_its_size() {
        let forms = [("100", 100), ("100GiB", 100), (" 100 gb", 100), ("1TiB", 1024), ("1.5T", 1536), ("+20", 30)];
        for (text, gib) in forms.into_iter().chain([("+25%", 13), ("+1%", 11), ("+1TiB", 1034)]) {
            assert_eq!(text.parse::<Size>().unwrap().applied_to(10), gib, "{text}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in ["", "+", "-5", "25%", "1.5", "1,000", "100MiB", "1e3", "NaN", "99999999999", "1.2.3", "１００"]
        {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..Default::default() })]
        #[test]
        fn a_relative_size_never_shrinks(
            text in "[+ ]{0,2}[0-9.]{0,12} ?(%|G|TiB|\\PC{0,2})",
            current in any::<u32>(),
        ) {
            match text.parse::<Size>() {
                Ok(Size::Gib(_)) => prop_assert!(!text.contains('+')),
                Ok(relative) => prop_assert!(relative.applied_to(current) >= current),
                Err(reason) => prop_assert!(!reason.is_empty()),
            }
        }
    }
}

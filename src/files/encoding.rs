//! The Unicode encodings that editors save in, and a name for any other.

use anyhow::{Result, anyhow, bail};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    units: Units,
    has_bom: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Units {
    Utf8,
    Utf16Little,
    Utf16Big,
}

const BOM: &str = "\u{feff}";

impl Encoding {
    /// The text without its byte order mark. An error completes the sentence "the file …".
    pub fn decode(bytes: &[u8]) -> Result<(Encoding, String)> {
        let units = detect(bytes)?;
        let text = match units {
            Units::Utf8 => String::from_utf8(bytes.to_vec()).map_err(|error| not_utf8(bytes, error.utf8_error()))?,
            Units::Utf16Little => utf16(bytes, u16::from_le_bytes)?,
            Units::Utf16Big => utf16(bytes, u16::from_be_bytes)?,
        };
        if text.contains('\0') {
            return Err(binary());
        }
        // ISO-2022-JP is all ASCII, with escapes that switch to Japanese.
        if text.contains("\x1b$B") {
            bail!("seems to be in the ISO-2022-JP encoding; save it as UTF-8");
        }
        let encoding = Encoding { units, has_bom: text.starts_with(BOM) };
        Ok((encoding, text.strip_prefix(BOM).unwrap_or(&text).to_owned()))
    }

    pub fn is_utf16(self) -> bool {
        self.units != Units::Utf8
    }

    pub fn encode(self, text: &str) -> Vec<u8> {
        let text = [if self.has_bom { BOM } else { "" }, text].concat();
        match self.units {
            Units::Utf8 => text.into_bytes(),
            Units::Utf16Little => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Units::Utf16Big => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Without a byte order mark, YAML's own rule applies: the first character is ASCII, so its zero bytes tell.
fn detect(bytes: &[u8]) -> Result<Units> {
    Ok(match bytes {
        [0xff, 0xfe, 0, 0, ..]
        | [0, 0, 0xfe, 0xff, ..]
        | [1..0x7f, 0, 0, 0, 1..0x7f, 0, 0, 0, ..]
        | [0, 0, 0, 1..0x7f, 0, 0, 0, 1..0x7f, ..] => {
            bail!("is in the UTF-32 encoding; save it as UTF-8")
        }
        [0xff, 0xfe, ..] | [1..0x7f, 0, ..] => Units::Utf16Little,
        [0xfe, 0xff, ..] | [0, 1..0x7f, ..] => Units::Utf16Big,
        _ => Units::Utf8,
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, odd) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    text.ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| anyhow!("starts as UTF-16 but is damaged; save it again as UTF-8"))
}

fn binary() -> anyhow::Error {
    anyhow!("holds binary data, not text; give the YAML or JSON file itself, unpacked")
}

fn not_utf8(bytes: &[u8], error: std::str::Utf8Error) -> anyhow::Error {
    if bytes.contains(&0) {
        return binary();
    }
    let line = 1 + bytes.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n').count();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let name = detector.guess(None, Utf8Detection::Deny).name();
    anyhow!("is not UTF-8 (see line {line}) and seems to be in the {name} encoding; save it as UTF-8")
}

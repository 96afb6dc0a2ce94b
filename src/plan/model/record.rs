//! The record in the marker, from which another machine can finish the run.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::digest::digest;
use crate::inspect::{behind_question_marks, fill_question_marks};
use crate::plan::stages::{BLANK, Marker, S3_LIMIT, Stage};
use crate::problem::{Code, Problem};
use crate::template::{Patch, Template, ascii_only};

const VERSION: u32 = 1;
/// A record holds at most a template and its edits.
const LARGEST_RECORD: u64 = 8 * S3_LIMIT as u64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub plan: Plan,
    original_digest: String,
    /// The true character behind each `?` that GetTemplate shows in the original.
    question_marks: String,
    /// From each stage that the stack can hold to the released one, and from there to the original.
    to_released: Vec<Patch>,
    to_original: Patch,
}

impl Marker {
    pub fn new(run: &str, started_by: &str, plan: &Plan, original: &Template) -> Result<Self, Problem> {
        let blank = Self::without_record(run, started_by);
        if plan.stage_edits.released.is_empty() {
            return Ok(blank);
        }
        let text = |stage, outcome| {
            plan.stage_edits.render(original, stage, outcome, &blank).map(|staged| ascii_only(staged.text()))
        };
        let intended = plan.intended();
        let released = text(Stage::Release, &intended)?;
        let others = [text(Stage::Protect, &intended)?, text(Stage::Import, &intended)?];
        let record = Record {
            // Whoever can update the stack can write a marker, so `recover` must not deploy a template from one.
            plan: Plan { update: None, ..plan.clone() },
            original_digest: digest(original.text()),
            question_marks: behind_question_marks(original.text()),
            to_released: others.iter().map(|other| Patch::between(other, &released)).collect(),
            to_original: Patch::between(&released, &ascii_only(original.text())),
        };
        let packed =
            record.pack().map_err(|error| Problem::new(Code::Internal, format!("cannot write the marker: {error}")))?;
        Ok(Self { record: format!("cfn-inplace:{VERSION}:{packed}"), ..blank })
    }

    /// Anyone who can update the stack can write the record, so its size is bounded and its contents are suspect.
    pub fn read(&self) -> Result<Record, String> {
        let (version, packed) = self.record.trim_start_matches("cfn-inplace:").split_once(':').unwrap_or_default();
        match version.parse() {
            Ok(VERSION) => {}
            Ok(0) => return Err("It holds no record: the run follows a runbook, by hand.".into()),
            _ => return Err(format!("Its record has format {version}, which needs a newer cfn-inplace.")),
        }
        let damaged = |cause: &dyn std::fmt::Display| format!("Its record is damaged: {cause}.");
        let compressed = STANDARD.decode(packed).map_err(|error| damaged(&error))?;
        let mut json = Vec::new();
        ZlibDecoder::new(compressed.as_slice())
            .take(LARGEST_RECORD)
            .read_to_end(&mut json)
            .map_err(|error| damaged(&error))?;
        serde_json::from_slice(&json).map_err(|error| damaged(&error))
    }
}

impl Record {
    fn pack(&self) -> std::io::Result<String> {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(&serde_json::to_vec(self)?)?;
        Ok(STANDARD.encode(encoder.finish()?))
    }

    /// The user's template, with its true characters, from whichever stage the stack holds.
    pub fn original(&self, stored: &str, marker: &Marker) -> Option<Template> {
        let stored = ascii_only(stored).replace(&marker.record, BLANK);
        let from_recorded_stages = self.to_released.iter().filter_map(|patch| patch.apply(&stored));
        for released in [stored.clone()].into_iter().chain(from_recorded_stages) {
            if let Some(text) = self.original_text(&released) {
                return Template::parse(&text).ok();
            }
        }
        // An import in which only some volumes changed is none of the recorded stages.
        let released = Template::parse(&stored).ok()?.apply(&self.plan.stage_edits.releasing_edits()).ok()?;
        Template::parse(&self.original_text(released.text())?).ok()
    }

    /// `None` if `released` is not the text of the `release` stage.
    fn original_text(&self, released: &str) -> Option<String> {
        let text = fill_question_marks(&self.to_original.apply(released)?, &self.question_marks);
        if digest(&text) == self.original_digest { Some(text) } else { None }
    }
}

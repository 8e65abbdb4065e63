//! Takes the place of the module `text` without the feature `tokenizer`.

use opweave::Result;

use crate::source::Files;

pub enum Tokenizer {}

impl Tokenizer {
    pub const MISSING: &str = "text needs the feature `tokenizer` of opweave-generate";

    pub fn open(_: &Files) -> Result<Option<Self>> {
        Ok(None)
    }

    pub fn end_token(&self) -> Option<u32> {
        match *self {}
    }

    pub fn encode(&self, _: &str) -> Result<Vec<u32>> {
        match *self {}
    }

    pub fn decode(&self, _: &[u32]) -> Result<String> {
        match *self {}
    }
}

pub struct Spelling;

impl Spelling {
    pub fn after(_: &[u32]) -> Self {
        Self
    }

    pub fn step(&mut self, tokenizer: &Tokenizer, _: u32) -> Result<String> {
        match *tokenizer {}
    }
}

//! `OrtKeyValuePairs`, which also holds config entries and the options of providers.

use std::ffi::{CStr, CString, c_char};

use ort_sys::{OrtCANNProviderOptions, OrtCUDAProviderOptionsV2, OrtDnnlProviderOptions};
use ort_sys::{OrtKeyValuePairs, OrtTensorRTProviderOptionsV2};

use crate::boundary::{Names, Opaque, Out, Result, c_string};
use crate::memory::Allocator;

/// They keep the order in which their keys were first set.
#[derive(Default)]
pub struct Pairs {
    pairs: Vec<(CString, CString)>,
    /// The same strings, as the arrays that C borrows.
    keys: Vec<*const c_char>,
    values: Vec<*const c_char>,
}

// SAFETY: the pointers only refer to its own strings.
unsafe impl Send for Pairs {}
// SAFETY: and nothing is written through them.
unsafe impl Sync for Pairs {}

impl Opaque<OrtKeyValuePairs> for Pairs {}
impl Opaque<OrtCANNProviderOptions> for Pairs {}
impl Opaque<OrtCUDAProviderOptionsV2> for Pairs {}
impl Opaque<OrtDnnlProviderOptions> for Pairs {}
impl Opaque<OrtTensorRTProviderOptionsV2> for Pairs {}

impl Pairs {
    pub fn create(out: Out<*mut OrtKeyValuePairs>) -> Result<()> {
        out.set(Box::<Self>::default())
    }

    pub fn from_arrays(keys: Names, values: Names, len: usize) -> Result<Self> {
        Ok(keys.each::<&str>(len)?.into_iter().zip(values.each::<&str>(len)?).collect())
    }

    pub fn get(&self, key: &str) -> Option<&CStr> {
        self.position(key).map(|position| &*self.pairs[position].1)
    }

    pub fn set(&mut self, key: &str, value: &str) {
        let value = c_string(value);
        match self.position(key) {
            Some(position) => {
                self.pairs[position].1 = value;
                self.values[position] = self.pairs[position].1.as_ptr();
            }
            None => {
                let (key, value) = self.pairs.push_mut((c_string(key), value));
                self.keys.push(key.as_ptr());
                self.values.push(value.as_ptr());
            }
        }
    }

    pub fn update(&mut self, keys: Names, values: Names, len: usize) -> Result<()> {
        Self::from_arrays(keys, values, len)?.iter().for_each(|(key, value)| self.set(key, value));
        Ok(())
    }

    pub fn remove(&mut self, key: &str) {
        if let Some(position) = self.position(key) {
            self.pairs.remove(position);
            self.keys.remove(position);
            self.values.remove(position);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        fn text(string: &CString) -> &str {
            string.to_str().expect("it was made from text")
        }
        self.pairs.iter().map(|(key, value)| (text(key), text(value)))
    }

    pub fn lend(
        &self,
        keys: Out<*const *const c_char>,
        values: Out<*const *const c_char>,
        len: Out<usize>,
    ) -> Result<()> {
        keys.set(self.keys.as_ptr())?;
        values.set(self.values.as_ptr())?;
        len.set(self.pairs.len())
    }

    /// As `key=value;key=value`.
    pub fn serialize(&self, allocator: Allocator) -> Result<*mut c_char> {
        let pairs: Vec<_> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        allocator.string(&pairs.join(";"))
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.pairs.iter().position(|(own, _)| own.as_bytes() == key.as_bytes())
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(given: I) -> Self {
        let mut pairs = Self::default();
        given.into_iter().for_each(|(key, value)| pairs.set(key, value));
        pairs
    }
}

impl Clone for Pairs {
    fn clone(&self) -> Self {
        self.iter().collect()
    }
}

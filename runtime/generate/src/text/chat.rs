//! A conversation.

use std::collections::BTreeMap;

use minijinja::Value;
use opweave::Result;
use opweave::kernel::error;
use serde::Deserialize;

/// The messages of a conversation so far, which the model's chat template makes a prompt of.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub(super) messages: Vec<Value>,
    pub(super) variables: BTreeMap<String, Value>,
}

impl Chat {
    /// One without messages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Parses an object whose `messages` may have any fields, such as calls of tools. Its other
    /// entries are variables of the template, such as `tools` or `enable_thinking`.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Fields {
            messages: Vec<Value>,
            #[serde(flatten)]
            variables: BTreeMap<String, Value>,
        }
        let Fields { messages, variables } = serde_json::from_str(json)
            .map_err(|cause| error!(InvalidInput, "this is no chat: {cause}"))?;
        Ok(Self { messages, variables })
    }

    /// Adds a message. The usual roles are `system`, `user` and `assistant`.
    pub fn push(&mut self, role: &str, content: &str) {
        self.messages.push(Value::from_pairs([("role", role), ("content", content)]));
    }

    /// Takes the last message back.
    pub fn pop(&mut self) {
        self.messages.pop();
    }
}

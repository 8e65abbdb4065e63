//! Applies an operator's rule to a node.

use super::dtype::Answers;
use super::known::{Fact, Facts, MAX_LENGTH, named};
use super::operators::{self, Rule};
use super::query::Query;
use super::size::Size;
use crate::graph::{Bound, Node, STANDARD_DOMAIN};

/// Adds to the facts, node by node.
#[derive(Default)]
pub(in crate::rewrite) struct Learner {
    answers: Answers,
}

impl Learner {
    /// Learns of the outputs of `node`. What replaces a node inherits its facts, so only standard
    /// operators need rules.
    pub fn learn(&mut self, facts: &mut Facts, node: &Node, kernel: &Bound) {
        let Some(rule) = node.name_in(STANDARD_DOMAIN).and_then(operators::rule) else { return };
        let described = if rule.has_like_outputs { node.outputs.len() } else { 1 };
        for (position, output) in node.outputs.iter().enumerate().take(described) {
            if let Some(output) = output.filter(|&output| facts.get(output).is_none()) {
                let fact = self.apply(rule, &Query { facts, node, output, position }, kernel);
                facts.insert(output, fact);
            }
        }
    }

    fn apply(&mut self, rule: &Rule, query: &Query, kernel: &Bound) -> Fact {
        let shape = (rule.shape)(query).and_then(|sizes| named(query.output, sizes));
        let is_short_list = |elements: &Vec<Size>| match shape.as_deref() {
            Some([]) => elements.len() == 1,
            Some(&[Size::Fixed(length)]) => {
                elements.len() as i64 == length && elements.len() <= MAX_LENGTH
            }
            _ => false,
        };
        let elements = rule.elements.and_then(|rule| rule(query)).filter(is_short_list);
        Fact { dtype: self.answers.infer(rule.dtype, query, kernel), shape, elements }
    }
}

//! Plans for new shapes by changing the numbers of an earlier plan.
//!
//! Only calls whose inputs have changed are made again, and of twins with equal inputs only the
//! first. Only the launches that those calls have steps in are fused again, and likewise once for
//! all twins. Whatever would change a shader or a binding ends the attempt.

mod calls;
mod form;
mod journal;
mod launches;
mod twins;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::calls::Calls;
pub use self::journal::{Journal, Note};
use self::launches::Changes;
use self::twins::{Forms, Twins};
use crate::compile::Launch;
use crate::host::HostData;
use crate::ir::{BufferId, BufferSpec, Check, Step};
use crate::record::{Context, Value};
use crate::tracing::{Input, Trace};
use crate::types::Capabilities;

/// Makes the call with this number in the journal, on these inputs. `None` ends the attempt.
pub type Kernels<'a> =
    dyn FnMut(usize, &mut Context, &[&Value]) -> Option<SmallVec<[Value; 1]>> + 'a;

/// A whole trace, kept in order to be revised.
pub struct Draft {
    journal: Journal,
    capabilities: Capabilities,
    fusion_bindings: usize,
    steps: Vec<Step>,
    buffers: Vec<BufferSpec>,
    checks: Vec<Check>,
    mirrors: FxHashMap<BufferId, Arc<HostData>>,
    launches: Vec<Launch>,
    /// Made at the first revision, which a model with one set of shapes never has.
    analysis: Option<(Twins, Forms)>,
}

/// A new value for a word of a launch's uniforms.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// The position of the launch.
    pub launch: usize,
    /// The position of the word.
    pub word: usize,
    /// Its new value.
    pub value: u32,
}

/// How a trace of other inputs differs from a [`Draft`].
pub struct Revision {
    /// What each buffer holds now.
    pub buffers: Vec<BufferSpec>,
    /// The checks, by number.
    pub checks: Vec<Check>,
    /// The uniforms that have changed.
    pub patches: Vec<Patch>,
    /// The values that were asked for.
    pub values: Vec<Value>,
    data: FxHashMap<usize, Arc<HostData>>,
}

impl Draft {
    /// Copies a trace whose launches are still to be taken, if it can be revised.
    pub fn new(journal: Journal, trace: &Trace) -> Option<Self> {
        let cx = &trace.cx;
        (journal.is_plain() && are_bindable(&cx.buffers, &cx.capabilities)).then(|| Self {
            journal,
            capabilities: cx.capabilities.clone(),
            fusion_bindings: trace.fusion_bindings,
            steps: cx.steps.clone(),
            buffers: cx.buffers.to_vec(),
            checks: cx.checks.to_vec(),
            mirrors: cx.mirrors.clone(),
            launches: Vec::new(),
            analysis: None,
        })
    }

    /// Completes it with what was taken from the trace.
    #[must_use]
    pub fn with_launches(self, launches: Vec<Launch>) -> Self {
        Self { launches, ..self }
    }

    /// What other `inputs` change, if that is only numbers. Those that kernels read must have the
    /// values that they had.
    pub fn revise(
        &mut self,
        inputs: &[Input],
        wanted: &[Note],
        kernels: &mut Kernels,
    ) -> Option<Revision> {
        let (twins, mut forms) = self.analysis.take().or_else(|| {
            let mut forms = Forms::default();
            Some((Twins::find(self, &mut forms)?, forms))
        })?;
        let own_forms = forms.len();
        let revision = Calls::update(self, &twins, &mut forms, kernels, inputs)
            .and_then(|calls| self.conclude(&twins, calls, wanted));
        forms.truncate(own_forms);
        self.analysis = Some((twins, forms));
        revision
    }

    fn conclude(&self, twins: &Twins, mut calls: Calls, wanted: &[Note]) -> Option<Revision> {
        let Changes { patches, data } = Changes::find(self, twins, &mut calls)?;
        let values = wanted.iter().map(|&note| calls.value(note)).collect::<Option<_>>()?;
        let (buffers, checks) = (calls.cx.buffers.into_all(), calls.cx.checks.into_all());
        are_bindable(&buffers, &self.capabilities).then_some(())?;
        Some(Revision { buffers, checks, patches, values, data })
    }
}

impl Revision {
    /// What takes the place of data that the draft's launches bind, and that is no weight.
    pub fn replacement<'a>(&'a self, data: &'a Arc<HostData>) -> &'a Arc<HostData> {
        self.data.get(&Arc::as_ptr(data).addr()).unwrap_or(data)
    }
}

/// To read a larger buffer, a kernel looks at the steps of others.
fn are_bindable(buffers: &[BufferSpec], device: &Capabilities) -> bool {
    let size = |buffer: &BufferSpec| buffer.dtype.size_in_bytes(buffer.elements);
    buffers.iter().filter_map(size).all(|size| size as u64 <= device.binding_size)
}

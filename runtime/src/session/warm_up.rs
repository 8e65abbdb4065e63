//! Prepares a session for ranges of sizes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexSet;
use opweave_kernels::{HostData, Result, Shape, ensure};

use super::feed;
use super::options::RunOptions;
use super::runs::Session;
use crate::gpu::{Wait, try_each_slow};
use crate::graph::{Dim, Limits, ValueInfo};
use crate::plan::SizeClass;
use crate::tensor::{Tensor, Value};

/// Up to so many combinations of sizes, each is tried, and not only one of its class.
const FEW_SHAPES: usize = 64;
const MAX_SHAPES: usize = 1 << 13;
/// No tensor has more elements.
const MAX_SIZE: usize = i32::MAX as usize;

impl Session {
    /// Compiles the shaders and makes the plans for ranges of sizes, so that no later run within
    /// them stalls.
    ///
    /// `sizes` gives the values that each named size of the inputs may take. The `example` is the
    /// inputs of any one run: it supplies the other sizes, and values, which are repeated as needed.
    /// The `options` should name the outputs that later runs will ask for, and can cancel it.
    /// From then on the session no longer [guesses](crate::SessionBuilder::compile_ahead) at sizes.
    ///
    /// ```no_run
    /// # use opweave::{RunOptions, Session, Tensor};
    /// # let session = Session::open("encoder.onnx")?;
    /// let example = [("input_ids", Tensor::from_vec([1, 1], vec![101_i64])?)];
    /// session.warm_up(example, [("batch", 1..=32), ("length", 1..=256)], &RunOptions::new())?;
    /// # Ok::<(), opweave::Error>(())
    /// ```
    pub fn warm_up(
        &self,
        example: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
        sizes: impl IntoIterator<Item = (impl AsRef<str>, impl IntoIterator<Item = usize>)>,
        options: &RunOptions,
    ) -> Result<()> {
        let example = feed::arrange(self.model(), self.device(), example)?;
        let axes = sizes.into_iter().map(|(name, sizes)| Axis::new(name.as_ref(), sizes));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        let declared = &self.model().0.inputs;
        check_names(&axes, declared)?;

        let mut shapes = combinations(&axes)?;
        shapes.sort_by_key(|sizes| Reverse(Shape::from(&sizes[..]).elements()));
        let limits = &self.planners.choose(&example)?.0.program.limits;
        let sources = example.into_iter().zip(declared.iter());
        let sources: Vec<_> = sources
            .map(|(value, declared)| Source::new(value, declared, &axes, limits))
            .collect::<Result<_>>()?;
        let inputs = |sizes| sources.iter().map(|it| it.at(sizes)).collect::<Result<Vec<_>>>();
        let blame = |sizes: &[usize], error: opweave_kernels::Error| {
            let named = axes.iter().zip(sizes).map(|(axis, size)| format!("{}={size}", axis.name));
            error.within(format_args!("warming up at {}", named.collect::<Vec<_>>().join(", ")))
        };

        let outputs = options.select(self.model())?;
        let needs_run: Vec<_> = shapes.iter().map(|_| AtomicBool::new(false)).collect();
        try_each_slow(shapes.iter().zip(&needs_run).collect(), |(sizes, needs_run)| {
            let inputs = inputs(sizes)?;
            let request = self.request(&inputs, &outputs, options, Wait::Block)?;
            let is_new = pollster::block_on(self.executor.prepare(&request));
            let is_new = is_new.map_err(|error| blame(sizes, error));
            is_new.map(|is_new| needs_run.store(is_new, Ordering::Relaxed))
        })?;

        if let Some(ahead) = &self.executor.ahead {
            ahead.end();
        }
        // The largest comes first, so that its buffers serve the others.
        let new = shapes.iter().zip(&needs_run).filter(|(_, it)| it.load(Ordering::Relaxed));
        for sizes in shapes.iter().take(1).chain(new.map(|(sizes, _)| sizes)) {
            let inputs = inputs(sizes)?;
            let request = self.request(&inputs, &outputs, options, Wait::Block)?;
            pollster::block_on(self.executor.rehearse(&request)).map_err(|it| blame(sizes, it))?;
        }
        Ok(())
    }
}

/// A named size, and the values that it may take.
struct Axis {
    name: String,
    /// Ascending. Empty if there are more than a few.
    all: Vec<usize>,
    /// The largest of each class, ascending.
    samples: Vec<usize>,
}

impl Axis {
    fn new(name: &str, sizes: impl IntoIterator<Item = usize>) -> Result<Self> {
        /// Far more than any range that a model runs at, and looked through in a moment.
        const MAX_VALUES: usize = 1 << 24;

        let (mut all, mut largest) = (BTreeSet::new(), rustc_hash::FxHashMap::default());
        for (count, size) in sizes.into_iter().enumerate() {
            ensure!(count < MAX_VALUES, InvalidInput, "{name:?} has over {MAX_VALUES} sizes");
            ensure!(size <= MAX_SIZE, InvalidInput, "{name:?} has a size over {MAX_SIZE}");
            let sample = largest.entry(SizeClass::of(size)).or_insert(size);
            *sample = size.max(*sample);
            if all.len() <= FEW_SHAPES {
                all.insert(size);
            }
        }
        ensure!(!all.is_empty(), InvalidInput, "{name:?} has no size to warm up at");
        let all = if all.len() > FEW_SHAPES { Vec::new() } else { all.into_iter().collect() };
        let samples = largest.into_values().collect::<BTreeSet<_>>().into_iter().collect();
        Ok(Self { name: name.to_owned(), all, samples })
    }

    fn largest(&self) -> usize {
        self.samples.last().copied().unwrap_or_default()
    }

    fn is(&self, dim: &Dim) -> bool {
        matches!(dim, Dim::Named(name) if *name == self.name)
    }
}

fn check_names(axes: &[Axis], inputs: &[ValueInfo]) -> Result<()> {
    let dims = inputs.iter().filter_map(ValueInfo::shape).flatten();
    let names: IndexSet<_> =
        dims.filter_map(|dim| if let Dim::Named(name) = dim { Some(name) } else { None }).collect();
    for (position, Axis { name, .. }) in axes.iter().enumerate() {
        ensure!(
            names.contains(name),
            InvalidInput,
            "no input has a size called {name:?}; the named sizes are {:?}",
            Vec::from_iter(&names)
        );
        let is_repeated = axes[..position].iter().any(|other| other.name == *name);
        ensure!(!is_repeated, InvalidInput, "the size {name:?} is given twice");
    }
    Ok(())
}

/// Each has one size for each axis.
fn combinations(axes: &[Axis]) -> Result<Vec<Vec<usize>>> {
    let count = |sizes: fn(&Axis) -> &[usize]| {
        axes.iter().map(|axis| sizes(axis).len()).fold(1, usize::saturating_mul)
    };
    let is_few = (1..=FEW_SHAPES).contains(&count(|axis| &axis.all));
    let needed = count(|axis| &axis.samples);
    ensure!(
        needed <= MAX_SHAPES,
        InvalidInput,
        "these sizes need {needed} plans, and the limit is {MAX_SHAPES}; give fewer"
    );
    Ok(axes.iter().fold(vec![Vec::new()], |shapes, axis| {
        let sizes = if is_few { &axis.all } else { &axis.samples };
        let longer = |start: &Vec<usize>| -> Vec<Vec<usize>> {
            sizes.iter().map(|&size| [&start[..], &[size]].concat()).collect()
        };
        shapes.iter().flat_map(longer).collect()
    }))
}

/// What makes one input at any of the sizes.
enum Source {
    Unchanged(Option<Value>),
    Resized {
        /// The example's sizes, each with the position of the axis that replaces it.
        shape: Vec<(usize, Option<usize>)>,
        /// Enough for the largest.
        data: Arc<HostData>,
    },
}

impl Source {
    fn new(
        example: Option<Value>,
        declared: &ValueInfo,
        axes: &[Axis],
        limits: &Limits,
    ) -> Result<Self> {
        let Some(Value::Tensor(tensor)) = &example else { return Ok(Self::Unchanged(example)) };
        let dims = declared.shape().unwrap_or_default();
        let replaced = dims.iter().map(|dim| axes.iter().position(|axis| axis.is(dim)));
        let shape: Vec<_> = tensor.shape().iter().copied().zip(replaced).collect();
        if shape.iter().all(|(_, axis)| axis.is_none()) {
            return Ok(Self::Unchanged(example));
        }
        let largest = resized(&shape, &axes.iter().map(Axis::largest).collect::<Vec<_>>());
        limits.check_tensor(tensor.dtype(), &largest)?;
        let data = tensor.to_host()?.host_data()?.repeated(largest.elements())?;
        Ok(Self::Resized { shape, data: data.into() })
    }

    fn at(&self, sizes: &[usize]) -> Result<Option<Value>> {
        let (shape, data) = match self {
            Self::Unchanged(value) => return Ok(value.clone()),
            Self::Resized { shape, data } => (resized(shape, sizes), data),
        };
        let data = data.repeated(shape.elements())?;
        Ok(Some(Tensor::on_host(shape, data.into())?.into()))
    }
}

fn resized(shape: &[(usize, Option<usize>)], sizes: &[usize]) -> Shape {
    shape.iter().map(|&(own, axis)| axis.map_or(own, |axis| sizes[axis])).collect()
}

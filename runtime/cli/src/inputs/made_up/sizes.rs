//! Chooses the sizes that a model leaves free.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use opweave::{Dim, Model, Tensor, ValueInfo, ValueType};

use super::roles::Role;
use crate::files::preprocessor::{Preprocessor, Size};
use crate::inputs::declared::{Inputs, fixed, names, present};
use crate::words::list;

const IMAGE_SIDE: usize = 224;
const TOKENS: usize = 128;

/// A size is that of its name, else that of its role in another input, else a usual one.
pub struct Sizes<'m> {
    by_name: HashMap<&'m str, usize>,
    by_role: HashMap<Role, usize>,
    config: Option<&'m Preprocessor>,
    has_cache: bool,
}

/// A free axis of an input.
struct Axis<'m> {
    input: &'m str,
    index: usize,
    name: Option<&'m str>,
    role: Role,
}

impl<'m> Sizes<'m> {
    /// `settings` are the two sides of each `--shape height=640`.
    pub fn new(
        model: &'m Model,
        given: &Inputs,
        settings: &[(&str, &str)],
        config: Option<&'m Preprocessor>,
    ) -> Result<Self> {
        let axes: Vec<_> = model.inputs().iter().flat_map(free_axes).collect();
        let has_cache = axes.iter().any(|axis| axis.role == Role::Past);
        let mut sizes =
            Self { by_name: HashMap::new(), by_role: HashMap::new(), config, has_cache };
        let shapes: HashMap<_, _> = given
            .iter()
            .map(|(name, value)| (&**name, value.as_tensor().map(Tensor::shape)))
            .collect();
        let given_size =
            |axis: &Axis| shapes.get(axis.input)?.and_then(|it| it.get(axis.index).copied());

        for &(name, size) in settings {
            let is_name = axes.iter().any(|axis| axis.name == Some(name));
            let is_meant = |axis: &&Axis| match is_name {
                true => axis.name == Some(name),
                false => axis.role.word() == name,
            };
            ensure!(
                axes.iter().any(|axis| is_meant(&axis)),
                "the model has no input {name:?}, nor a free size of that name; its inputs are {:?}, \
                 and its free sizes [{}]",
                names(model),
                list(BTreeSet::from_iter(axes.iter().map(|it| it.name.unwrap_or(it.role.word())))),
            );
            let size =
                size.parse().ok().with_context(|| format!("{size:?} is not a size such as 640"))?;
            for axis in axes.iter().filter(is_meant) {
                let found = given_size(axis).unwrap_or(size);
                ensure!(found == size, "{name} is {found} in input {:?}, not {size}", axis.input);
                sizes.by_name.extend(axis.name.map(|name| (name, size)));
                sizes.by_role.insert(axis.role, size);
            }
        }
        for (axis, size) in axes.iter().filter_map(|axis| Some((axis, given_size(axis)?))) {
            if let Some(name) = axis.name {
                sizes.by_name.entry(name).or_insert(size);
            }
            sizes.by_role.entry(axis.role).or_insert(size);
        }
        Ok(sizes)
    }

    /// Gives `role` the `size` that a file states, unless it has one.
    pub fn suggest(&mut self, role: Role, size: Option<usize>) {
        if let Some(size) = size {
            self.by_role.entry(role).or_insert(size);
        }
    }

    /// Later inputs keep to the named sizes that this one gets.
    pub fn shape(&mut self, input: &'m ValueInfo, dims: &[Dim]) -> Vec<usize> {
        let mut shape: Vec<_> = dims.iter().map(|dim| fixed(dim).unwrap_or(1)).collect();
        for Axis { index, name, role, .. } in free_axes(input) {
            let size = self.of_config(name).unwrap_or_else(|| self.of_role(role));
            shape[index] = name.map_or(size, |name| *self.by_name.entry(name).or_insert(size));
        }
        shape
    }

    /// That of the first sequence or sound among the inputs, or else 1.
    pub fn length(&self, model: &Model) -> usize {
        let mut axes = model.inputs().iter().flat_map(free_axes);
        let Some(axis) = axes.find(|axis| matches!(axis.role, Role::Sequence | Role::Samples))
        else {
            return 1;
        };
        let named = axis.name.and_then(|name| self.by_name.get(name).copied());
        named.unwrap_or_else(|| self.of_role(axis.role))
    }

    fn of_role(&self, role: Role) -> usize {
        let usual = || match role {
            Role::Batch => 1,
            Role::Channels => 3,
            Role::Height => self.image_size()[0],
            Role::Width => self.image_size()[1],
            Role::Depth => 16,
            Role::HeadSize => 64,
            Role::Samples => self.config.and_then(|it| it.sampling_rate).unwrap_or(16_000) as usize,
            // A model with a cache spends its time on one token after another.
            Role::Sequence if self.has_cache => 1,
            Role::Sequence | Role::Encoded => TOKENS,
            Role::Past if self.has_cache => {
                let total = self.by_role.get(&Role::Total).unwrap_or(&TOKENS);
                total.saturating_sub(self.of_role(Role::Sequence))
            }
            Role::Past => 0,
            Role::Total => self.of_role(Role::Past).saturating_add(self.of_role(Role::Sequence)),
        };
        self.by_role.get(&role).copied().unwrap_or_else(usual)
    }

    /// The height and the width.
    fn image_size(&self) -> [usize; 2] {
        let size = self
            .config
            .and_then(|it| it.crop_size.filter(|_| it.do_center_crop != Some(false)).or(it.size));
        let size = match size {
            None => return [IMAGE_SIDE; 2],
            Some(Size::Pair([height, width]) | Size::Exact { height, width }) => [height, width],
            Some(
                Size::Number(side)
                | Size::Shortest { shortest_edge: side, .. }
                | Size::Longest { longest_edge: side },
            ) => [side; 2],
        };
        size.map(|side| side as usize)
    }

    /// The sizes of a spectrogram, under the names that Optimum gives them.
    fn of_config(&self, name: Option<&str>) -> Option<usize> {
        match name? {
            "feature_size" => self.config?.feature_size,
            "encoder_sequence_length" if !self.has_cache => self.config?.nb_max_frames,
            _ => None,
        }
    }
}

/// Those of a tensor, or of a sequence's items.
fn dims_of(input: &ValueInfo) -> &[Dim] {
    let item = match present(input.value_type()) {
        ValueType::Sequence(item) => item,
        other => other,
    };
    match item {
        ValueType::Tensor { shape: Some(dims), .. } => dims,
        _ => &[],
    }
}

fn free_axes(input: &ValueInfo) -> impl Iterator<Item = Axis<'_>> {
    let dims = dims_of(input);
    let free = dims.iter().enumerate().filter(|(_, dim)| fixed(dim).is_none());
    free.map(move |(index, dim)| Axis {
        input: input.name(),
        index,
        name: if let Dim::Named(name) = dim { Some(name) } else { None },
        role: Role::of(input, dims, index),
    })
}

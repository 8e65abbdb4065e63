//! What all kinds of values have in common.

use std::ffi::c_int;
use std::sync::Arc;

use opweave::ort::Handle;
use opweave::{DataType, Device, Map};
use ort_sys::OrtValue;

use super::maps;
use super::tensor::Tensor;
use crate::boundary::{Array, Opaque, Result, Status, invalid};
use crate::memory::MemoryInfo;
use crate::types::{TensorInfo, TypeInfo};

/// Clones refer to the same tensor.
#[derive(Clone)]
pub enum Value {
    Tensor(Arc<Tensor>),
    /// Of tensors or of maps. Nothing else refers to them, so they never change.
    Sequence(Arc<[Self]>),
    /// On the host, and in the order of its keys.
    Map(Map),
    Absent,
}

impl Opaque<OrtValue> for Value {}

/// An array of values.
pub type Values = Array<*const OrtValue>;

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(Arc::new(tensor))
    }
}

impl Value {
    /// An output of a session on `device`, whose kind of memory is `memory`.
    pub fn from_run(value: opweave::Value, device: &Device, memory: &MemoryInfo) -> Result<Self> {
        let tensor = |tensor| Tensor::from_run(tensor, device, memory).map(Self::from);
        Ok(match value {
            opweave::Value::Tensor(one) => tensor(one)?,
            opweave::Value::Sequence(items) => {
                Self::Sequence(items.into_iter().map(tensor).collect::<Result<_>>()?)
            }
            opweave::Value::Map(map) => Self::Map(maps::sorted(map.keys(), map.values())?),
            opweave::Value::Maps(all) => {
                Self::Sequence(maps::split(&all)?.into_iter().map(Self::Map).collect())
            }
            opweave::Value::None => Self::Absent,
            _ => return Err(invalid!("this kind of output has no OrtValue")),
        })
    }

    /// The input of a session on `device`.
    pub fn read(&self, device: &Device) -> Result<opweave::Value> {
        Ok(match self {
            Self::Tensor(tensor) => tensor.read(Some(device))?.into(),
            Self::Sequence(items) if matches!(**items, [Self::Map(_), ..]) => {
                maps::join(&items.iter().map(Self::map).collect::<Result<Vec<_>>>()?)?.into()
            }
            Self::Sequence(items) => {
                let read = |item: &Self| item.tensor()?.read(Some(device));
                items.iter().map(read).collect::<Result<Vec<_>>>()?.into()
            }
            Self::Map(map) => map.clone().into(),
            Self::Absent => opweave::Value::None,
        })
    }

    /// The elements of a tensor on the host, which are not copied if they are there.
    pub fn host_tensor(&self) -> Result<opweave::Tensor> {
        self.tensor()?.read(None)
    }

    pub(super) fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            _ => Err(self.is_not("a tensor")),
        }
    }

    pub(super) fn map(&self) -> Result<&Map> {
        match self {
            Self::Map(map) => Ok(map),
            _ => Err(self.is_not("a map")),
        }
    }

    pub(super) fn is_not(&self, expected: &str) -> Status {
        let own = match self {
            Self::Tensor(_) => "a tensor",
            Self::Sequence(_) => "a sequence",
            Self::Map(_) => "a map",
            Self::Absent => "an absent optional",
        };
        invalid!("expected {expected}, got {own}")
    }

    pub fn is_tensor(&self) -> bool {
        matches!(self, Self::Tensor(_))
    }

    pub fn is_sparse(&self) -> bool {
        false
    }

    pub fn is_present(&self) -> bool {
        !matches!(self, Self::Absent)
    }

    pub fn kind(&self) -> c_int {
        self.type_info().kind()
    }

    pub fn type_info(&self) -> Box<TypeInfo> {
        let single = |dtype| Box::new(TypeInfo::Tensor(TensorInfo::new(dtype, &[])));
        Box::new(match self {
            Self::Tensor(tensor) => {
                TypeInfo::Tensor(TensorInfo::new(tensor.form.dtype, &tensor.form.dims))
            }
            Self::Sequence(items) => TypeInfo::Sequence(match items.first() {
                Some(Self::Tensor(tensor)) => single(tensor.form.dtype),
                Some(other) => other.type_info(),
                None => single(DataType::Undefined),
            }),
            Self::Map(map) => {
                TypeInfo::Map { key: map.keys().dtype(), value: single(map.values().dtype()) }
            }
            Self::Absent => TypeInfo::Unknown,
        })
    }
}

impl Handle for Value {
    type Error = Status;

    /// A tensor on the GPU is bound itself, so that a run sees what others have written to it.
    fn snapshot(&self) -> Result<Self> {
        Ok(match self {
            Self::Tensor(tensor) if !tensor.memory.is_gpu() => tensor.copy().into(),
            _ => self.clone(),
        })
    }

    fn is_on_device(&self) -> Result<bool> {
        Ok(self.tensor()?.device().is_some())
    }

    fn fill(&self, name: &str, output: &Self) -> Result<()> {
        let filled = output.tensor().and_then(|output| self.tensor()?.overwrite(output));
        filled.map_err(|status| status.within(format_args!("the value for output {name:?}")))
    }
}

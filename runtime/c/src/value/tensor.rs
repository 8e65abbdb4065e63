//! A tensor whose elements C may change, unlike the runtime's.

use std::ffi::c_void;

use opweave::{DataLocation, DataType, Device};
use ort_sys::OrtErrorCode;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use crate::boundary::{Result, Status, invalid, require};
use crate::memory::{Allocator, Block, BuiltinAllocator, MemoryInfo};

pub struct Tensor {
    pub form: Form,
    pub memory: MemoryInfo,
    elements: Mutex<Elements>,
}

enum Elements {
    Host(Block),
    /// They need to be UTF-8 only once a run reads them.
    Strings(Vec<Vec<u8>>),
    Device(opweave::Tensor, Device),
}

/// A type and a shape whose bytes can be counted.
#[derive(Clone, PartialEq)]
pub struct Form {
    pub dtype: DataType,
    pub dims: Vec<i64>,
    len: usize,
}

impl Form {
    pub fn new(dtype: DataType, dims: &[i64]) -> Result<Self> {
        require!(dims.iter().all(|&size| size >= 0), "the shape {dims:?} has a negative size");
        let len = dims.iter().try_fold(1_usize, |len, &size| len.checked_mul(size as usize));
        // No element takes more than 128 bits.
        let len = len.filter(|&len| len <= isize::MAX as usize / 128);
        let len = len.ok_or_else(|| invalid!("the shape {dims:?} has too many elements"))?;
        Ok(Self { dtype, dims: dims.into(), len })
    }

    fn of(tensor: &opweave::Tensor) -> Self {
        let dims = tensor.shape().iter().map(|&size| size as i64).collect();
        Self { dtype: tensor.dtype(), dims, len: tensor.len() }
    }

    pub fn bytes(&self) -> Result<usize> {
        let bytes = self.dtype.size_in_bytes(self.len).filter(|_| self.dtype != DataType::String);
        bytes.ok_or_else(|| invalid!("the tensor holds strings, which have no place in a buffer"))
    }

    fn shape(&self) -> Vec<usize> {
        self.dims.iter().map(|&size| size as usize).collect()
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.dims)
    }
}

impl Tensor {
    /// Zeros, or empty strings, in the memory of `allocator`.
    pub fn zeros(form: Form, allocator: Allocator) -> Result<Self> {
        let memory = allocator.info()?.clone();
        let elements = if form.dtype == DataType::String {
            let mut strings = Vec::new();
            let reserved = strings.try_reserve_exact(form.len);
            reserved.map_err(|cause| Status::new(OrtErrorCode::ORT_FAIL, cause))?;
            strings.resize(form.len, Vec::new());
            Elements::Strings(strings)
        } else if !memory.is_gpu() {
            Elements::Host(Block::zeros(allocator, form.bytes()?)?)
        } else if form.dtype.fits_gpu_buffer() {
            let device = memory.device()?;
            Elements::Device(opweave::Tensor::zeros_on(&device, form.dtype, form.shape())?, device)
        } else {
            Elements::Host(Block::zeros(BuiltinAllocator::shared(&memory), form.bytes()?)?)
        };
        Ok(Self { form, memory, elements: elements.into() })
    }

    pub fn over(form: Form, memory: MemoryInfo, block: Block) -> Self {
        Self { form, memory, elements: Elements::Host(block).into() }
    }

    /// Takes over a tensor on the host. Its bytes are copied only if something else shares them.
    pub fn from_host(tensor: opweave::Tensor) -> Result<Self> {
        let form = Form::of(&tensor);
        let elements = match form.dtype {
            DataType::String => Elements::Strings(bytes_of(tensor.as_strings()?)),
            _ => Elements::Host(tensor.into_bytes()?.into()),
        };
        Ok(Self { form, memory: MemoryInfo::HOST, elements: elements.into() })
    }

    /// Takes over an output of a session on `device`, whose kind of memory is `memory`.
    pub fn from_run(tensor: opweave::Tensor, device: &Device, memory: &MemoryInfo) -> Result<Self> {
        if tensor.location() != DataLocation::GpuBuffer {
            return Self::from_host(tensor);
        }
        let (form, elements) = (Form::of(&tensor), Elements::Device(tensor, device.clone()));
        Ok(Self { form, memory: memory.clone(), elements: elements.into() })
    }

    /// The elements as they are now: on `device` if they are there, and otherwise on the host.
    /// Bytes on the host are not copied.
    pub fn read(&self, device: Option<&Device>) -> Result<opweave::Tensor> {
        let Form { dtype, .. } = self.form;
        let tensor = match &*self.elements.lock() {
            Elements::Host(block) => {
                opweave::Tensor::from_bytes(dtype, self.form.shape(), block.clone())
            }
            Elements::Strings(strings) => {
                let strings = strings.iter().map(|bytes| text_of(bytes)).collect::<Result<_>>()?;
                opweave::Tensor::from_strings(self.form.shape(), strings)
            }
            Elements::Device(tensor, own) if device == Some(own) => Ok(tensor.clone()),
            Elements::Device(tensor, _) => tensor.to_host(),
        };
        Ok(tensor?)
    }

    /// One with the same elements, that no later write to this one reaches.
    pub fn copy(&self) -> Self {
        let (memory, elements) = match &*self.elements.lock() {
            Elements::Host(block) => {
                (MemoryInfo::HOST, Elements::Host(block.as_ref().to_vec().into()))
            }
            Elements::Strings(strings) => (MemoryInfo::HOST, Elements::Strings(strings.clone())),
            Elements::Device(tensor, device) => {
                (self.memory.clone(), Elements::Device(tensor.clone(), device.clone()))
            }
        };
        Self { form: self.form.clone(), memory, elements: elements.into() }
    }

    /// Replaces the elements with those of a tensor of the same type and shape, wherever they are.
    pub fn overwrite(&self, source: &Self) -> Result<()> {
        require!(self.form == source.form, "expected {}, got {}", self.form, source.form);
        let source = source.read(self.device().as_ref())?;
        match &mut *self.elements.lock() {
            Elements::Host(block) => block.overwrite(source.as_bytes()?),
            Elements::Strings(strings) => *strings = bytes_of(source.as_strings()?),
            Elements::Device(tensor, device) => *tensor = source.to_device(device)?,
        }
        Ok(())
    }

    pub fn device(&self) -> Option<Device> {
        match &*self.elements.lock() {
            Elements::Device(_, device) => Some(device.clone()),
            _ => None,
        }
    }

    /// The address of the elements. Those on a GPU first move to managed memory, for good.
    pub fn address(&self) -> Result<*mut c_void> {
        let (bytes, mut elements) = (self.form.bytes()?, self.elements.lock());
        if let Elements::Device(tensor, _) = &*elements {
            let block = Block::zeros(BuiltinAllocator::shared(&self.memory), bytes)?;
            block.overwrite(tensor.to_host()?.as_bytes()?);
            *elements = Elements::Host(block);
        }
        match &*elements {
            Elements::Host(block) => Ok(block.start()),
            _ => unreachable!("strings have no bytes"),
        }
    }

    pub fn strings(&self) -> Result<MappedMutexGuard<'_, [Vec<u8>]>> {
        let strings = MutexGuard::try_map(self.elements.lock(), |elements| match elements {
            Elements::Strings(strings) => Some(strings.as_mut_slice()),
            _ => None,
        });
        strings.map_err(|_| invalid!("the tensor holds {}, not strings", self.form.dtype))
    }
}

fn bytes_of(strings: &[String]) -> Vec<Vec<u8>> {
    strings.iter().map(|string| string.as_bytes().into()).collect()
}

fn text_of(bytes: &[u8]) -> Result<String> {
    let text = str::from_utf8(bytes).map(String::from);
    text.map_err(|_| invalid!("the string \"{}\" is not UTF-8", bytes.escape_ascii()))
}

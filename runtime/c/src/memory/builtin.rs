//! The allocators that the library itself provides.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{self, NonNull};

use ort_sys::{OrtAllocator, OrtMemoryInfo};
use parking_lot::Mutex;

use super::allocator::Allocator;
use super::info::MemoryInfo;
use crate::boundary::{Opaque, release};

/// As in ONNX Runtime. So many bytes before each allocation hold its layout.
const ALIGNMENT: usize = 64;

/// The start and the size of each allocation of managed memory.
static MANAGED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

#[repr(C)]
pub struct BuiltinAllocator {
    table: OrtAllocator,
    info: MemoryInfo,
    /// Whether it belongs to the process, and is never released.
    is_shared: bool,
}

impl Opaque<OrtAllocator> for BuiltinAllocator {}

impl BuiltinAllocator {
    pub const fn new(info: MemoryInfo, is_gpu: bool, is_shared: bool) -> Self {
        // SAFETY: the functions that must not be null are set below.
        let mut table = unsafe { OrtAllocator::default() };
        table.Alloc = Some(if is_gpu { allocate_managed } else { allocate });
        table.Free = Some(if is_gpu { free_managed } else { free });
        table.Info = Some(describe);
        table.Reserve = Some(reserve);
        Self { table, info, is_shared }
    }

    pub fn host() -> Allocator {
        static HOST: BuiltinAllocator = BuiltinAllocator::new(MemoryInfo::HOST, false, true);
        HOST.share()
    }

    /// The one of the process for this kind of memory.
    pub fn shared(info: &MemoryInfo) -> Allocator {
        static SHARED: Mutex<Vec<&BuiltinAllocator>> = Mutex::new(Vec::new());

        let mut shared = SHARED.lock();
        if let Some(allocator) = shared.iter().find(|allocator| allocator.info == *info) {
            return allocator.share();
        }
        let allocator = Box::leak(Box::new(Self::new(info.clone(), info.is_gpu(), true)));
        shared.push(allocator);
        allocator.share()
    }

    fn share(&'static self) -> Allocator {
        Allocator::new(NonNull::from(self).cast(), self.table.Free.unwrap_or(free))
    }

    pub fn release(allocator: Option<Allocator>) {
        let Some(this) = allocator.map(|allocator| allocator.table().cast::<Self>()) else {
            return;
        };
        // SAFETY: C releases only ours, and one that is not shared was given to it in a `Box`.
        release(unsafe { (!(*this).is_shared).then(|| Box::from_raw(this)) });
    }
}

/// Whether these bytes lie within one allocation of managed memory.
pub fn is_managed(start: *mut c_void, bytes: usize) -> bool {
    let managed = MANAGED.lock();
    let before = managed.range(..=start.addr()).next_back();
    before.is_some_and(|(first, size)| (start.addr() - first).saturating_add(bytes) <= *size)
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(ALIGNMENT)?, ALIGNMENT).ok()
}

extern "system" fn allocate(_: *mut OrtAllocator, bytes: usize) -> *mut c_void {
    let Some(layout) = layout(bytes).filter(|_| bytes > 0) else { return ptr::null_mut() };
    // SAFETY: the layout is not empty, and has room for itself before the caller's bytes.
    unsafe {
        let Some(header) = NonNull::new(alloc::alloc(layout)) else { return ptr::null_mut() };
        header.cast().write(layout);
        header.add(ALIGNMENT).as_ptr().cast()
    }
}

unsafe extern "system" fn free(_: *mut OrtAllocator, start: *mut c_void) {
    if !start.is_null() {
        // SAFETY: it came from `allocate`, which put its layout before it.
        unsafe {
            let header = start.cast::<u8>().sub(ALIGNMENT);
            alloc::dealloc(header, header.cast::<Layout>().read());
        }
    }
}

extern "system" fn allocate_managed(this: *mut OrtAllocator, bytes: usize) -> *mut c_void {
    let start = allocate(this, bytes);
    if !start.is_null() {
        MANAGED.lock().insert(start.addr(), bytes);
    }
    start
}

unsafe extern "system" fn free_managed(this: *mut OrtAllocator, start: *mut c_void) {
    MANAGED.lock().remove(&start.addr());
    // SAFETY: it came from `allocate_managed`.
    unsafe { free(this, start) };
}

unsafe extern "system" fn reserve(this: *const OrtAllocator, bytes: usize) -> *mut c_void {
    // SAFETY: a table's functions are called with that table.
    let allocate = unsafe { this.as_ref() }.and_then(|table| table.Alloc);
    // SAFETY: and so is this one.
    allocate.map_or(ptr::null_mut(), |allocate| unsafe { allocate(this.cast_mut(), bytes) })
}

unsafe extern "system" fn describe(this: *const OrtAllocator) -> *const OrtMemoryInfo {
    // SAFETY: this function is only in the table that starts a `BuiltinAllocator`.
    let allocator = unsafe { this.cast::<BuiltinAllocator>().as_ref() };
    allocator.map_or(ptr::null(), |allocator| ptr::from_ref(&allocator.info).cast())
}

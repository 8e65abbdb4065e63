//! From Rust's results to C's.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use ort_sys::OrtStatusPtr;

use super::status::{Result, Status};
use super::wire::Opaque;

/// What a Rust function returns, where C gets a `Wire`.
pub trait IntoC<Wire> {
    fn into_c(self) -> Result<Wire>;
}

macro_rules! convert {
    ($($rust:ty => $wire:ty = |$it:pat_param| $value:expr;)+) => {$(
        impl IntoC<$wire> for $rust {
            fn into_c(self) -> Result<$wire> {
                let $it = self;
                Ok($value)
            }
        }
    )+};
}

convert! {
    bool => bool = |it| it;
    c_int => c_int = |it| it;
    i64 => i64 = |it| it;
    u32 => u32 = |it| it;
    u64 => u64 = |it| it;
    usize => usize = |it| it;
    bool => c_int = |it| it.into();
    () => OrtStatusPtr = |()| OrtStatusPtr::default();
    Status => OrtStatusPtr = |it| OrtStatusPtr::failure(it);
    &CStr => *const c_char = |it| it.as_ptr();
}

impl IntoC<()> for () {
    fn into_c(self) -> Result<()> {
        Ok(())
    }
}

impl<T> IntoC<*const T> for *const T {
    fn into_c(self) -> Result<Self> {
        Ok(self)
    }
}

impl<T> IntoC<*mut T> for *mut T {
    fn into_c(self) -> Result<Self> {
        Ok(self)
    }
}

/// C owns it, until it calls the type's `Release` function.
impl<Raw, T: Opaque<Raw>> IntoC<*mut Raw> for Box<T> {
    fn into_c(self) -> Result<*mut Raw> {
        Ok(Self::into_raw(self).cast())
    }
}

/// C borrows it from the object that it is a part of.
impl<Raw, T: Opaque<Raw>> IntoC<*const Raw> for &T {
    fn into_c(self) -> Result<*const Raw> {
        Ok(ptr::from_ref(self).cast())
    }
}

impl<Raw, T: IntoC<*const Raw>> IntoC<*const Raw> for Option<T> {
    fn into_c(self) -> Result<*const Raw> {
        self.map_or(Ok(ptr::null()), T::into_c)
    }
}

impl<Wire, T: IntoC<Wire>> IntoC<Wire> for Result<T> {
    fn into_c(self) -> Result<Wire> {
        self?.into_c()
    }
}

/// What a C function returns. One that cannot return a status logs it, and returns zero.
pub trait Reply {
    fn failure(status: Status) -> Self;
}

impl Reply for OrtStatusPtr {
    fn failure(status: Status) -> Self {
        Self(Box::into_raw(Box::new(status)).cast())
    }
}

macro_rules! without_status {
    ($(impl$(<$generic:ident>)? for $wire:ty;)+) => {$(
        impl$(<$generic>)? Reply for $wire {
            fn failure(status: Status) -> Self {
                tracing::error!(target: "opweave", "{status}");
                Self::default()
            }
        }
    )+};
}

without_status! {
    impl for ();
    impl for bool;
    impl for c_int;
    impl for i64;
    impl for u32;
    impl for usize;
    impl<T> for *const T;
    impl<T> for *mut T;
}

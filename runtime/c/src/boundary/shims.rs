//! The C functions themselves, for signatures of any length.

use std::mem::{self, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ort_sys::{OrtErrorCode, OrtStatusPtr};

use super::arguments::{FromC, Out};
use super::results::{IntoC, Reply};
use super::status::{Result, Status, require};
use super::wire::{Declared, Nullable};

/// A C function of the type that the context expects.
///
/// | Form | The C function |
/// |---|---|
/// | `Name = f` | calls `f` with all its arguments |
/// | `Name -> f` | calls `f` with all but the last, which is where it puts the result |
/// | `Name ignored` | checks that its first argument is not null, and succeeds |
/// | `Name missing` | fails with `ORT_NOT_IMPLEMENTED` |
macro_rules! function {
    ($name:ident = $f:expr) => { $crate::boundary::function!(@ $name Calling ($f)) };
    ($name:ident -> $f:expr) => { $crate::boundary::function!(@ $name Producing ($f)) };
    ($name:ident ignored) => { $crate::boundary::function!(@ $name Ignored ()) };
    ($name:ident missing) => { $crate::boundary::function!(@ $name Missing ()) };
    (@ $name:ident $form:ident $arguments:tt) => {{
        struct This;
        impl $crate::boundary::Name for This {
            const NAME: &str = stringify!($name);
        }
        $crate::boundary::$form::shim::<This> $arguments
    }};
}

/// Symbols of the library. Each signature is followed by one of the forms of [`function!`].
macro_rules! export {
    ($(fn $name:ident($($arg:ident: $C:ty),*) -> $Y:ty { $form:tt $function:expr })+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "system" fn $name($($arg: $C),*) -> $Y {
            let shim: unsafe extern "system" fn($($C),*) -> $Y =
                $crate::boundary::function!($name $form $function);
            // SAFETY: the same contract.
            unsafe { shim($($arg),*) }
        }
    )+};
}

pub(crate) use {export, function};

/// What messages call a function. A function pointer has no room for it, so it lives in a type.
pub trait Name {
    const NAME: &str;
}

pub trait Calling<F, Types> {
    fn shim<N: Name>(function: F) -> Self;
}

pub trait Producing<F, Types> {
    fn shim<N: Name>(function: F) -> Self;
}

pub trait Ignored {
    fn shim<N: Name>() -> Self;
}

pub trait Missing {
    fn shim<N: Name>() -> Self;
}

/// Does the work of the C function `name`, and lets neither an error nor a panic escape.
pub fn guard<Wire: Reply>(name: &str, work: impl FnOnce() -> Result<Wire>) -> Wire {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|panic| Err(Status::of_panic(&*panic)))
        .unwrap_or_else(|status| Wire::failure(status.within(name)))
}

/// The arguments of one call, which are converted in order.
#[derive(Default)]
struct Arguments {
    taken: usize,
}

impl Arguments {
    /// # Safety
    ///
    /// As for [`FromC::from_c`].
    unsafe fn take<Wire, T: FromC<Wire>>(&mut self, wire: Wire) -> Result<T> {
        self.taken += 1;
        // SAFETY: the same contract.
        let argument = unsafe { T::from_c(wire) };
        argument.map_err(|status| status.within(format_args!("argument {}", self.taken)))
    }
}

/// The value of a function's own type.
///
/// # Safety
///
/// A value of `F` must have been seen.
unsafe fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a shim cannot hold a closure's captures") };
    // SAFETY: it has no bytes, and may be copied.
    unsafe { mem::zeroed() }
}

/// Each argument has a name, the type that C declares, and the type that Rust takes.
macro_rules! shims {
    ($($arg:ident $C:ident $Rust:ident),*) => {
        impl<F, Value, Y, $($C, $Rust),*> Calling<F, (Value, $($Rust),*)>
            for unsafe extern "system" fn($($C),*) -> Y
        where
            F: Copy + Fn($($Rust),*) -> Value,
            Y: Declared<Wire: Reply>,
            Value: IntoC<Y::Wire>,
            $($C: Declared, $Rust: FromC<$C::Wire>,)*
        {
            fn shim<N: Name>(_: F) -> Self {
                extern "system" fn call<N: Name, F, Value, Y, $($C, $Rust: FromC<$C>),*>(
                    $($arg: $C),*
                ) -> Y
                where
                    F: Copy + Fn($($Rust),*) -> Value,
                    Y: Reply,
                    Value: IntoC<Y>,
                {
                    let _given = &mut Arguments::default();
                    // SAFETY: `shim` was given an `F`, and only C calls this.
                    guard(N::NAME, || unsafe { conjure::<F>()($(_given.take($arg)?),*) }.into_c())
                }
                let call: extern "system" fn($($C::Wire),*) -> Y::Wire =
                    call::<N, F, Value, Y::Wire, $($C::Wire, $Rust),*>;
                // SAFETY: each type is passed like its wire type.
                unsafe { mem::transmute_copy(&call) }
            }
        }

        impl<First: Nullable, Y: Reply, $($C),*> Ignored
            for unsafe extern "system" fn(First, $($C),*) -> Y
        where
            (): IntoC<Y>,
        {
            fn shim<N: Name>() -> Self {
                extern "system" fn call<N: Name, First: Nullable, Y: Reply, $($C),*>(
                    first: First,
                    $(_: MaybeUninit<$C>),*
                ) -> Y
                where
                    (): IntoC<Y>,
                {
                    guard(N::NAME, || {
                        require!(!first.is_null(), "argument 1: it is null");
                        ().into_c()
                    })
                }
                let call: extern "system" fn(First, $(MaybeUninit<$C>),*) -> Y =
                    call::<N, First, Y, $($C),*>;
                // SAFETY: `MaybeUninit` is passed like its content.
                unsafe { mem::transmute_copy(&call) }
            }
        }

        impl<Y: Reply, $($C),*> Missing for unsafe extern "system" fn($($C),*) -> Y {
            fn shim<N: Name>() -> Self {
                extern "system" fn call<N: Name, Y: Reply, $($C),*>($(_: MaybeUninit<$C>),*) -> Y {
                    Y::failure(not_implemented(N::NAME))
                }
                let call: extern "system" fn($(MaybeUninit<$C>),*) -> Y = call::<N, Y, $($C),*>;
                // SAFETY: `MaybeUninit` is passed like its content.
                unsafe { mem::transmute_copy(&call) }
            }
        }
    };
}

/// The function with one more argument, for the result.
macro_rules! producing_shim {
    ($($arg:ident $C:ident $Rust:ident),*) => {
        impl<F, Value, Y, $($C, $Rust),*> Producing<F, (Value, $($Rust),*)>
            for unsafe extern "system" fn($($C,)* *mut Y) -> OrtStatusPtr
        where
            F: Copy + Fn($($Rust),*) -> Value,
            Y: Declared,
            Value: IntoC<Y::Wire>,
            $($C: Declared, $Rust: FromC<$C::Wire>,)*
        {
            fn shim<N: Name>(function: F) -> Self {
                let put = move |$($arg: $Rust,)* out: Out<Y>| out.set(function($($arg),*));
                Calling::<_, (Result<()>, $($Rust,)* Out<Y>)>::shim::<N>(put)
            }
        }
    };
}

/// The shims for these arguments, and for each shorter list.
macro_rules! all_shims {
    () => { shims!(); };
    ($arg:ident $C:ident $Rust:ident $(, $($rest:tt)+)?) => {
        shims!($arg $C $Rust $(, $($rest)+)?);
        producing_shim!($($($rest)+)?);
        all_shims!($($($rest)+)?);
    };
}

all_shims!(
    a A1 A2, b B1 B2, c C1 C2, d D1 D2, e E1 E2, f F1 F2,
    g G1 G2, h H1 H2, i I1 I2, j J1 J2, k K1 K2, l L1 L2
);

fn not_implemented(name: &str) -> Status {
    Status::new(OrtErrorCode::ORT_NOT_IMPLEMENTED, format_args!("opweave does not have {name}"))
}

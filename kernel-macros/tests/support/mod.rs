// A stand-in for what the macro needs of opweave, so that these tests build no GPU code.
// Inputs and attributes are numbers. The crate that includes this calls itself `opweave`.

pub struct Context;
pub struct Tensor(pub i64);
pub struct Host<T>(pub T);
pub type Result<T> = std::result::Result<T, String>;

pub mod __private {
    use super::{Context, Host, Result, Tensor};

    pub type Kernel = &'static Declaration;
    pub type Attributes<'a> = &'a [Option<Vec<i64>>];
    pub type Call = fn(&mut Context, &[i64], Attributes) -> Result<Vec<i64>>;

    pub struct Declaration {
        pub domain: &'static str,
        pub op: &'static str,
        pub since: u32,
        pub until: Option<u32>,
        pub note: &'static str,
        pub is_pure: bool,
        pub function: &'static str,
        pub types: &'static [DataType],
        pub inputs: &'static [Parameter],
        pub attributes: &'static [&'static str],
        pub prepare: Option<fn()>,
        pub check_attributes: fn(Attributes) -> Result<()>,
        pub call: Call,
    }

    #[derive(Debug, PartialEq)]
    pub enum DataType {
        Float16,
        Bfloat16,
        Float32,
        Float64,
        Bool,
    }

    #[derive(Debug, PartialEq)]
    pub struct Parameter {
        pub name: &'static str,
        pub arity: Arity,
        pub host: bool,
    }

    #[derive(Debug, PartialEq)]
    pub enum Arity {
        Required,
        Optional,
        Variadic,
    }

    pub const fn declare(declaration: &'static Declaration) -> Kernel {
        declaration
    }

    pub trait Input: Sized {
        fn read(value: Option<i64>) -> Option<Self>;
    }

    impl Input for Tensor {
        fn read(value: Option<i64>) -> Option<Self> {
            value.map(Self)
        }
    }

    impl Input for Host<i64> {
        fn read(value: Option<i64>) -> Option<Self> {
            value.map(Self)
        }
    }

    impl<T: Input> Input for Option<T> {
        fn read(value: Option<i64>) -> Option<Self> {
            Some(T::read(value))
        }
    }

    pub fn input<T: Input>(_: &mut Context, inputs: &[i64], at: usize, name: &str) -> Result<T> {
        T::read(inputs.get(at).copied()).ok_or(format!("no input {name}"))
    }

    pub fn variadic<T: Input>(
        cx: &mut Context,
        inputs: &[i64],
        first: usize,
        name: &str,
    ) -> Result<Vec<T>> {
        (first..inputs.len()).map(|at| input(cx, inputs, at, name)).collect()
    }

    pub trait Attribute<'a> {
        fn read(value: &'a [i64]) -> Self;
    }

    impl Attribute<'_> for i64 {
        fn read(value: &[i64]) -> Self {
            value[0]
        }
    }

    impl<'a> Attribute<'a> for &'a [i64] {
        fn read(value: &'a [i64]) -> Self {
            value
        }
    }

    pub fn attribute<'a, T: Attribute<'a>>(
        all: Attributes<'a>,
        at: usize,
        name: &str,
    ) -> Result<T> {
        all[at].as_deref().map(T::read).ok_or(format!("no attribute {name}"))
    }

    pub fn attribute_or<'a, T: Attribute<'a>>(
        all: Attributes<'a>,
        at: usize,
        name: &str,
        default: impl FnOnce() -> T,
    ) -> Result<T> {
        Ok(attribute(all, at, name).unwrap_or_else(|_| default()))
    }

    pub trait IntoOutputs {
        fn into_outputs(self) -> Vec<i64>;
    }

    impl IntoOutputs for Tensor {
        fn into_outputs(self) -> Vec<i64> {
            vec![self.0]
        }
    }

    impl IntoOutputs for Vec<i64> {
        fn into_outputs(self) -> Vec<i64> {
            self
        }
    }
}

extern crate self as opweave;
#[macro_use]
extern crate opweave_macros;

mod generated;
mod ops;

mod record {
    pub type Kernel = ();
}

pub mod __private {
    #[derive(Debug)]
    pub struct UnknownName;

    pub trait Named: Sized {
        const KIND: &'static str;

        fn unknown_name(_: &str, _: &[Self]) -> UnknownName {
            UnknownName
        }

        fn unknown_number(_: i64, _: &[Self], _: fn(Self) -> i32) -> UnknownName {
            UnknownName
        }
    }
}

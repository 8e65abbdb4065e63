//! Stands in for opweave-macros, and prints what the compiler expands.

extern crate proc_macro;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn kernel(_: TokenStream, item: TokenStream) -> TokenStream {
    let name = word_after("fn", item);
    println!("kernel {name}");
    format!("pub struct {name} {{}} impl {name} {{ pub const KERNEL: () = (); }}").parse().unwrap()
}

#[proc_macro_derive(Named, attributes(named))]
pub fn named(item: TokenStream) -> TokenStream {
    if !item.to_string().contains("named(skip)") {
        println!("enum {}", word_after("enum", item));
    }
    TokenStream::new()
}

fn word_after(keyword: &str, item: TokenStream) -> String {
    let words = item.into_iter().map(|token| token.to_string());
    words.skip_while(|word| word != keyword).nth(1).unwrap()
}

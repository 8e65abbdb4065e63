//! Writes the `KERNEL` constant beside a kernel's function.

use opweave_grammar::Arguments;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, FnArg, Ident, ItemFn, Result, Signature, Visibility};

use crate::signature::{self, Arity, Parameter, Role};

/// Expands `#[kernel(arguments)] item`.
///
/// After a mistake the function and its `KERNEL` still exist, so that their uses add no errors.
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let error = Error::new(Span::call_site(), "`#[kernel]` belongs on a function with a body");
        return TokenStream::from_iter([error.into_compile_error(), item]);
    };
    let value = declaration(arguments, &function.sig).unwrap_or_else(Error::into_compile_error);
    for parameter in &mut function.sig.inputs {
        if let FnArg::Typed(typed) = parameter {
            typed.attrs.retain(|attribute| !signature::is_marker(attribute));
        }
    }
    if function.sig.receiver().is_some() {
        // `value` is an error, and an `impl` block can hold no struct.
        return quote!(#value #function);
    }

    let name = &function.sig.ident;
    let visibility = match &function.vis {
        Visibility::Inherited => quote!(pub(crate)),
        visibility => quote!(#visibility),
    };
    let doc = format!("The kernel `{}`, ready to be registered.", name.unraw());
    quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        // With braces the struct is only a type, so it can share the function's name.
        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #name {}

        impl #name {
            #[doc = #doc]
            #visibility const KERNEL: ::opweave::__private::Kernel = #value;
        }
    }
}

fn declaration(arguments: TokenStream, signature: &Signature) -> Result<TokenStream> {
    let arguments: Arguments = syn::parse2(arguments)?;
    let parameters = signature::parameters(signature)?;

    let Arguments { domain, since, note, is_pure, .. } = &arguments;
    let op = arguments.operator(&signature.ident);
    let until = match arguments.until {
        Some(until) => quote!(::core::option::Option::Some(#until)),
        None => quote!(::core::option::Option::None),
    };
    let function = signature.ident.unraw().to_string();
    let types = arguments.types.elements().map(|(_, variant)| format_ident!("{variant}"));
    let inputs = parameters.iter().filter_map(describe_input);
    let attributes = || parameters.iter().filter(|parameter| parameter.is_attribute());
    let attribute_names = attributes().map(|attribute| &attribute.name);
    let (attribute_names, prepare) = match attributes().find_map(Parameter::prepared) {
        Some(ty) => (
            quote!(<#ty as ::opweave::__private::Prepare>::ATTRIBUTES),
            quote!(::core::option::Option::Some(::opweave::__private::prepare::<#ty>)),
        ),
        None => (quote!(&[#(#attribute_names),*]), quote!(::core::option::Option::None)),
    };
    let checks = attributes().enumerate().map(|(index, attribute)| {
        let (statement, _) = read(attribute, index);
        statement
    });
    let call = call(signature, &parameters);

    Ok(quote_spanned! {Span::mixed_site()=>
        ::opweave::__private::declare(&::opweave::__private::Declaration {
            domain: #domain,
            op: #op,
            since: #since,
            until: #until,
            note: #note,
            is_pure: #is_pure,
            function: #function,
            types: &[#(::opweave::__private::DataType::#types),*],
            inputs: &[#(#inputs),*],
            attributes: #attribute_names,
            prepare: #prepare,
            check_attributes: |_attributes| {
                #(#checks)*
                ::core::result::Result::Ok(())
            },
            call: |cx, _inputs, _attributes| { #call },
        })
    })
}

fn describe_input(parameter: &Parameter) -> Option<TokenStream> {
    let Parameter { name, role: Role::Input { arity, host }, .. } = parameter else { return None };
    let arity = match arity {
        Arity::Required => quote!(Required),
        Arity::Optional => quote!(Optional),
        Arity::Variadic => quote!(Variadic),
    };
    Some(quote! {
        ::opweave::__private::Parameter {
            name: #name,
            arity: ::opweave::__private::Arity::#arity,
            host: #host,
        }
    })
}

/// Reads every parameter, and calls the function.
fn call(signature: &Signature, parameters: &[Parameter]) -> TokenStream {
    let (mut inputs, mut attributes) = (0, 0);
    let mut statements = TokenStream::new();
    let mut arguments = Vec::new();
    for parameter in parameters {
        let count = if parameter.is_attribute() { &mut attributes } else { &mut inputs };
        let (statement, argument) = read(parameter, *count);
        *count += 1;
        statements.extend(statement);
        arguments.push(argument);
    }
    let function = &signature.ident;
    let span = match &signature.output {
        syn::ReturnType::Type(_, ty) => hygienic(ty),
        syn::ReturnType::Default => hygienic(function),
    };
    quote_spanned! {span=>
        #statements
        let outputs = #function(cx, #(#arguments),*)?;
        ::core::result::Result::Ok(::opweave::__private::IntoOutputs::into_outputs(outputs))
    }
}

/// The statement that reads the input or attribute at `index`, and the argument that passes it on.
fn read(parameter: &Parameter, index: usize) -> (TokenStream, TokenStream) {
    let Parameter { name, ty, role } = parameter;
    let span = hygienic(ty);
    let kind = if parameter.is_attribute() { "attribute" } else { "input" };
    let local = Ident::new(&format!("_{kind}_{index}"), span);
    let value = match role {
        Role::Input { arity: Arity::Variadic, .. } => {
            let statement = quote_spanned! {span=>
                let #local: ::std::vec::Vec<#ty> =
                    ::opweave::__private::variadic(cx, _inputs, #index, #name)?;
            };
            return (statement, quote!(&#local));
        }
        Role::Input { .. } => quote_spanned!(span=> input(cx, _inputs, #index, #name)),
        Role::Attribute { default: None } => {
            quote_spanned!(span=> attribute(_attributes, #index, #name))
        }
        Role::Attribute { default: Some(default) } => {
            // The stated type lets `&[1, 2]` be a slice, and blames a mismatch on the default.
            quote_spanned! {span=>
                attribute_or(_attributes, #index, #name, || {
                    let default: #ty = #default;
                    default
                })
            }
        }
    };
    (quote_spanned!(span=> let #local: #ty = ::opweave::__private::#value?;), quote!(#local))
}

/// A span at which errors point to `tokens`, while local names stay apart from the author's.
fn hygienic(tokens: &impl Spanned) -> Span {
    Span::mixed_site().located_at(tokens.span())
}

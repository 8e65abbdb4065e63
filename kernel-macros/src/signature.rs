//! Reads a kernel's inputs and attributes off its signature.

use opweave_grammar::keys;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{
    Error, Expr, FnArg, GenericArgument, Meta, Pat, PatType, PathArguments, PathSegment, Result,
    ReturnType, Safety, Signature, Type,
};

/// A parameter after the context.
pub struct Parameter<'a> {
    /// The name of the input or attribute, as a model and error messages spell it.
    pub name: String,
    /// The type to read. For a variadic input, that of one element.
    pub ty: &'a Type,
    pub role: Role,
}

pub enum Role {
    Input { arity: Arity, host: bool },
    Attribute { default: Option<Box<Expr>> },
}

pub enum Arity {
    Required,
    Optional,
    Variadic,
}

impl Parameter<'_> {
    pub fn is_attribute(&self) -> bool {
        matches!(self.role, Role::Attribute { .. })
    }

    /// The `T` of an attribute `Prepared<T>`, which stands for all attributes of the node.
    pub fn prepared(&self) -> Option<&Type> {
        argument_of("Prepared", self.ty).filter(|_| self.is_attribute())
    }

    fn is_variadic(&self) -> bool {
        matches!(self.role, Role::Input { arity: Arity::Variadic, .. })
    }
}

/// Whether this is the `#[attr]` that marks a parameter as an attribute.
pub fn is_marker(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("attr")
}

/// The parameters after the context, or the first reason why `signature` is no kernel's.
pub fn parameters(signature: &Signature) -> Result<Vec<Parameter<'_>>> {
    check_qualifiers(signature)?;
    let mut written = signature.inputs.iter().map(|parameter| match parameter {
        FnArg::Typed(typed) => Ok(typed),
        FnArg::Receiver(receiver) => {
            Err(Error::new_spanned(receiver, "a kernel is a free function, without `self`"))
        }
    });

    const NEEDS_CONTEXT: &str = "a kernel's first parameter is `cx: &mut Context`";
    match written.next().transpose()? {
        Some(first) if is_context(first) => {}
        Some(first) => return Err(Error::new_spanned(first, NEEDS_CONTEXT)),
        None => return Err(Error::new(signature.paren_token.span.join(), NEEDS_CONTEXT)),
    }

    let mut parameters = Vec::new();
    for typed in written {
        let typed = typed?;
        let parameter = parameter(typed)?;
        if let Some(message) = conflict(&parameter, &parameters) {
            return Err(Error::new_spanned(&typed.pat, message));
        }
        parameters.push(parameter);
    }
    check_result(signature)?;
    Ok(parameters)
}

fn check_qualifiers(signature: &Signature) -> Result<()> {
    if let Some(keyword) = signature.asyncness {
        let message = "a kernel cannot be `async`: it records steps and never waits for them";
        return Err(Error::new_spanned(keyword, message));
    }
    if let Safety::Unsafe(keyword) = signature.safety {
        return Err(Error::new_spanned(keyword, "a kernel cannot be `unsafe`"));
    }
    if !signature.generics.params.is_empty() {
        let message = "a kernel cannot be generic; list its element types in `types = [..]`";
        return Err(Error::new_spanned(&signature.generics, message));
    }
    Ok(())
}

fn check_result(signature: &Signature) -> Result<()> {
    const NEEDS_RESULT: &str = "a kernel returns a `Result`, as in `-> Result<Tensor>`";
    let ReturnType::Type(_, ty) = &signature.output else {
        return Err(Error::new_spanned(&signature.ident, NEEDS_RESULT));
    };
    match last_segment(ty) {
        Some(segment) if segment.ident.to_string().ends_with("Result") => Ok(()),
        _ => Err(Error::new_spanned(ty, NEEDS_RESULT)),
    }
}

fn is_context(parameter: &PatType) -> bool {
    let Type::Reference(reference) = bare(&parameter.ty) else { return false };
    reference.mutability.is_some()
        && last_segment(&reference.elem).is_some_and(|segment| segment.ident == "Context")
        && !parameter.attrs.iter().any(is_marker)
}

/// Why `new` cannot follow the `earlier` parameters.
fn conflict(new: &Parameter, earlier: &[Parameter]) -> Option<String> {
    let name = &new.name;
    if new.is_attribute() {
        let repeated = earlier.iter().any(|other| other.is_attribute() && other.name == *name);
        return repeated.then(|| format!("the attribute `{name}` is declared twice"));
    }
    let variadic = &earlier.iter().find(|other| other.is_variadic())?.name;
    Some(format!("the input `{name}` cannot follow `{variadic}`, which takes all remaining inputs"))
}

fn parameter(typed: &PatType) -> Result<Parameter<'_>> {
    let Pat::Ident(pattern) = &*typed.pat else {
        return Err(Error::new_spanned(&typed.pat, "a kernel's parameter needs a plain name"));
    };
    if let Type::ImplTrait(ty) = bare(&typed.ty) {
        return Err(Error::new_spanned(ty, "a kernel's parameter needs a concrete type"));
    }
    let name = pattern.ident.unraw().to_string();
    let name = name.strip_prefix('_').unwrap_or(&name).to_owned();

    let mut markers = typed.attrs.iter().filter(|attribute| is_marker(attribute));
    match (markers.next(), markers.next()) {
        (None, _) => input(name, &typed.ty),
        (Some(marker), None) => attribute(name, &typed.ty, marker),
        (_, Some(second)) => Err(Error::new_spanned(second, "`#[attr]` is given twice")),
    }
}

fn input(name: String, ty: &Type) -> Result<Parameter<'_>> {
    let (arity, ty, value) = match (bare(ty), argument_of("Option", ty)) {
        (Type::Reference(reference), _) => match bare(&reference.elem) {
            Type::Slice(slice) if reference.mutability.is_none() => {
                (Arity::Variadic, &*slice.elem, &*slice.elem)
            }
            _ => {
                let message = "an input is taken by value, or as `&[..]` if it is variadic; \
                               an attribute is marked `#[attr]`";
                return Err(Error::new_spanned(ty, message));
            }
        },
        (_, Some(value)) => (Arity::Optional, ty, value),
        (_, None) => (Arity::Required, ty, ty),
    };
    let host = argument_of("Host", value).is_some();
    Ok(Parameter { name, ty, role: Role::Input { arity, host } })
}

fn attribute<'a>(mut name: String, ty: &'a Type, marker: &syn::Attribute) -> Result<Parameter<'a>> {
    let mut default = None;
    if !matches!(marker.meta, Meta::Path(_)) {
        marker.parse_args_with(|input: ParseStream| {
            keys::parse(input, &["default", "name"], |key, input| {
                if key == "name" {
                    name = keys::name(key, input)?;
                } else {
                    default = Some(Box::new(keys::expression(key, input)?));
                }
                Ok(())
            })
        })?;
    }
    Ok(Parameter { name, ty, role: Role::Attribute { default } })
}

/// The `T` of `wrapper<T>`.
fn argument_of<'a>(wrapper: &str, ty: &'a Type) -> Option<&'a Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(argument) => Some(argument),
        _ => None,
    }
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

/// A type without parentheses, or the invisible ones that `macro_rules!` adds.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

//! The templates of generated code and Markdown, embedded so that the installed tool has them.

use anyhow::{Context as _, Result};
use heck::ToSnakeCase;
use tera::{Context, Kwargs, State, Tera};

use crate::markdown;

/// A template's name and text.
#[derive(Clone, Copy)]
pub struct Template(&'static str, &'static str);

macro_rules! embed {
    ($name:literal) => {
        Template($name, include_str!(concat!(env!("TEMPLATES"), "/", $name)))
    };
}

pub const OPERATORS_PAGE: Template = embed!("docs/operators.md.tera");
pub const ENUMS_PAGE: Template = embed!("docs/enums.md.tera");
pub const C_HEADER: Template = embed!("c/opweave.h.tera");
pub const C_NAMES: Template = embed!("rust/c_names.rs.tera");
pub const MODULE: Template = embed!("rust/mod.rs.tera");
pub const NAMES: Template = embed!("rust/names.rs.tera");
pub const ONNX_NAMES: Template = embed!("rust/onnx_names.rs.tera");
pub const OPS: Template = embed!("rust/ops.rs.tera");
pub const REGISTRY: Template = embed!("rust/registry.rs.tera");
pub const PYTHON_TYPES: Template = embed!("python/element_types.py.tera");
pub const WEB_NAMES: Template = embed!("typescript/names.ts.tera");
pub const NEW_KERNEL: Template = embed!("scaffold/kernel.rs.tera");
pub const NEW_TEST: Template = embed!("scaffold/test.rs.tera");
/// It is copied as it is: the runtime renders it.
pub const NEW_SHADER: &str = embed!("scaffold/shader.wgsl.tera").1;

impl Template {
    /// Fills the template in. Its filter `quoted` writes a string literal, `snake` a name in snake
    /// case, and `summary` and `cell` are those of [`markdown`].
    pub fn render(self, context: &Context) -> Result<String> {
        let Self(name, text) = self;
        let mut tera = Tera::new();
        tera.register_filter("quoted", |text: &str, _: Kwargs, _: &State| format!("{text:?}"));
        tera.register_filter("snake", |name: &str, _: Kwargs, _: &State| name.to_snake_case());
        tera.register_filter("summary", |doc: &str, _: Kwargs, _: &State| markdown::summary(doc));
        tera.register_filter("cell", |line: &str, _: Kwargs, _: &State| markdown::cell(line));
        let rendered = tera
            .add_raw_template(name, &text.replace("\r\n", "\n"))
            .and_then(|()| tera.render(name, context))
            .with_context(|| format!("cannot render templates/{name}"))?;
        Ok(format!("{}\n", rendered.trim_end()))
    }
}

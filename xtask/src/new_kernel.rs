//! `new-kernel`: a kernel and its test, from which to start.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use heck::{ToPascalCase, ToSnakeCase};

use crate::files::{self, Generated};
use crate::gen_registry::FAMILIES;
use crate::templates;

const FAMILY_TESTS: &str = "runtime/tests/families";

#[derive(clap::Args)]
pub struct Options {
    /// The operator, as in `HardShrink` or `hard_shrink`
    name: String,
    /// Dispatch a WGSL template, and not a map
    #[arg(long)]
    template: bool,
    /// The operator's domain
    #[arg(long, default_value = "com.example")]
    domain: String,
    /// Its first opset version
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    since: u32,
    /// In a checkout of opweave, its folder under kernels/src/ops [default: contrib]
    #[arg(long)]
    family: Option<String>,
}

/// The files to write. Those that are `new` must not exist.
#[derive(Default)]
struct Changes {
    new: Vec<Generated>,
    extended: Vec<Generated>,
}

impl Options {
    /// Writes a built-in kernel, from the root of the checkout. `operators` are those that exist.
    pub fn write_built_in<'a>(
        &self,
        mut operators: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Result<()> {
        let (name, family) = (self.function()?, self.family.as_deref().unwrap_or("contrib"));
        let (domain, op) = (&*self.domain, self.operator());
        ensure!(!operators.any(|known| known == (domain, &op)), "{domain} {op} has a kernel");
        let tests = Path::new(FAMILY_TESTS).join(format!("{family}.rs"));
        let folder = Path::new(FAMILIES).join(family);
        ensure!(
            folder.is_dir() && tests.is_file(),
            "a family is a folder in {FAMILIES} and a file in {FAMILY_TESTS}, and {family:?} is not"
        );

        let context = self.context(Some(family))?;
        let mut changes = Changes::default();
        changes.create(folder.join(format!("{name}.rs")), templates::NEW_KERNEL.render(&context)?);
        let shader = Path::new("templates/wgsl").join(family).join(format!("{name}.wgsl.tera"));
        if self.template {
            changes.create(shader, templates::NEW_SHADER.into());
        }
        changes.extend(tests, &templates::NEW_TEST.render(&context)?)?;
        changes.write()?;
        eprintln!("test it with `cargo xtask test --rust --test families {name}`");
        if self.template {
            eprintln!("give the template a node in kernels/tests/translation/nodes.rs");
        }
        Ok(())
    }

    /// Writes a module of the crate that the current folder belongs to.
    pub fn write_in_own_crate(&self) -> Result<()> {
        ensure!(self.family.is_none(), "--family is for a checkout of opweave");
        let (name, start) = (self.function()?, std::env::current_dir()?);
        let package = start.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        let source = package.context("this task runs inside a crate")?.join("src");
        let mut roots = ["lib.rs", "main.rs"].into_iter().map(|file| source.join(file));
        let root = roots.find(|file| file.is_file());
        let root =
            root.with_context(|| format!("{} has no lib.rs or main.rs", source.display()))?;

        let mut changes = Changes::default();
        let kernel = templates::NEW_KERNEL.render(&self.context(None)?)?;
        changes.create(source.join(format!("{name}.rs")), kernel);
        let shader = source.join(format!("{name}.wgsl.tera"));
        if self.template {
            changes.create(shader, templates::NEW_SHADER.into());
        }
        changes.extend(root, &format!("pub mod {name};\n"))?;
        changes.write()?;
        eprintln!("test it with `cargo test {name}`");
        Ok(())
    }

    fn function(&self) -> Result<String> {
        let name = self.name.to_snake_case();
        let is_plain = self.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_identifier = syn::parse_str::<syn::Ident>(&name).is_ok();
        ensure!(is_plain && is_identifier, "{:?} cannot name a function", self.name);
        Ok(name)
    }

    /// A name that has capitals keeps them, as `LSTM` must.
    fn operator(&self) -> String {
        let is_spelled_out = self.name.starts_with(char::is_uppercase);
        if is_spelled_out { self.name.clone() } else { self.name.to_pascal_case() }
    }

    fn context(&self, family: Option<&str>) -> Result<tera::Context> {
        let (name, op) = (self.function()?, self.operator());
        Ok(tera::context! {
            names_op => &(op != name.to_pascal_case()), name => &name, op => &op, family => &family,
            domain => &self.domain, since => &self.since, has_template => &self.template
        })
    }
}

impl Changes {
    fn create(&mut self, path: PathBuf, text: String) {
        self.new.push(Generated { path, text });
    }

    fn extend(&mut self, path: PathBuf, more: &str) -> Result<()> {
        let old =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let text = format!("{}\n\n{more}", old.trim_end()).trim_start().to_owned();
        self.extended.push(Generated { path, text });
        Ok(())
    }

    fn write(self) -> Result<()> {
        for Generated { path, .. } in &self.new {
            ensure!(!path.exists(), "{} exists; nothing was written", path.display());
        }
        files::write(&self.new).and_then(|()| files::write(&self.extended))
    }
}

//! Renders a shader's template together with the declarations that it relies on.

use std::sync::LazyLock;

use serde::Serialize;
use tera::Tera;

use super::link::Module;
use super::print::{self, Printer};
use crate::compile::Shader;
use crate::compile::shader::{BufferForm, Lanes, LeafForm, PortForm, PortKind};
use crate::host::Op;
use crate::ir::{Action, Transfer, embed};
use crate::types::{DataType, Result, error};

const INTERFACE: &str = "interface";

static ENGINE: LazyLock<Result<Tera, String>> = LazyLock::new(|| {
    let mut tera = Tera::default();
    let shared = [
        ("components", embed!("shared/components.wgsl.tera")),
        ("attention", embed!("shared/attention.wgsl.tera")),
        ("codes", embed!("shared/codes.wgsl.tera")),
        ("fragments", embed!("shared/fragments.wgsl.tera")),
        ("gemm", embed!("shared/gemm.wgsl.tera")),
        ("pages", embed!("shared/pages.wgsl.tera")),
        ("matvec", embed!("shared/matvec.wgsl.tera")),
        ("storage", embed!("shared/storage.wgsl.tera")),
        ("winograd", embed!("shared/winograd.wgsl.tera")),
        (INTERFACE, embed!("shared/interface.wgsl.tera")),
    ];
    tera.add_raw_templates(shared).map_err(|error| error.to_string())?;
    Ok(tera)
});

impl Shader {
    /// The WGSL, whose entry point is `main`.
    pub fn wgsl(&self) -> Result<String> {
        self.render().map_err(|cause| {
            error!(Device, "the template {} does not render: {cause}", self.name())
        })
    }

    fn render(&self) -> Result<String, String> {
        let tera = ENGINE.as_ref()?;
        let mut printer = Printer::default();
        let buffers: Vec<_> =
            (0..self.buffers.len()).map(|id| BufferView::new(self, id, &mut printer)).collect();
        let ports: Vec<_> =
            (0..self.ports.len()).map(|id| PortView::new(self, id, &mut printer)).collect();
        let mut uniforms = Vec::new();
        self.for_each_word(|word| {
            let r#type = print::value_type(word.dtype(self));
            uniforms.push(FieldView { name: word.name(self), r#type });
        });

        let mut variables = tera::Context::new();
        variables.insert("buffers", &buffers);
        ports.iter().for_each(|port| variables.insert(port.name, port));
        self.constants.iter().for_each(|(name, value)| variables.insert(*name, &value.0));
        let main = tera.render_str(self.template.source, &variables, false);

        let status = self.has_checks.then(|| self.pages().sum::<usize>());
        let divisors: Vec<_> = self.all_divisors().map(|it| it.word().name(self)).collect();
        let variables = tera::context! {
            divisors => &divisors, has_u64 => &self.has_u64,
            buffers => &buffers, ports => &ports, uniforms => &uniforms, status => &status,
            fuses_fma => &self.floats.fuses_fma, browser_subgroups => &self.has_browser_subgroups,
            varies => &self.constants.contains(&("varies", true.into()))
        };
        let interface = tera.render(INTERFACE, &variables);
        let text = main.and_then(|main| Ok(main + "\n" + &interface?));
        let text = text.map_err(|error| error.to_string())?;

        let mut module = Module::parse(&text);
        module.imports.extend(printer.imports.iter().map(String::as_str));
        if !self.template.is_builtin {
            module.offer_everything(self.floats.has_f16);
        }
        module.link()
    }
}

#[derive(Serialize)]
struct FieldView {
    name: String,
    r#type: &'static str,
}

#[derive(Serialize)]
struct BufferView {
    id: usize,
    /// Of its first page.
    binding: usize,
    pages: u32,
    bits: Option<usize>,
    #[serde(flatten)]
    types: Types,
    writable: bool,
    quads: bool,
    atomic: bool,
    octets: bool,
    /// Whether its quads convert through WGSL's own `f16`.
    native: bool,
    decode: Option<String>,
    encode: Option<String>,
}

impl BufferView {
    fn new(shader: &Shader, id: usize, printer: &mut Printer) -> Self {
        let BufferForm { dtype, writable, transfer, pages } = shader.buffers[id];
        let is_packed = dtype.bits() < Some(32);
        Self {
            id,
            binding: 1 + shader.pages().take(id).sum::<usize>(),
            pages,
            bits: dtype.bits(),
            types: Types::of(dtype),
            writable,
            quads: transfer.has_quads(),
            atomic: transfer == Transfer::Atomic,
            octets: transfer == Transfer::Octets,
            native: shader.floats.converts_f16 && dtype == DataType::Float16,
            decode: is_packed.then(|| printer.decode(dtype, "bits")),
            encode: (is_packed && writable).then(|| printer.encode(dtype, "value")),
        }
    }
}

#[derive(Serialize)]
struct Types {
    r#type: &'static str,
    quad: String,
}

impl Types {
    fn of(dtype: DataType) -> Self {
        Self { r#type: print::value_type(dtype), quad: print::quad_type(dtype) }
    }
}

/// What templates know of an input, an output or a function.
#[derive(Serialize)]
struct PortView {
    name: &'static str,
    kind: &'static str,
    quads: bool,
    octets: bool,
    /// Whether it reads quads of `float16` as they are stored, so that it can put off decoding them.
    plain_halves: bool,
    /// Of the value that the template reads or writes.
    #[serde(flatten)]
    types: Types,
    /// Of the value after any fused maps.
    result: Types,
    arguments: Vec<&'static str>,
    leaves: Vec<LeafView>,
    body: Vec<String>,
    /// The number in the names of the functions that store it.
    buffer: Option<u8>,
    /// If it has any, those functions are its own, and call those of these buffers.
    targets: Vec<u8>,
    own_buffer: Option<u8>,
    in_place: bool,
    has_checks: bool,
}

impl PortView {
    fn new(shader: &Shader, id: usize, printer: &mut Printer) -> Self {
        let port = &shader.ports[id];
        let written = port.instructions.iter().find(|step| step.action == Action::Argument(0));
        let written = written.map_or(port.dtype(), |step| step.dtype);
        let (kind, dtype, arguments, buffer, in_place) = match port.kind {
            PortKind::Input => ("input", port.dtype(), &[][..], None, false),
            PortKind::Output { buffer, in_place } => {
                ("output", written, &[written][..], Some(buffer), in_place)
            }
            PortKind::Epilogue => ("output", written, &[written][..], None, false),
            PortKind::Function { ref parameters } => {
                ("function", port.dtype(), &parameters[..], None, false)
            }
        };
        let forwarding = shader.forwarding.filter(|forwarding| forwarding.port == id);
        let targets = forwarding.map_or(&[][..], |it| &shader.ports[it.first_target..]);
        let target = |port: &PortForm| match port.kind {
            PortKind::Output { buffer, .. } => Some(buffer),
            _ => None,
        };
        let is_plain_half = |leaf: &LeafForm| {
            let dtype = leaf.buffer.map(|id| shader.buffers[usize::from(id)].dtype);
            leaf.lanes == Lanes::Adjacent && dtype == Some(DataType::Float16)
        };
        Self {
            name: port.name,
            kind,
            quads: port.transfer.has_quads(),
            octets: port.transfer == Transfer::Octets,
            plain_halves: port.instructions.len() == 1 && port.leaves.iter().any(is_plain_half),
            types: Types::of(dtype),
            result: Types::of(port.dtype()),
            arguments: arguments.iter().copied().map(print::value_type).collect(),
            leaves: port.leaves.iter().map(|&leaf| LeafView::new(shader, leaf)).collect(),
            body: printer.body(shader, id),
            buffer: forwarding.map_or(buffer, |_| Some(shader.buffers.len() as u8)),
            targets: targets.iter().filter_map(target).collect(),
            own_buffer: buffer,
            in_place,
            has_checks: port
                .instructions
                .iter()
                .any(|step| matches!(step.action, Action::Apply(Op::Require, _))),
        }
    }
}

#[derive(Serialize)]
struct LeafView {
    #[serde(flatten)]
    form: LeafForm,
    /// Whether the port's function is given the element. If not, it is given the place.
    loaded: bool,
    #[serde(flatten)]
    types: Types,
}

impl LeafView {
    fn new(shader: &Shader, form: LeafForm) -> Self {
        let loaded = form.buffer.filter(|_| !form.gathered);
        let dtype = loaded.map_or(DataType::Uint32, |id| shader.buffers[usize::from(id)].dtype);
        Self { form, loaded: loaded.is_some(), types: Types::of(dtype) }
    }
}

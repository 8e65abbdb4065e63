//! Kernels whose dispatch a JavaScript function describes.

use js_sys::{Array, Function};
use opweave::kernel::{
    self, Arity, Attribute, Context, Dispatch, Shape, Tensor, error, intern, intern_template,
};
use wasm_bindgen::prelude::*;

use crate::Result;

/// A kernel that `lib/kernel.ts` has declared. It lives as long as the module.
#[wasm_bindgen]
pub struct Kernel(pub(crate) kernel::Kernel);

#[wasm_bindgen]
impl Kernel {
    /// `signature` is a list of settings, and `describe` gives one for a node's inputs and attributes.
    /// A setting is an array of its kind, a name, and values.
    #[wasm_bindgen(constructor)]
    pub fn new(
        domain: &str,
        op: &str,
        since: u32,
        #[wasm_bindgen(unchecked_param_type = "unknown[][]")] signature: Array,
        wgsl: &str,
        #[wasm_bindgen(
            unchecked_param_type = "(inputs: never[], attributes: never[]) => unknown[][]"
        )]
        describe: Function,
    ) -> Result<Self> {
        let mut builder = kernel::Kernel::builder(domain, op, since);
        for setting in signature.iter().map(Setting::new) {
            let (name, flag) = (setting.name(), setting.value().is_truthy());
            builder = match &*setting.text(0) {
                "type" => builder.accept(name)?,
                "input" => {
                    builder.input(name, if flag { Arity::Required } else { Arity::Optional })
                }
                "attribute" => builder.attribute(name, flag),
                "pure" => builder.pure(flag),
                _ => builder.until(setting.number() as u32),
            };
        }
        let template = intern_template(op, wgsl);
        let kernel = builder.build(move |cx: &mut Context, inputs, attributes| {
            let forms: Array =
                inputs.iter().map(|it| it.as_ref().map(form).unwrap_or_default()).collect();
            let attributes: Array =
                attributes.iter().map(attribute).collect::<kernel::Result<_>>()?;
            let settings = describe
                .call2(&JsValue::NULL, &forms, &attributes)
                .map_err(|thrown| error!("{}", thrown.as_string().unwrap_or_default()))?;
            let settings: Array = settings.unchecked_into();
            let apply = |dispatch, setting| Setting::new(setting).apply(dispatch, inputs);
            settings.iter().try_fold(cx.dispatch(template), apply)?.run_all()
        });
        Ok(Self(kernel?))
    }

    /// Another handle, for a session to use up.
    pub fn share(&self) -> Self {
        Self(self.0)
    }
}

/// Its type and its sizes.
fn form(tensor: &Tensor) -> JsValue {
    let sizes: Array = tensor.shape().iter().map(|&size| JsValue::from(size)).collect();
    Array::of2(&tensor.dtype().as_str().into(), &sizes).into()
}

fn attribute(attribute: &Option<Attribute>) -> kernel::Result<JsValue> {
    let list = |items: &mut dyn Iterator<Item = JsValue>| items.collect::<Array>().into();
    Ok(match attribute {
        None => JsValue::UNDEFINED,
        Some(Attribute::Float(value)) => (*value).into(),
        Some(Attribute::Int(value)) => (*value as f64).into(),
        Some(Attribute::Text(text)) => text.into(),
        Some(Attribute::Floats(values)) => list(&mut values.iter().map(|&it| it.into())),
        Some(Attribute::Ints(values)) => list(&mut values.iter().map(|&it| (it as f64).into())),
        Some(Attribute::Texts(texts)) => list(&mut texts.iter().map(JsValue::from)),
        Some(_) => return Err(error!(Unsupported, "an attribute is neither numbers nor text")),
    })
}

/// `lib/kernel.ts` has checked its values.
struct Setting(Array);

impl Setting {
    fn new(items: JsValue) -> Self {
        Self(items.unchecked_into())
    }

    fn text(&self, position: u32) -> String {
        self.0.get(position).as_string().unwrap_or_default()
    }

    fn name(&self) -> &'static str {
        intern(&self.text(1))
    }

    fn value(&self) -> JsValue {
        self.0.get(2)
    }

    fn number(&self) -> f64 {
        self.value().as_f64().unwrap_or_default()
    }

    fn shape(&self) -> Shape {
        let sizes: Array = self.value().unchecked_into();
        sizes.iter().map(|size| size.as_f64().unwrap_or_default() as usize).collect()
    }

    fn apply<'cx>(
        &self,
        dispatch: Dispatch<'cx>,
        inputs: &[Option<Tensor>],
    ) -> kernel::Result<Dispatch<'cx>> {
        let (name, number) = (self.name(), self.number());
        let input = self.0.get(3).as_f64().and_then(|at| inputs.get(at as usize)?.as_ref());
        Ok(match (&*self.text(0), input) {
            ("input", Some(input)) => dispatch.input(name, input.broadcast_to(&self.shape())?),
            ("output", Some(model)) => dispatch.output(name, model.shape(), model.dtype()),
            ("output", None) => {
                let dtype = self.text(3).parse().map_err(|unknown| error!("{unknown}"))?;
                dispatch.output(name, self.shape(), dtype)
            }
            ("float", _) => dispatch.uniform(name, number as f32),
            ("integer", _) => dispatch.uniform(name, number as i32),
            ("size", _) => dispatch.uniform(name, number as u32),
            ("shape", _) => dispatch.shape(name, &self.shape()),
            ("boolean", _) => dispatch.constant(name, self.value().is_truthy()),
            ("number", _) => dispatch.constant(name, number as usize),
            ("string", _) => dispatch.constant(name, intern(&self.text(2))),
            ("workgroups", _) => dispatch.workgroups(number as usize),
            _ => dispatch.threads(number as usize),
        })
    }
}

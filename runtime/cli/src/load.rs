//! The slow steps that the commands share.

use std::path::Path;

use anyhow::Result;
use opweave::{Device, Model, Session, SessionBuilder};

use crate::Options;
use crate::terminal::with_spinner;

/// Reads a model, which needs no GPU.
pub fn model(path: &Path) -> Result<Model> {
    Ok(with_spinner("reading the model", || Model::open(path))?)
}

/// Opens the device that `--device` names, or the default one.
pub fn device(options: &Options) -> Result<Device> {
    let mut builder = Device::builder();
    if let Some(adapter) = &options.device {
        builder = builder.adapter(adapter);
    }
    if options.require_hardware {
        builder = builder.require_hardware(true);
    }
    Ok(builder.open()?)
}

/// Makes a model ready to run on a device.
pub fn session(model: Model, device: Device, options: &Options) -> Result<Session> {
    build(builder(device, options), model)
}

pub fn build(builder: SessionBuilder, model: Model) -> Result<Session> {
    Ok(with_spinner("loading the model", || builder.build(model))?)
}

/// The settings of every session.
pub fn builder(device: Device, options: &Options) -> SessionBuilder {
    let builder = Session::builder().device(device).float16_products(options.float16_products);
    options.float32.iter().fold(builder, SessionBuilder::keep_in_float32)
}

//! Reads ONNX files. Nothing else in the runtime knows protobuf.

mod attribute;
mod external;
mod file;
mod lower;
mod proto;
mod tensor;
mod types;

use bytes::Bytes;
use opweave_kernels::{Allowance, Result, ensure, error};
use prost::Message;

pub(crate) use self::external::ExternalData;
pub(crate) use self::file::read;
pub(crate) use self::tensor::{decode_tensor, decode_value};
use crate::Limits;
use crate::model::{Contents, Metadata};

/// The newest version of the default domain that the kernels were written against.
const LATEST_OPSET: u32 = 29;
/// Sparse weights are filled in. All of them share one allowance, which grows with the file.
const SPARSE_ELEMENTS_PER_BYTE: usize = 16;

/// Parses a model.
pub(crate) fn load(bytes: Bytes, external: ExternalData, limits: Limits) -> Result<Contents> {
    let model = proto::Model::decode(bytes.clone());
    let model = model.map_err(|cause| file::diagnose(&bytes, Some(&cause)))?;
    let graph = model.graph.as_ref().ok_or_else(|| file::diagnose(&bytes, None))?;

    let opsets = opsets(&model.opset_import)?;
    let earned = bytes.len().saturating_mul(SPARSE_ELEMENTS_PER_BYTE);
    let module = Allowance::new(limits.host_elements.saturating_add(earned))
        .pay_for(|| lower::lower(&model, graph, &opsets, external, limits))?;

    let (mut inputs, mut overridable) = (Vec::new(), Vec::new());
    for (declared, &value) in graph.input.iter().zip(&module.graphs[0].inputs) {
        match module.constant(value) {
            None => inputs.push((types::value_info(declared)?, value)),
            // Up to IR version 3 every initializer had to be listed, without being an input.
            Some(_) if model.ir_version < 4 => {}
            Some(_) => overridable.push((types::value_info(declared)?, value)),
        }
    }
    let (inputs, input_values) = inputs.into_iter().chain(overridable.clone()).unzip();
    Ok(Contents {
        inputs,
        input_values,
        overridable: overridable.len(),
        outputs: graph.output.iter().map(types::value_info).collect::<Result<_>>()?,
        metadata: metadata(&model, graph),
        opsets,
        module,
        limits,
    })
}

fn opsets(imports: &[proto::OperatorSetId]) -> Result<Vec<(String, u32)>> {
    let opset = |import: &proto::OperatorSetId| {
        let (domain, version) = (domain_name(&import.domain), import.version);
        ensure!(
            domain != "ai.onnx" || version <= LATEST_OPSET.into(),
            Unsupported,
            "the model needs opset {version} of ai.onnx, and the newest known is {LATEST_OPSET}; \
             export it for an older opset, or update opweave"
        );
        let version = u32::try_from(version)
            .map_err(|_| error!(InvalidModel, "opset {version} of {domain:?} is no version"))?;
        Ok((domain.to_owned(), version))
    };
    imports.iter().map(opset).collect()
}

fn domain_name(domain: &str) -> &str {
    if domain.is_empty() { "ai.onnx" } else { domain }
}

fn metadata(model: &proto::Model, graph: &proto::Graph) -> Metadata {
    let property = |entry: &proto::Entry| (text(&entry.key), text(&entry.value));
    Metadata {
        producer_name: text(&model.producer_name),
        producer_version: text(&model.producer_version),
        graph_name: text(&graph.name),
        graph_description: text(&graph.doc_string),
        domain: text(&model.domain),
        description: text(&model.doc_string),
        version: model.model_version,
        ir_version: model.ir_version,
        properties: model.metadata_props.iter().map(property).collect(),
    }
}

/// Prose in a model is not always UTF-8, and is no reason to refuse it.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

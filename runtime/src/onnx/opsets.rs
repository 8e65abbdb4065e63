//! The versions at which a model or a function imports its domains.

use opweave_kernels::{Result, ensure, error};

use super::proto;

/// The newest version of the default domain that the kernels were written against.
const LATEST_OPSET: u32 = 29;

pub(super) fn opsets(imports: &[proto::OperatorSetId]) -> Result<Vec<(String, u32)>> {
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

pub(super) fn domain_name(domain: &str) -> &str {
    if domain.is_empty() { "ai.onnx" } else { domain }
}

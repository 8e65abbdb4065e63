//! The versions at which a model or a function imports its domains.

use opweave_kernels::{Result, bail, ensure, error};
use rustc_hash::FxHashMap;

use super::proto;
use crate::graph::{Operator, STANDARD_DOMAIN};

/// The newest version of the default domain that the kernels were written against.
const LATEST_OPSET: u32 = 29;
/// The same for the domain of classical machine learning.
const LATEST_ML_OPSET: (&str, u32) = ("ai.onnx.ml", 5);
/// ONNX Runtime's domains. Each has one version, which its tools often forget to import.
const IMPLIED_DOMAINS: [&str; 2] = ["com.microsoft", "com.microsoft.nchwc"];

/// The imports of a model or of a function.
pub(super) struct Opsets<'a> {
    /// Each version with the position of its domain's first import.
    versions: FxHashMap<&'a str, (u32, usize)>,
    /// A function falls back on those of its caller.
    outer: Option<&'a Opsets<'a>>,
}

impl<'a> Opsets<'a> {
    /// Of a domain that is imported more than once, the highest version counts, as ONNX says.
    pub fn new(imports: &'a [proto::OperatorSetId], outer: Option<&'a Self>) -> Result<Self> {
        let mut versions = FxHashMap::default();
        for (position, import) in imports.iter().enumerate() {
            let (domain, version) = (domain_name(&import.domain), import.version);
            if domain == STANDARD_DOMAIN {
                ensure_known(domain, version, LATEST_OPSET)?;
            }
            let version = u32::try_from(version)
                .map_err(|_| error!(InvalidModel, "opset {version} of {domain:?} is no version"))?;
            let (highest, _) = versions.entry(domain).or_insert((version, position));
            *highest = version.max(*highest);
        }
        Ok(Self { versions, outer })
    }

    /// Each domain once, in the order of the imports.
    pub fn list(&self) -> Vec<(String, u32)> {
        let mut imports: Vec<_> = self.versions.iter().collect();
        imports.sort_by_key(|&(_, &(_, position))| position);
        imports.into_iter().map(|(&domain, &(version, _))| (domain.into(), version)).collect()
    }

    pub fn version(&self, domain: &str) -> Option<u32> {
        let own = self.versions.get(domain).map(|&(version, _)| version);
        own.or_else(|| self.outer?.version(domain))
    }

    pub fn operator(&self, domain: &str, name: &str) -> Result<Operator> {
        let implied = IMPLIED_DOMAINS.contains(&domain).then_some(1);
        let Some(opset) = self.version(domain).or(implied) else {
            bail!(
                InvalidModel,
                "the model uses {name:?} but imports no opset of its domain {domain:?}"
            )
        };
        // Tools import this domain into models that never use it, so it is checked only here.
        if domain == LATEST_ML_OPSET.0 {
            ensure_known(domain, opset.into(), LATEST_ML_OPSET.1)?;
        }
        Ok(Operator::new(domain, name, opset))
    }
}

pub(super) fn domain_name(domain: &str) -> &str {
    if domain.is_empty() { STANDARD_DOMAIN } else { domain }
}

fn ensure_known(domain: &str, version: i64, latest: u32) -> Result<()> {
    ensure!(
        version <= latest.into(),
        Unsupported,
        "the model needs opset {version} of {domain}, and the newest known is {latest}; \
         export it for an older opset, or update opweave"
    );
    Ok(())
}

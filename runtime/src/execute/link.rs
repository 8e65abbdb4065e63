//! Finds the pipelines and the weights that an outline names.

use std::sync::{Arc, Weak};

use opweave_kernels::Result;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::request::Request;
use super::weights::Weights;
use crate::gpu::{Device, Pipeline, Region};
use crate::plan::{Outline, Program};

/// The GPU objects of an outline that never change, in its order.
pub(super) struct Link {
    pub pipelines: Vec<Arc<Pipeline>>,
    pub weights: Vec<Region>,
    /// [That of the weights](Weights::generation) when it was made.
    pub generation: u64,
}

/// What all runs of a session share on the GPU.
pub(super) struct Linker {
    device: Device,
    pub weights: Weights,
    /// For as long as a plan has the outline. The latest is last.
    links: Mutex<Vec<(Weak<Outline>, Arc<Link>)>>,
    /// By id. A run that depends on data keeps no plan, and the device only a few pipelines.
    pipelines: Mutex<FxHashMap<u64, Arc<Pipeline>>>,
}

impl Linker {
    /// Far more than a model needs.
    const MAX_PIPELINES: usize = 2048;

    pub fn new(device: Device) -> Self {
        let (weights, links, pipelines) = Default::default();
        Self { device, weights, links, pipelines }
    }

    /// A link that has been made before.
    pub fn find(&self, outline: &Arc<Outline>) -> Option<Arc<Link>> {
        let links = self.links.lock();
        let (_, link) = links.iter().rfind(|(own, _)| own.as_ptr() == Arc::as_ptr(outline))?;
        (link.generation == self.weights.generation()).then(|| link.clone())
    }

    /// Compiles the shaders and uploads the weights that are not there yet.
    pub async fn link(&self, outline: &Arc<Outline>, request: &Request<'_>) -> Result<Arc<Link>> {
        let (pipelines, (weights, generation)) = self.load(outline, request).await?;
        let link = Arc::new(Link { pipelines, weights, generation });
        self.prune();
        self.links.lock().push((Arc::downgrade(outline), link.clone()));
        Ok(link)
    }

    async fn load(
        &self,
        outline: &Outline,
        request: &Request<'_>,
    ) -> Result<(Vec<Arc<Pipeline>>, (Vec<Region>, u64))> {
        let (gpu, program) = (self.device.gpu(), &request.planner.program);
        let upload = || self.weights.get(gpu, &outline.weights, &program.limits, request.interrupt);
        // A first run has much of both to do.
        #[cfg(not(target_family = "wasm"))]
        if self.weights.bytes() == 0 && !outline.weights.is_empty() {
            let compile = || pollster::block_on(self.compile(outline, program));
            let (pipelines, weights) = crate::gpu::side_by_side(compile, upload);
            return Ok((pipelines?, weights?));
        }
        Ok((self.compile(outline, program).await?, upload()?))
    }

    /// Drops the links that nobody will ask for, and those that keep shed weights alive.
    pub fn prune(&self) {
        let generation = self.weights.generation();
        let mut links = self.links.lock();
        links.retain(|(outline, link)| outline.strong_count() > 0 && link.generation == generation);
    }

    async fn compile(&self, outline: &Outline, program: &Program) -> Result<Vec<Arc<Pipeline>>> {
        let shaders: Vec<_> = outline.shaders.iter().map(|(shader, _)| shader).collect();
        let compiled = self.device.pipelines(&shaders).await.into_iter().zip(&outline.shaders);
        let pipelines = compiled
            .map(|(result, (_, nodes))| result.map_err(|error| program.blame(error, nodes)))
            .collect::<Result<Vec<_>>>()?;

        let mut kept = self.pipelines.lock();
        if kept.len() > Self::MAX_PIPELINES {
            kept.clear();
        }
        kept.extend(pipelines.iter().map(|pipeline| (pipeline.id, pipeline.clone())));
        Ok(pipelines)
    }
}

impl Drop for Linker {
    fn drop(&mut self) {
        self.links.get_mut().clear();
        self.pipelines.get_mut().clear();
        self.device.trim_pipelines();
    }
}

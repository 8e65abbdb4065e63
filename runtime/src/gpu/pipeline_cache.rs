//! The pipelines of a device: those that its sessions hold, and the most recent of the others.

use std::sync::Arc;

use async_lock::OnceCell;
use opweave_kernels::{Result, Shader};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::connection::Gpu;
use super::pipeline::Pipeline;

/// Of those that nobody holds, it keeps `MAX_UNUSED`: enough to open most models again without
/// compiling. A driver takes up to a megabyte for each.
#[derive(Default)]
pub(super) struct PipelineCache<const MAX_UNUSED: usize = 64>(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    by_shader: FxHashMap<Shader, Entry>,
    clock: u64,
}

struct Entry {
    cell: Cell,
    last_use: u64,
}

/// Of two threads that need one shader, the second waits for the first to compile it.
type Cell = Arc<OnceCell<Arc<Pipeline>>>;

impl<const MAX_UNUSED: usize> PipelineCache<MAX_UNUSED> {
    pub async fn get(&self, gpu: &Gpu, shaders: &[&Shader]) -> Vec<Result<Arc<Pipeline>>> {
        let cells = self.cells(shaders);
        #[cfg(not(target_family = "wasm"))]
        let failures = compile_in_parallel(gpu, shaders, &cells);
        #[cfg(target_family = "wasm")]
        let failures = vec![None; cells.len()];

        let mut pipelines = Vec::with_capacity(cells.len());
        for ((cell, shader), failure) in cells.iter().zip(shaders).zip(failures) {
            pipelines.push(match failure {
                Some(error) => Err(error),
                None => fill(gpu, cell, shader).await.cloned(),
            });
        }
        self.trim();
        pipelines
    }

    /// Frees the pipelines that nobody holds, but for the most recent.
    pub fn trim(&self) {
        let by_shader = &mut self.0.lock().by_shader;
        if by_shader.len() <= MAX_UNUSED {
            return;
        }
        let unused = by_shader.values().filter(|entry| entry.is_unused());
        let mut last_uses: Vec<_> = unused.map(|entry| entry.last_use).collect();
        if let Some(excess) = last_uses.len().checked_sub(MAX_UNUSED + 1) {
            let (_, &mut newest_to_go, _) = last_uses.select_nth_unstable(excess);
            by_shader.retain(|_, entry| entry.last_use > newest_to_go || !entry.is_unused());
        }
    }

    fn cells(&self, shaders: &[&Shader]) -> Vec<Cell> {
        let Entries { by_shader, clock } = &mut *self.0.lock();
        let cell = |&shader: &&Shader| {
            *clock += 1;
            if let Some(entry) = by_shader.get_mut(shader) {
                entry.last_use = *clock;
                return entry.cell.clone();
            }
            let cell = Cell::default();
            by_shader.insert(shader.clone(), Entry { cell: cell.clone(), last_use: *clock });
            cell
        };
        shaders.iter().map(cell).collect()
    }
}

impl Entry {
    fn is_unused(&self) -> bool {
        Arc::strong_count(&self.cell) == 1
            && self.cell.get().is_none_or(|pipeline| Arc::strong_count(pipeline) == 1)
    }
}

async fn fill<'a>(gpu: &Gpu, cell: &'a Cell, shader: &Shader) -> Result<&'a Arc<Pipeline>> {
    cell.get_or_try_init(async || Pipeline::compile(gpu, shader).await.map(Arc::new)).await
}

/// Fills the cells, and gives the error of each that stays empty. A driver takes up to half a
/// second for one shader, and compiles on the calling thread.
#[cfg(not(target_family = "wasm"))]
fn compile_in_parallel(
    gpu: &Gpu,
    shaders: &[&Shader],
    cells: &[Cell],
) -> Vec<Option<opweave_kernels::Error>> {
    use std::time::Instant;

    let mut failures = vec![None; cells.len()];
    let all = cells.iter().zip(shaders).zip(&mut failures);
    let missing: Vec<_> = all.filter(|((cell, _), _)| !cell.is_initialized()).collect();
    let (count, start) = (missing.len(), Instant::now());
    super::threads::for_each_slow(missing, |((cell, shader), failure)| {
        let start = Instant::now();
        *failure = pollster::block_on(fill(gpu, cell, shader)).err();
        tracing::debug!("the shader {:?} took {:.0?} to compile", shader.name(), start.elapsed());
    });
    if count > 0 {
        tracing::info!("compiled {count} shaders in {:.0?}", start.elapsed());
    }
    failures
}

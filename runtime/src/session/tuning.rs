//! Times the candidates for a model's products within the model itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use opweave_kernels::{Choices, ErrorKind, Result};

use super::builder::SessionBuilder;
use super::feed;
use super::options::RunOptions;
use super::runs::Session;
use crate::execute::{Meter, Request};
use crate::gpu::Wait;
use crate::model::Model;
use crate::plan::{Planner, StepReport};
use crate::tensor::Value;
use crate::tune::{self, Trials, TuneReport};

/// The most candidates that are timed for one shape. Each costs a compilation.
const MAX_TRIALS: usize = 16;

impl SessionBuilder {
    /// Finds the fastest shaders for the products that `model` has with these `inputs`, and keeps
    /// that on disk. It compiles and runs the model up to 16 times over.
    ///
    /// The sessions that are built later use the result, for any model, wherever a product has
    /// sizes in the same buckets. Those that exist do not change. It fails if
    /// [tuning](crate::DeviceBuilder::tuning) is off, or its folder cannot be written.
    ///
    /// ```no_run
    /// # use opweave::{Model, Session, Tensor};
    /// let image = Tensor::from_vec([1, 3, 224, 224], vec![0.5_f32; 3 * 224 * 224])?;
    /// let model = Model::open("resnet50.onnx")?;
    /// let report = Session::builder().tune(model, [("pixel_values", image)])?;
    /// println!("from {:?} to {:?}", report.before(), report.after());
    /// # Ok::<(), opweave::Error>(())
    /// ```
    pub fn tune(
        self,
        model: Model,
        inputs: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<TuneReport> {
        let session = &self.build(model)?;
        tune::store_of(session.device())?;
        let inputs = &feed::arrange(session.model(), session.device(), inputs)?;
        let options = &RunOptions::new();
        let outputs = &options.select(session.model())?;
        let request = session.request(inputs, outputs, options, Wait::Block)?;
        Tuner { session, request }.tune()
    }
}

/// All its planners run in one session, and so share the weights.
struct Tuner<'a> {
    session: &'a Session,
    request: Request<'a>,
}

impl Tuner<'_> {
    fn tune(&self) -> Result<TuneReport> {
        let (usual, mut trials) = (self.planner(Choices::Cheapest)?, Trials::default());
        // Compiling has let the GPU lower its clocks.
        let [before] = self.race([&usual], Duration::from_millis(100))?;
        for rank in 0..MAX_TRIALS {
            match self.time(&self.planner(Choices::Trial(rank))?, &mut trials) {
                Ok(true) => {}
                Ok(false) => break,
                // The parts of a split product take room.
                Err(error) if error.kind() == ErrorKind::OutOfMemory && rank > 0 => {}
                Err(error) => return Err(error),
            }
        }

        let (tasks, mut winners) = (trials.tasks(), trials.winners());
        let mut times = [before; 2];
        if !winners.is_empty() {
            // Timestamps keep dispatches apart, so plain runs have the last word.
            let fastest = winners.iter().map(|it| (it.task, it.candidate)).collect();
            let tuned = self.planner(Choices::Timed(Arc::new(fastest)))?;
            times = self.race([&usual, &tuned], Duration::from_millis(500))?;
        }
        let [before, after] = times;
        if after >= before {
            winners.clear();
        }
        tune::keep_fastest(self.session.device(), &tasks, &winners)?;
        let (shapes, candidates, improved) = (tasks.len(), trials.candidates(), winners.len());
        Ok(TuneReport { shapes, candidates, improved, before, after: after.min(before) })
    }

    fn planner(&self, choices: Choices) -> Result<Arc<Planner>> {
        let (recipe, settings) = self.session.planners.parts();
        let mut settings = settings.clone();
        settings.capabilities.choices = choices;
        Ok(Planner::new(recipe.program(self.request.inputs.len())?, settings).into())
    }

    /// Times the dispatches of a few runs, unless all their candidates have been timed before.
    fn time(&self, planner: &Arc<Planner>, trials: &mut Trials) -> Result<bool> {
        const RUNS: usize = 5;
        const PATIENCE: Duration = Duration::from_millis(500);

        if !trials.lacks(self.steps(planner, false)?.iter().filter_map(|step| step.decision)) {
            return Ok(false);
        }
        self.race([planner], Duration::from_millis(20))?;
        let start = Instant::now();
        for _ in (0..RUNS).take_while(|&run| run == 0 || start.elapsed() < PATIENCE) {
            let time =
                |step: &StepReport| step.gpu_time().map(|it| it.end.saturating_sub(it.start));
            let steps = self.steps(planner, true)?;
            trials.record(steps.iter().map(|step| (step.decision, time(step).unwrap_or_default())));
        }
        Ok(true)
    }

    /// The median time of a run with each planner. After a first run each, they take turns `for_so_long`.
    fn race<const N: usize>(
        &self,
        planners: [&Arc<Planner>; N],
        for_so_long: Duration,
    ) -> Result<[Duration; N]> {
        planners.iter().try_for_each(|planner| self.run(planner).map(drop))?;
        let (start, mut times) = (Instant::now(), [(); N].map(|()| Vec::new()));
        while times[0].is_empty() || start.elapsed() < for_so_long {
            for (planner, times) in planners.iter().zip(&mut times) {
                times.push(self.run(planner)?);
            }
        }
        Ok(times.map(|times| Trials::typical(&times)))
    }

    fn run(&self, planner: &Arc<Planner>) -> Result<Duration> {
        let (request, start) = (Request { planner, ..self.request }, Instant::now());
        pollster::block_on(self.session.executor.run(&request, &mut Meter::default()))?;
        Ok(start.elapsed())
    }

    fn steps(&self, planner: &Arc<Planner>, is_timed: bool) -> Result<Vec<StepReport>> {
        let request = Request { planner, ..self.request };
        pollster::block_on(self.session.executor.explain(&request, is_timed, &mut Meter::default()))
    }
}

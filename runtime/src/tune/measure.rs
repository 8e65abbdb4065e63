//! Finds the speeds of an adapter with three small shaders.

use std::time::{Duration, Instant};

use opweave_kernels::trace::{Load, Probe};
use opweave_kernels::{Result, ensure};

use super::delays::Delays;
use super::speeds::Speeds;
use super::stopwatch::{Stopwatch, Timed};
use crate::gpu::{AdapterKind, Device};

/// The seconds that a probe should take: long beside the jitter of a submission.
const SPAN: f64 = 1.5e-3;
/// After this long, no more time goes into precision.
const PATIENCE: Duration = Duration::from_millis(600);
/// Mesa 22 ends a longer loop.
const MAX_TURNS: usize = 1 << 15;
const IDLE: Load = Load { workgroups: 1, turns: 0 };

pub(super) struct Measurement {
    pub speeds: Speeds,
    pub trust: Trust,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    Steady,
    /// The speeds are of the right size, but a later process may find better ones.
    Varying,
    /// Probes have waited for another program, so the speeds may be far too low.
    Disturbed,
}

pub(super) async fn measure(device: &Device) -> Result<Measurement> {
    let start = Instant::now();
    // More than the caches hold.
    let bytes = if device.adapter().kind() == AdapterKind::Discrete { 128 << 20 } else { 16 << 20 };
    let bytes = device.gpu().capabilities.binding_size.min(bytes) as usize;
    let has_matrices = device.gpu().capabilities.features.matrices().is_some();

    let stopwatch = Stopwatch::new(device, bytes).await?;
    let probes = [Probe::Arithmetic(IDLE), Probe::Memory(bytes), Probe::Fragments(IDLE)];
    stopwatch.compile(&probes[..2 + usize::from(has_matrices)]).await?;
    let compiled = start.elapsed();
    let idle = stopwatch.prepare(Probe::Arithmetic(IDLE), 1).await?;
    let bench = Bench { stopwatch, idle, delays: Delays::default(), deadline: start + PATIENCE };
    for _ in 0..8 {
        bench.delay().await?;
    }

    bench.wake().await?;
    let (turns, alone) = bench.grow(MAX_TURNS, |turns| arithmetic(1, turns)).await?;
    let together = bench.fill(Probe::Arithmetic, turns).await?;
    let (operations, is_steady) = bench.steady_rate(&together).await?;
    let span = bench.seconds(&alone).await?;
    let compute_units =
        bench.count_units(operations * span / alone.operations, turns, span).await?;
    let speeds = Speeds {
        compute_units,
        operations,
        matrix_operations: if has_matrices { Some(bench.fragment_rate().await?) } else { None },
        bytes: 2.0 * bytes as f64 * bench.dispatch_rate(Probe::Memory(bytes)).await?,
        dispatches: bench.dispatch_rate(Probe::Arithmetic(IDLE)).await?,
    };
    let is_shared = bench.delays.are_common(device.adapter().kind());
    let trust = match (is_shared, is_steady && !bench.delays.are_all_long()) {
        (true, _) => Trust::Disturbed,
        (false, true) => Trust::Steady,
        (false, false) => Trust::Varying,
    };
    tracing::info!(
        "measured {speeds:.0?} in {:.2?}, {compiled:.0?} of it to compile, and delays from {:.0?}: {trust:?}",
        start.elapsed(),
        Duration::from_secs_f64(bench.delays.least()),
    );
    ensure!(speeds.are_possible(), Device, "the GPU's times make no sense");
    Ok(Measurement { speeds, trust })
}

/// One dispatch of the probe of arithmetic.
fn arithmetic(workgroups: usize, turns: usize) -> (Probe, usize) {
    (Probe::Arithmetic(Load { workgroups, turns }), 1)
}

/// A time without its `delay`, which a busy host may have made seem larger than it is.
fn net(seconds: f64, delay: f64) -> f64 {
    (seconds - delay).max(seconds / 8.0)
}

struct Bench<'a> {
    stopwatch: Stopwatch<'a>,
    /// A submission that has nothing to do.
    idle: Timed<'a>,
    delays: Delays,
    deadline: Instant,
}

impl<'a> Bench<'a> {
    fn has_time(&self) -> bool {
        Instant::now() < self.deadline
    }

    /// The seconds that a submission waits just now.
    async fn delay(&self) -> Result<f64> {
        self.idle.once().await.inspect(|&seconds| self.delays.note(seconds))
    }

    /// The least of so many times of `probe`, and of the delays between them. Whatever disturbs a
    /// time makes it longer.
    async fn least(&self, probe: &Timed<'_>, times: usize) -> Result<(f64, f64)> {
        let (mut seconds, mut delay) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..times {
            seconds = seconds.min(probe.once().await?);
            delay = delay.min(self.delay().await?);
        }
        Ok((seconds, delay))
    }

    async fn seconds(&self, probe: &Timed<'_>) -> Result<f64> {
        let (seconds, delay) = self.least(probe, if self.has_time() { 3 } else { 1 }).await?;
        Ok(net(seconds, delay))
    }

    /// Raises a number, up to `most`, until the dispatches that `work` makes of it take a [`SPAN`].
    async fn grow(
        &self,
        most: usize,
        work: impl Fn(usize) -> (Probe, usize),
    ) -> Result<(usize, Timed<'a>)> {
        let mut number = 1;
        loop {
            let (probe, count) = work(number);
            let timed = self.stopwatch.prepare(probe, count).await?;
            let mut seconds = net(timed.once().await?, self.delays.least());
            if seconds >= SPAN {
                // A first use, or a disturbance, looks like enough work.
                let (again, delay) = self.least(&timed, 3).await?;
                seconds = seconds.min(again - delay).max(SPAN / 16.0);
            }
            if seconds >= SPAN || number == most {
                return Ok((number, timed));
            }
            let factor = (1.2 * SPAN / seconds).min(16.0);
            number = most.min((number as f64 * factor).ceil() as usize);
        }
    }

    /// Many rounds of workgroups for every compute unit, given the `turns` that one does in a [`SPAN`].
    async fn fill(&self, probe: fn(Load) -> Probe, turns: usize) -> Result<Timed<'a>> {
        let turns = turns.div_ceil(32);
        let work = |workgroups| (probe(Load { workgroups, turns }), 1);
        Ok(self.grow(1 << 17, work).await?.1)
    }

    /// Keeps the adapter busy until it gets no faster: an idle one has lowered its clocks.
    async fn wake(&self) -> Result<()> {
        const STAGE: Duration = Duration::from_millis(20);

        let (turns, alone) = self.grow(MAX_TURNS, |turns| arithmetic(1, turns)).await?;
        let works = turns < MAX_TURNS || self.seconds(&alone).await? > SPAN / 4.0;
        ensure!(works, Device, "the GPU takes no time for its work");
        let load = self.fill(Probe::Arithmetic, turns).await?;
        let mut before = f64::INFINITY;
        while self.has_time() {
            let (start, mut least) = (Instant::now(), f64::INFINITY);
            while start.elapsed() < STAGE {
                least = least.min(load.once().await?);
            }
            if least > 0.97 * before {
                break;
            }
            before = least;
        }
        Ok(())
    }

    /// The operations in a second, and whether most of several runs come near that.
    async fn steady_rate(&self, probe: &Timed<'_>) -> Result<(f64, bool)> {
        let (mut times, mut delay) = ([0.0; 7], f64::INFINITY);
        for time in &mut times {
            *time = probe.once().await?;
            delay = delay.min(self.delay().await?);
        }
        times.sort_by(f64::total_cmp);
        Ok((probe.operations / net(times[0], delay), times[3] < 1.25 * times[0]))
    }

    /// The most workgroups of so many `turns` that take no longer than one, which takes `span`.
    ///
    /// The `estimate` is how much faster many are than one. It is too high where one workgroup
    /// leaves its unit idle at times. It stands if there is no step in time near it.
    async fn count_units(&self, estimate: f64, turns: usize, span: f64) -> Result<usize> {
        let run_at_once = async |workgroups| -> Result<bool> {
            let (probe, count) = arithmetic(workgroups, turns);
            Ok(self.seconds(&self.stopwatch.prepare(probe, count).await?).await? < 1.4 * span)
        };
        let [mut few, rounded, mut many] =
            [0.6, 1.0, 1.25].map(|factor| ((factor * estimate).round() as usize).clamp(1, 1 << 12));
        many += 1;
        if !self.has_time() || !run_at_once(few).await? || run_at_once(many).await? {
            return Ok(rounded);
        }
        while few + 1 < many {
            let middle = few.midpoint(many);
            *(if run_at_once(middle).await? { &mut few } else { &mut many }) = middle;
        }
        Ok(few)
    }

    async fn fragment_rate(&self) -> Result<f64> {
        let alone = |turns| (Probe::Fragments(Load { workgroups: 1, turns }), 1);
        let (turns, _) = self.grow(MAX_TURNS, alone).await?;
        let together = self.fill(Probe::Fragments, turns).await?;
        Ok(together.operations / self.seconds(&together).await?)
    }

    /// How many dispatches of `probe` follow each other in a second.
    async fn dispatch_rate(&self, probe: Probe) -> Result<f64> {
        let (count, timed) = self.grow(512, |count| (probe, count)).await?;
        Ok(count as f64 / self.seconds(&timed).await?)
    }
}

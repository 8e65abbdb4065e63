//! Runs a model between two passes of a program's own wgpu code. No pixel crosses to the host.
//!
//! It needs the feature `wgpu-31`. `model.py` made the model.

mod engine;

use opweave::wgpu_31::{self, wgpu};
use opweave::{DataType, Model, RunOptions, Session};

use engine::Engine;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const MODEL: &[u8] = include_bytes!("luminance.onnx");
const HEIGHT: usize = 2;
const WIDTH: usize = 4;
const PIXELS: usize = HEIGHT * WIDTH;
const FRAME: [usize; 3] = [HEIGHT, WIDTH, 4];

fn main() -> Result<()> {
    let engine = pollster::block_on(Engine::start())?;
    let session = session_on(&engine)?;
    let frame = new_frame(&engine);

    engine.paint(&frame, PIXELS as u32);
    let luminance = luminance(&session, &frame)?;
    for row in engine.screenshot(&luminance, PIXELS)?.chunks(WIDTH) {
        println!("{row:.4?}");
    }
    Ok(())
}

fn session_on(engine: &Engine) -> opweave::Result<Session> {
    let device = wgpu_31::device(engine.device.clone(), engine.queue.clone());
    Session::builder().device(device).build(Model::from_bytes(MODEL)?)
}

fn new_frame(engine: &Engine) -> wgpu::Buffer {
    let size = wgpu_31::buffer_size(DataType::Float32, &FRAME);
    engine.buffer(size, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC)
}

/// From one of the engine's buffers to another that it can use.
fn luminance(session: &Session, frame: &wgpu::Buffer) -> opweave::Result<wgpu::Buffer> {
    let frame = wgpu_31::tensor(session.device(), frame.clone(), DataType::Float32, &FRAME)?;
    let options = RunOptions::new().keep_on_device("luminance");
    let outputs = session.run_with([("frame", frame)], &options)?;
    wgpu_31::buffer(outputs.tensor("luminance")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Black, red, green, yellow, blue, magenta, cyan and white.
    const BARS: [f32; PIXELS] = [0.0, 0.2126, 0.7152, 0.9278, 0.0722, 0.2848, 0.7874, 1.0];

    #[test]
    fn each_run_sees_what_the_engine_has_painted_so_far() -> Result<()> {
        let engine = pollster::block_on(Engine::start())?;
        let session = session_on(&engine)?;
        let frame = new_frame(&engine);

        let runs = [3, PIXELS].map(|painted| {
            engine.paint(&frame, painted as u32);
            (painted, luminance(&session, &frame))
        });
        for (painted, luminance) in runs {
            for (pixel, found) in engine.screenshot(&luminance?, PIXELS)?.into_iter().enumerate() {
                let expected = if pixel < painted { BARS[pixel] } else { 0.0 };
                assert!((found - expected).abs() < 1e-6, "pixel {pixel} of {painted} is {found}");
            }
        }
        Ok(())
    }

    #[test]
    fn a_buffer_is_shared_if_it_fits_and_refused_if_not() -> Result<()> {
        let engine = pollster::block_on(Engine::start())?;
        let session = session_on(&engine)?;
        let wrap = |buffer| wgpu_31::tensor(session.device(), buffer, DataType::Float32, &FRAME);

        let frame = new_frame(&engine);
        assert_eq!(wgpu_31::buffer(&wrap(frame.clone())?)?, frame);

        let short = wrap(engine.buffer(64, frame.usage())).unwrap_err();
        assert_eq!(short.to_string(), "float32[2, 4, 4] needs a buffer of 128 bytes, not 64");
        let unbindable = wrap(engine.buffer(128, wgpu::BufferUsages::VERTEX)).unwrap_err();
        assert!(unbindable.to_string().contains("STORAGE"), "{unbindable}");
        Ok(())
    }
}

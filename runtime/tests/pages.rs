//! Tensors that are larger than a binding, mostly on a device whose bindings are tiny.

#[path = "support/onnx.rs"]
pub mod onnx;

use std::sync::LazyLock;

use opweave::DataType::{self, Bool, Float6E2M3, Float16, Float32, Int4, Int64, Uint8};
use opweave::wgpu_31::{self, wgpu};
use opweave::{Device, ErrorKind, Model, Result, RunOptions, Session, Tensor, Tier};

use self::onnx::{Message, graph, input, model, node, tensor};

/// In bytes. Like NVIDIA's limit, it is no power of two.
const PAGE: usize = 3 << 10;
/// The `float32` elements of a page.
const FLOATS: usize = PAGE / 4;

static SMALL: LazyLock<Device> = LazyLock::new(|| {
    let required_limits = wgpu::Limits {
        max_storage_buffer_binding_size: PAGE as u64,
        max_buffer_size: 4 * PAGE as u64,
        ..Default::default()
    };
    let settings = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    let instance = wgpu::Instance::new(settings);
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let descriptor = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    wgpu_31::device(device, queue)
});

/// Whole numbers that follow no short pattern, and whose sums and products are exact.
fn numbers(shape: &[usize], dtype: DataType) -> Tensor {
    let number = |index: usize| ((index as u32).wrapping_mul(0x9e37_79b9) >> 30) as f32;
    let values = (0..shape.iter().product()).map(number).collect();
    Tensor::from_vec(shape, values).and_then(|it| it.cast(dtype)).unwrap()
}

fn weight(name: &str, value: &Tensor) -> Message {
    let dims: Vec<_> = value.shape().iter().map(|&size| size as i64).collect();
    tensor(name, value.dtype(), &dims, value.as_bytes().unwrap())
}

/// A model from these inputs, whose sizes are free, to `y`.
#[derive(Default)]
struct Case<'a> {
    nodes: &'a [Message],
    inputs: &'a [(&'a str, Tensor)],
    weights: &'a [(&'a str, Tensor)],
}

impl Case<'_> {
    fn open(&self, device: &Device) -> Result<Session> {
        let declare =
            |(name, x): &(&str, Tensor)| input(name, x.dtype(), &vec![""; x.shape().len()]);
        let inputs: Vec<_> = self.inputs.iter().map(declare).collect();
        let weights = self.weights.iter().map(|(name, value)| weight(name, value));
        let graph = weights.fold(graph(self.nodes, &inputs, &["y"]), Message::with_weight);
        Session::builder().device(device.clone()).build(Model::from_bytes(model(graph).0)?)
    }

    fn run(&self, device: &Device) -> Result<Tensor> {
        self.open(device)?.run(self.inputs.iter().cloned())?.tensor("y").cloned()
    }

    /// Compares it with a device on which every tensor fits one binding.
    #[track_caller]
    fn check(&self) {
        let want = Device::shared().and_then(|device| self.run(&device)).unwrap();
        let got = self.run(&SMALL).unwrap();
        assert_eq!(got.shape(), want.shape());
        assert!(got.as_bytes().unwrap() == want.as_bytes().unwrap(), "{got:?} differs");
    }
}

#[test]
fn every_width_of_element_crosses_pages() {
    for (dtype, bits) in
        [(Int64, 64), (Float16, 16), (Uint8, 8), (Bool, 8), (Float6E2M3, 6), (Int4, 4)]
    {
        let x = numbers(&[7, PAGE * 3 / bits + 1], dtype);
        let nodes = [node("Transpose", &["x"], "y")];
        Case { nodes: &nodes, inputs: &[("x", x)], ..Case::default() }.check();
    }
}

#[test]
fn sizes_at_the_end_of_a_page_share_a_session() -> Result<()> {
    let inputs = [("x", numbers(&[1], Float32))];
    let case = Case { nodes: &[node("Neg", &["x"], "y")], inputs: &inputs, ..Case::default() };
    let session = case.open(&SMALL)?;
    for size in [FLOATS - 1, FLOATS + 1, FLOATS, 4 * FLOATS, 2 * FLOATS + 1, 2 * FLOATS, 5] {
        let x = Tensor::from_vec([size], (1..=size).map(|it| it as f32).collect())?;
        let want: Vec<_> = (1..=size).map(|it| -(it as f32)).collect();
        assert_eq!(session.run([("x", x)])?.tensor("y")?.as_slice::<f32>()?, want);
    }
    Ok(())
}

#[test]
fn fusion_counts_pages() {
    let names = ["a", "b", "c", "d", "e"];
    let inputs = names.map(|name| (name, numbers(&[FLOATS + 9], Float32)));
    let nodes = [
        node("Add", &["a", "b"], "ab"),
        node("Mul", &["ab", "c"], "abc"),
        node("Sub", &["abc", "d"], "abcd"),
        node("Add", &["abcd", "e"], "y"),
    ];
    Case { nodes: &nodes, inputs: &inputs, ..Case::default() }.check();
}

#[test]
fn templates_read_and_write_pages() {
    let inputs = [("x", numbers(&[1, 8, 12, 12], Float32))];
    let weights = [("w", numbers(&[12, 8, 3, 3], Float32))];
    let nodes = [node("Conv", &["x", "w"], "z"), node("Softmax", &["z"], "y")];
    Case { nodes: &nodes, inputs: &inputs, weights: &weights }.check();

    // It finds the last writer of each place with atomic functions.
    let inputs = [("x", numbers(&[FLOATS + 50], Float32))];
    let places = Tensor::from_vec([3], vec![FLOATS as i64 + 7, 2, FLOATS as i64]).unwrap();
    let weights = [("places", places), ("new", Tensor::from_vec([3], vec![9.0_f32; 3]).unwrap())];
    let nodes = [node("ScatterElements", &["x", "places", "new"], "y")];
    Case { nodes: &nodes, inputs: &inputs, weights: &weights }.check();
}

/// A table of 14 pages, where a shader binds 8.
fn table() -> [(&'static str, Tensor); 1] {
    [("table", numbers(&[651, 16], Float32))]
}

#[test]
fn a_weight_of_more_pages_than_bindings_is_gathered_and_multiplied() {
    let ids = Tensor::from_vec([3], vec![650_i64, 48, -604]).unwrap();
    let nodes = [
        node("Gather", &["table", "ids"], "rows"),
        node("Transpose", &["table"], "projection"),
        node("MatMul", &["rows", "projection"], "y"),
    ];
    Case { nodes: &nodes, inputs: &[("ids", ids)], weights: &table() }.check();

    let inputs = [("x", numbers(&[16], Float32))];
    let nodes = [node("MatMul", &["table", "x"], "y")];
    Case { nodes: &nodes, inputs: &inputs, weights: &table() }.check();
}

#[test]
fn an_index_outside_a_cut_weight_fails() {
    let inputs = [("ids", Tensor::from_vec([1], vec![651_i64]).unwrap())];
    let nodes = [node("Gather", &["table", "ids"], "y")];
    let error = Case { nodes: &nodes, inputs: &inputs, weights: &table() }.run(&SMALL).unwrap_err();
    assert!(error.to_string().contains("out of range"), "{error}");
}

#[test]
fn a_step_of_more_pages_than_bindings_is_refused() {
    let inputs = [("x", numbers(&[4 * FLOATS + 1], Float32))];
    let case = Case { nodes: &[node("Neg", &["x"], "y")], inputs: &inputs, ..Case::default() };
    let error = case.run(&SMALL).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("10 bindings of 3072 bytes"), "{error}");
}

#[test]
fn tensors_on_the_device_have_pages() -> Result<()> {
    let x = numbers(&[3 * FLOATS - 5], Float32);
    let inputs = [("x", x.to_device(&SMALL)?)];
    let case = Case { nodes: &[node("Abs", &["x"], "y")], inputs: &inputs, ..Case::default() };
    let options = RunOptions::new().keep_on_device("y");
    let outputs = case.open(&SMALL)?.run_with(inputs.clone(), &options)?;
    let y = outputs.tensor("y")?;
    assert_eq!(y.to_host()?.as_bytes()?, x.as_bytes()?);
    assert_eq!(wgpu_31::buffer(y).unwrap_err().kind(), ErrorKind::Unsupported);
    Ok(())
}

#[test]
fn a_buffer_from_elsewhere_is_bound_in_pages() -> Result<()> {
    let x = numbers(&[2 * FLOATS + 8], Float32);
    let (device, queue) = wgpu_31::handles(&SMALL);
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: wgpu_31::buffer_size(Float32, x.shape()),
        usage: wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    queue.write_buffer(&buffer, 0, x.as_bytes()?);
    let inputs = [("x", wgpu_31::tensor(&SMALL, buffer, Float32, x.shape())?)];
    let case = Case { nodes: &[node("Abs", &["x"], "y")], inputs: &inputs, ..Case::default() };
    assert_eq!(case.run(&SMALL)?.as_bytes()?, x.as_bytes()?);
    Ok(())
}

#[test]
fn the_baseline_tier_takes_more_than_its_largest_buffer() -> Result<()> {
    let size = (256 << 20) + 64;
    let mut bytes = vec![0_u8; size];
    let places = [5, (128 << 20) - 1, 128 << 20, size - 1];
    places.iter().zip(1..).for_each(|(&place, value)| bytes[place] = value);
    let inputs = [
        ("x", Tensor::from_vec([size], bytes)?),
        ("places", Tensor::from_vec([4], places.map(|place| place as i64).to_vec())?),
    ];
    let nodes = [node("Gather", &["x", "places"], "y")];
    let device = Device::builder().tier(Tier::Baseline).open()?;
    let y = Case { nodes: &nodes, inputs: &inputs, ..Case::default() }.run(&device)?;
    assert_eq!(y.as_bytes()?, [1, 2, 3, 4]);
    Ok(())
}

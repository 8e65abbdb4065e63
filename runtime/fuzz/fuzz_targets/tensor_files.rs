//! Reads `.npy`, `.npz` and `.pb` files, and writes what it has read.

#![no_main]

use opweave::{Tensor, Value, ValueType};

// The command is no library, so its modules are compiled here.
#[path = "../../cli/src/files/npy.rs"]
mod npy;
#[path = "../../cli/src/files/npz.rs"]
mod npz;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(npy::MAGIC) {
        npy::read(bytes).iter().for_each(survives_writing);
    } else if bytes.starts_with(npz::MAGIC) {
        if let Ok(mut archive) = npz::Archive::open(bytes.to_vec()) {
            (0..archive.names().len()).for_each(|index| drop(archive.read(index)));
        }
    } else {
        Tensor::from_onnx(bytes).iter().for_each(survives_writing);
        let sequence = ValueType::Sequence(Box::new(ValueType::Unknown));
        drop(Value::from_onnx(bytes, &sequence));
        drop(Value::from_onnx(bytes, &ValueType::Optional(Box::new(sequence))));
    }
});

fn survives_writing(tensor: &Tensor) {
    let mut file = Vec::new();
    if npy::write(tensor, &mut file).is_ok() {
        let again = npy::read(&file).expect("what was written can be read");
        assert_eq!(again.shape(), tensor.shape());
        assert_eq!(again.dtype(), npy::stored_type(tensor.dtype()));
    }
}

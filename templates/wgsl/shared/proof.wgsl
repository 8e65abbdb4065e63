// The last dispatch of every compute pass. A pass that the system ends early never gets here.

@group(0) @binding(0) var<storage, read_write> finished_passes: u32;

@compute @workgroup_size(1)
fn main() {
    finished_passes += 1u;
}

//! A model's data files are read from its own folder only.

use crate::onnx::{external_tensor, floats, graph, model};
use crate::scratch::{Scratch, assert_holds};

const OUTSIDE: &str = "is outside the model's folder";

/// `inner/model.onnx` outputs two floats from `location`, and `data.bin` lies beside `inner`.
fn reading(location: &str) -> Scratch {
    let scratch = Scratch::with_model("");
    scratch.write("data.bin", floats(&[1.0, 2.0]));
    point_at(&scratch, location);
    scratch
}

fn point_at(scratch: &Scratch, location: &str) {
    let weight = external_tensor("w", &[2], location);
    scratch.write("inner/model.onnx", model(graph(&[], &[], &["w"]).with_weight(weight)));
}

#[test]
fn the_file_must_be_there_and_long_enough() {
    let scratch = reading("weights/w.bin");
    scratch.fails("run inner/model.onnx", "external data: no such file");
    scratch.write("inner/weights/w.bin", floats(&[3.0]));
    scratch.fails("run inner/model.onnx", "too short: it has 4 bytes, and the tensor ends at 8");
    scratch.write("inner/weights/w.bin", "version https://git-lfs.github.com/spec/v1\n");
    scratch.fails("run inner/model.onnx", "it is a Git LFS pointer");
    scratch.write("inner/weights/w.bin", floats(&[3.0, 4.0]));
    assert_holds(&scratch.succeeds("run inner/model.onnx").stdout, "[3.0, 4.0]");
}

#[test]
fn a_location_may_neither_climb_nor_be_absolute() {
    let scratch = reading("../data.bin");
    scratch.fails("inspect inner/model.onnx", OUTSIDE);
    point_at(&scratch, scratch.path("data.bin").to_str().unwrap());
    scratch.fails("inspect inner/model.onnx", OUTSIDE);
}

#[cfg(unix)]
mod links {
    use std::fs;

    use super::*;

    const CACHED_MODEL: &str = "run hub/repo/snapshots/main/model.onnx";

    fn link(scratch: &Scratch, name: &str, target: &str) {
        fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
        fs::remove_file(scratch.path(name)).ok();
        std::os::unix::fs::symlink(target, scratch.path(name)).unwrap();
    }

    fn hugging_face_cache() -> Scratch {
        let scratch = reading("w.bin");
        scratch.write("hub/repo/blobs/m", fs::read(scratch.path("inner/model.onnx")).unwrap());
        scratch.write("hub/repo/blobs/w", floats(&[3.0, 4.0]));
        link(&scratch, "hub/repo/snapshots/main/model.onnx", "../../blobs/m");
        link(&scratch, "hub/repo/snapshots/main/w.bin", "../../blobs/w");
        scratch
    }

    /// Moves a blob into the store that all repositories share.
    fn share(scratch: &Scratch, blob: &str) {
        let own = format!("hub/repo/blobs/{blob}");
        scratch.write("hub/blobs/.huggingface-shared-blobs", "1\n");
        scratch.write(&format!("hub/blobs/{blob}0/hash"), fs::read(scratch.path(&own)).unwrap());
        link(scratch, &own, &format!("../../blobs/{blob}0/hash"));
    }

    #[test]
    fn a_link_may_not_lead_out() {
        let scratch = reading("w.bin");
        link(&scratch, "inner/w.bin", "../data.bin");
        scratch.fails("inspect inner/model.onnx", OUTSIDE);

        let scratch = hugging_face_cache();
        share(&scratch, "m");
        link(&scratch, "hub/repo/blobs/w", "../../../data.bin");
        scratch.fails(CACHED_MODEL, OUTSIDE);
    }

    #[test]
    fn the_hugging_face_cache_works_whichever_blobs_are_shared() {
        for shared in [&[][..], &["m"], &["w"], &["m", "w"]] {
            let scratch = hugging_face_cache();
            shared.iter().for_each(|blob| share(&scratch, blob));
            assert_holds(&scratch.succeeds(CACHED_MODEL).stdout, "[3.0, 4.0]");
        }
    }
}

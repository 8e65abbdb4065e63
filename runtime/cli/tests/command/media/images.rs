//! Images, and how they are fitted to a model.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use opweave::DataType;
use serde_json::json;

use super::{assert_near, flat, output};
use crate::onnx::{echo, graph, input, model};
use crate::scratch::{Scratch, assert_holds};

const ANY_SIZE: [&str; 4] = ["batch", "3", "height", "width"];

fn encode(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn png(image: impl Into<DynamicImage>) -> Vec<u8> {
    encode(image, ImageFormat::Png)
}

/// `x.png` has two pixels side by side.
fn two_pixels(dtype: DataType, dims: &[&str]) -> Scratch {
    let scratch = Scratch::with_model(echo(dtype, dims));
    scratch.write("x.png", png(RgbImage::from_vec(2, 1, vec![255, 51, 0, 0, 102, 204]).unwrap()));
    scratch
}

/// Red counts the columns, and green the rows.
fn ramps(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| Rgb([x as u8, y as u8, 0]))
}

#[test]
fn the_layout_is_the_models() {
    for (dims, values) in [
        (&ANY_SIZE[..], json!([[[[255, 0]], [[51, 102]], [[0, 204]]]])),
        (&["n", "h", "w", "3"], json!([[[[255, 51, 0], [0, 102, 204]]]])),
        (&["h", "w", "3"], json!([[[255, 51, 0], [0, 102, 204]]])),
        (&["1", "1", "h", "w"], json!([[[[106, 83]]]])),
    ] {
        assert_eq!(output(&two_pixels(DataType::Uint8, dims), "-i x.png")["values"], values);
    }
    for dims in [["1", "3", "4", "4"], ["1", "4", "4", "3"]] {
        let values = flat(&output(&two_pixels(DataType::Uint8, &dims), "-i x.png")["values"]);
        assert_eq!(values[1] == 51.0, dims[3] == "3", "the second is green only in NHWC");
    }
    let scratch = two_pixels(DataType::Uint8, &["a", "b", "d", "e"]);
    scratch.fails("run model.onnx -i x.png", "give --layout");
    assert_eq!(output(&scratch, "-i x.png --layout nhwc")["shape"], json!([1, 1, 2, 3]));
}

#[test]
fn a_scaling_is_given_and_never_guessed() {
    let scratch = two_pixels(DataType::Float32, &["h", "w", "3"]);
    for (options, first_pixel) in [
        ("--scaling 0..1", [1.0, 0.2, 0.0]),
        ("--scaling -1..1 --bgr", [-1.0, -0.6, 1.0]),
        ("--scaling imagenet", [2.248908, -1.142857, -1.804444]),
        ("--mean 0.5 --std 0.5,0.1,1", [1.0, -3.0, -0.5]),
        ("--scaling 0..255 --mean 100,50,10", [155.0, 1.0, -10.0]),
    ] {
        let values = output(&scratch, &format!("-i x.png {options}"))["values"][0][0].take();
        assert_near(&json!({"values": values}), &first_pixel, 1e-5);
    }
    for (options, cause) in [
        ("", "give --scaling"),
        (" --mean 104,117,123", "needs --scaling 0..255"),
        (" --std 0", "must not be 0"),
        (" --mean 0.1,0.2", "the mean has 2 values"),
    ] {
        scratch.fails(&format!("run model.onnx -i x.png{options}"), cause);
    }
}

#[test]
fn every_depth_and_format_gives_the_same_pixels() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &["h", "w", "3"]));
    let grey = DynamicImage::from(RgbImage::from_vec(2, 1, vec![7, 7, 7, 200, 200, 200]).unwrap());
    for file in [
        png(grey.to_luma8()),
        png(grey.to_luma_alpha8()),
        png(grey.to_luma16()),
        png(grey.to_rgba16()),
        encode(grey.clone(), ImageFormat::WebP),
        encode(grey.clone(), ImageFormat::Tiff),
    ] {
        scratch.write("photo.jpg", file);
        let output = output(&scratch, "-i photo.jpg --scaling 0..255");
        assert_near(&output, &[7.0, 7.0, 7.0, 200.0, 200.0, 200.0], 0.0);
    }
}

#[test]
fn transparent_pixels_are_laid_on_white() {
    let scratch = Scratch::with_model(echo(DataType::Uint8, &["h", "w", "3"]));
    scratch.write("x.png", png(RgbaImage::from_fn(2, 1, |x, _| Rgba([0, 0, 0, 51 * x as u8]))));
    assert_eq!(output(&scratch, "-i x.png")["values"], json!([[[255, 255, 255], [204, 204, 204]]]));
}

#[test]
fn a_photo_is_turned_upright() {
    // One entry, which says that the image is to be turned clockwise.
    let exif = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
    let left_is_white = RgbImage::from_fn(16, 8, |x, _| Rgb([if x < 8 { 255 } else { 0 }; 3]));
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.encode_image(&left_is_white).unwrap();

    let scratch = Scratch::with_model(echo(DataType::Uint8, &["h", "w", "1"]));
    scratch.write("x.jpg", jpeg);
    let output = output(&scratch, "-i x.jpg");
    assert_eq!(output["shape"], json!([16, 8, 1]));
    assert_near(&output, &[[255.0; 64], [0.0; 64]].concat(), 2.0);
}

#[test]
fn an_image_is_stretched_cropped_or_padded() {
    let scratch = Scratch::with_model(echo(DataType::Uint8, &["1", "2", "2", "3"]));
    scratch.write("x.png", png(ramps(6, 2)));
    let reds = |options: &str| -> Vec<f64> {
        flat(&output(&scratch, options)["values"]).into_iter().step_by(3).collect()
    };
    assert_eq!(reds("-i x.png"), [1.0, 4.0, 1.0, 4.0]);
    assert_eq!(reds("-i x.png --fit crop"), [2.0, 3.0, 2.0, 3.0]);
    assert_eq!(reds("-i x.png --fit pad"), [114.0, 114.0, 1.0, 4.0]);
    scratch.fails("run model.onnx -i x.png --image-size 4", "the model fixes the image's size");
}

#[test]
fn a_preprocessor_config_is_followed() {
    let scratch = Scratch::with_model(echo(DataType::Float32, &ANY_SIZE));
    scratch.write("x.png", png(ramps(100, 64)));
    let configure = |mut config: serde_json::Value| {
        (config["image_mean"], config["image_std"]) = (json!([0.5, 0.5, 0.5]), json!(0.25));
        scratch.write("preprocessor_config.json", config.to_string());
    };
    for (config, steps) in [
        (json!({"size": 28, "feature_extractor_type": "ViTFeatureExtractor"}), "resized to 28x28;"),
        (json!({"size": {"height": 20, "width": 30}}), "resized to 30x20;"),
        (json!({"size": {"shortest_edge": 32, "longest_edge": 40}}), "resized to 40x26;"),
        (
            json!({"size": 28, "crop_pct": 0.875, "image_processor_type": "ConvNextImageProcessor"}),
            "resized to 50x32; cropped to 28x28;",
        ),
        (
            json!({"size": 16, "crop_size": 16, "image_processor_type": "CLIPImageProcessor"}),
            "resized to 25x16; cropped to 16x16;",
        ),
    ] {
        configure(config);
        let line = format!("{steps} scaled as preprocessor_config.json says");
        assert_holds(&scratch.succeeds("run model.onnx -i x.png").stderr, &line);
    }

    configure(json!({"do_resize": false, "do_center_crop": true, "crop_size": 1}));
    let expected = [49.0, 31.0, 0.0].map(|level| (level / 255.0 - 0.5) / 0.25);
    assert_near(&output(&scratch, "-i x.png"), &expected, 1e-6);
    configure(json!({"do_thumbnail": true}));
    scratch.fails("run model.onnx -i x.png", r#"asks for "do_thumbnail""#);
    configure(json!({"size": {"max_pixels": 9}}));
    scratch.fails("run model.onnx -i x.png", "give --scaling and --fit");
    scratch.succeeds("run model.onnx -i x.png --scaling 0..1 --fit stretch");
}

#[test]
fn a_config_may_lie_above_the_folder_onnx_and_a_mask_is_filled() {
    let inputs = [
        input("pixel_values", DataType::Float32, &ANY_SIZE),
        input("pixel_mask", DataType::Int64, &["batch", "height", "width"]),
    ];
    let scratch = two_pixels(DataType::Uint8, &[]);
    scratch.write("onnx/model.onnx", model(graph(&[], &inputs, &["pixel_mask"])));
    scratch.write("preprocessor_config.json", r#"{"do_normalize": false}"#);
    let report = scratch.json("run onnx/model.onnx -i x.png");
    assert_eq!(report["outputs"][0]["values"], json!([[[1, 1]]]));
}

#[test]
fn a_damaged_or_huge_image_is_refused() {
    let scratch = Scratch::with_model(echo(DataType::Uint8, &["1", "3", "8", "8"]));
    let jpeg = encode(ramps(64, 64), ImageFormat::Jpeg);
    let mut huge = jpeg.clone();
    let frame = huge.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    huge[frame + 5..frame + 9].fill(0xf0);
    for (file, cause) in [
        (huge, "61680x61680 is too large"),
        (jpeg[..jpeg.len() - 20].to_vec(), "the JPEG is truncated"),
        (png(ramps(64, 64))[..60].to_vec(), "cannot be decoded"),
        (b"<html>".to_vec(), "cannot be decoded"),
    ] {
        scratch.write("x.jpg", file);
        scratch.fails("run model.onnx -i x.jpg", cause);
    }
    scratch.write("x.png", png(RgbImage::new(1, 2_000_000)));
    scratch.fails("run model.onnx -i x.png --fit crop", "8x16000000 is too large");
}

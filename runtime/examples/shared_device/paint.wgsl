// Colour bars: the three lowest bits of a pixel's number switch red, green and blue on.
@group(0) @binding(0)
var<storage, read_write> frame: array<vec4f>;

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) pixel: vec3u) {
    let bits = (vec3u(pixel.x) >> vec3u(0u, 1u, 2u)) & vec3u(1u);
    frame[pixel.x] = vec4f(vec3f(bits), 1.0);
}

//! A tensor that is fed back and appended to grows in place, and nobody can tell.

use opweave::DataType::{Float32, Int32};
use opweave::{Result, RunOptions, Session, Tensor};

use crate::models::{creations, open, open_on_own_device};
use crate::onnx::{Message, graph, input, model, node};

const HEADS: usize = 2;
const SIZE: usize = 4;

fn concat(inputs: &[&str], output: &str) -> Message {
    node("Concat", inputs, output).with_int("axis", 1)
}

fn on_past_and_new(nodes: &[Message], outputs: &[&str]) -> Message {
    let inputs = ["past", "new"].map(|name| input(name, Float32, &["2", name, "4"]));
    model(graph(nodes, &inputs, outputs))
}

fn appending() -> Message {
    on_past_and_new(&[concat(&["past", "new"], "present")], &["present"])
}

/// An item for each token, whose elements are the token times the number of their head.
fn items(tokens: &[f32]) -> Tensor {
    let head = |head: usize| tokens.iter().flat_map(move |token| [token * head as f32; SIZE]);
    Tensor::from_vec([HEADS, tokens.len(), SIZE], (1..=HEADS).flat_map(head).collect()).unwrap()
}

fn run(session: &Session, past: &Tensor, new: &Tensor) -> Result<Vec<Tensor>> {
    let names = || session.outputs().iter().map(|output| output.name());
    let options = names().fold(RunOptions::new(), RunOptions::keep_on_device);
    let outputs = session.run_with([("past", past), ("new", new)], &options)?;
    names().map(|name| outputs.tensor(name).cloned()).collect()
}

fn append(session: &Session, past: &Tensor, token: f32) -> Result<Tensor> {
    Ok(run(session, past, &items(&[token]))?.remove(0))
}

/// A cache of the tokens 1 and 2, which has room for one more.
fn roomy() -> Result<Tensor> {
    let session = open(appending())?;
    append(&session, &items(&[1.0]).to_device(session.device())?, 2.0)
}

#[track_caller]
fn assert_holds(cache: &Tensor, tokens: &[f32]) {
    let (cache, expected) = (cache.to_host().unwrap(), items(tokens));
    assert_eq!(cache.shape(), expected.shape());
    assert_eq!(cache.as_slice::<f32>().unwrap(), expected.as_slice::<f32>().unwrap());
}

#[test]
fn a_cache_creates_something_only_when_it_doubles() -> Result<()> {
    let session = open_on_own_device(appending())?;
    let tokens: Vec<f32> = (1..=520_u16).map(f32::from).collect();
    let mut cache = items(&tokens[..40]).to_device(session.device())?;
    let mut creating = Vec::new();
    for (length, &token) in (1..).zip(&tokens).skip(40) {
        let before = creations(&session);
        cache = append(&session, &cache, token)?;
        creating.extend((creations(&session) != before).then_some(length));
    }
    assert_eq!(creating, [41, 256, 512]);
    assert_holds(&cache, &tokens);
    Ok(())
}

#[test]
fn a_cache_that_starts_empty_has_room_at_once() -> Result<()> {
    let session = open_on_own_device(appending())?;
    for empty in [items(&[]), items(&[]).to_device(session.device())?] {
        let cache = run(&session, &empty, &items(&[1.0, 2.0]))?.remove(0);
        let before = session.device().statistics().allocated_bytes();
        let longer = append(&session, &cache, 3.0)?;
        let added = session.device().statistics().allocated_bytes().saturating_sub(before);
        assert!(added < 256 * size_of_val(items(&[1.0]).as_slice::<f32>()?) as u64, "{added}");
        assert_holds(&cache, &[1.0, 2.0]);
        assert_holds(&longer, &[1.0, 2.0, 3.0]);
    }
    Ok(())
}

#[test]
fn threads_that_share_a_past_each_get_their_own_answer() -> Result<()> {
    for _ in 0..8 {
        let past = roomy()?;
        let branch = |token| append(&open(appending())?, &past, token);
        let presents = std::thread::scope(|scope| {
            let threads = [3.0, 4.0, 5.0].map(|token| scope.spawn(move || branch(token)));
            threads.map(|thread| thread.join().unwrap())
        });
        for (present, token) in presents.into_iter().zip([3.0, 4.0, 5.0]) {
            assert_holds(&present?, &[1.0, 2.0, token]);
        }
        assert_holds(&past, &[1.0, 2.0]);
    }
    Ok(())
}

#[test]
fn two_nodes_append_to_one_past() -> Result<()> {
    let nodes = [
        node("Neg", &["new"], "negated"),
        concat(&["past", "new"], "first"),
        concat(&["past", "negated"], "second"),
        node("Identity", &["past"], "same"),
    ];
    let session = open(on_past_and_new(&nodes, &["first", "second", "same"]))?;
    let outputs = run(&session, &roomy()?, &items(&[3.0]))?;
    // Passing the past on gives no second right to its end.
    assert_holds(&append(&session, &outputs[2], 4.0)?, &[1.0, 2.0, 4.0]);
    assert_holds(&outputs[0], &[1.0, 2.0, 3.0]);
    assert_holds(&outputs[1], &[1.0, 2.0, -3.0]);
    assert_holds(&outputs[2], &[1.0, 2.0]);
    Ok(())
}

#[test]
fn what_is_appended_may_come_from_the_past_itself() -> Result<()> {
    let session = open(appending())?;
    let mut past = roomy()?;
    for token in [3.0, 4.0] {
        past = append(&session, &past, token)?;
    }
    let twice = [1.0, 2.0, 3.0, 4.0].repeat(2);
    assert_holds(&run(&session, &past, &past)?[0], &twice);

    let nodes = [
        node("ArgMax", &["new"], "places").with_int("axis", 1),
        node("GatherElements", &["past", "places"], "oldest").with_int("axis", 1),
        concat(&["past", "oldest"], "present"),
    ];
    let session = open(on_past_and_new(&nodes, &["present"]))?;
    assert_holds(&append(&session, &past, 0.0)?, &[1.0, 2.0, 3.0, 4.0, 1.0]);
    Ok(())
}

#[test]
fn a_cache_is_an_input_like_any_other_and_can_come_to_the_host() -> Result<()> {
    let cache = roomy()?;
    let negating = open(on_past_and_new(&[node("Neg", &["past"], "y")], &["y"]))?;
    assert_holds(&append(&negating, &cache, 0.0)?, &[-1.0, -2.0]);
    let outputs = open(appending())?.run([("past", &cache), ("new", &items(&[3.0]))])?;
    assert_holds(outputs.tensor("present")?, &[1.0, 2.0, 3.0]);
    Ok(())
}

/// An attention with two heads, whose inputs after the keys and values are these.
fn attention(
    operator: &str,
    rest: &[&str],
    lengths: &[Message],
    settings: &[(&str, i64)],
) -> Message {
    let node = node(operator, &[&["x"; 3], rest].concat(), "y").in_domain("com.microsoft");
    let node = node.with_outputs(&["keys", "values"]).with_int("num_heads", 2);
    let node = if lengths.len() > 1 { node.with_int("kv_num_heads", 2) } else { node };
    let node = settings.iter().fold(node, |node, &(name, value)| node.with_int(name, value));
    let cache = |name| input(name, Float32, &["3", "2", "past", "8"]);
    let inputs = [input("x", Float32, &["3", "1", "16"]), cache("k"), cache("v")];
    let graph = graph(&[node], &[&inputs, lengths].concat(), &["y", "keys", "values"]);
    model(graph).importing("com.microsoft", 1)
}

/// Of 30 steps from a cache of `size`, those that take new memory for it. Every cache is held.
fn copying_steps(
    model: Message,
    size: usize,
    lengths: impl Fn(i32) -> Result<Vec<(&'static str, Tensor)>>,
) -> Result<Vec<i32>> {
    let session = open_on_own_device(model)?;
    let zeros = || Tensor::zeros_on(session.device(), Float32, [3, 2, size, 8]);
    let options = RunOptions::new().keep_on_device("keys").keep_on_device("values");
    let (mut caches, mut copying) = (vec![[zeros()?, zeros()?]], Vec::new());
    for step in 0..30 {
        let [keys, values] = caches[step as usize].clone();
        let inputs = [("x", Tensor::from_slice([3, 1, 16], &[1_f32; 48])?), ("k", keys)];
        let inputs = inputs.into_iter().chain([("v", values)]).chain(lengths(step)?);
        let before = session.device().statistics().allocated_bytes();
        let outputs = session.run_with(inputs, &options)?;
        let added = session.device().statistics().allocated_bytes().saturating_sub(before);
        copying.extend((added >= 3 * 2 * 8 * 4 * size as u64).then_some(step));
        caches.push([outputs.tensor("keys")?.clone(), outputs.tensor("values")?.clone()]);
    }
    Ok(copying)
}

#[test]
fn a_batch_of_different_lengths_is_copied_only_when_the_differences_change() -> Result<()> {
    let lengths = [input("last", Int32, &["3"]), input("total", Int32, &[])];
    let model = attention("GroupQueryAttention", &["k", "v", "last", "total"], &lengths, &[]);
    let lengths = |step: i32| {
        let last = [600 + step, 7 + step, 300 + step - i32::from(step >= 20)];
        let total = Tensor::from_slice([], &[601 + step])?;
        Ok(vec![("last", Tensor::from_slice([3], &last)?), ("total", total)])
    };
    for size in [600, 700] {
        assert_eq!(copying_steps(model.clone(), size, lengths)?, [0, 20], "from {size} items");
    }
    Ok(())
}

#[test]
fn a_cache_of_fixed_size_is_copied_once() -> Result<()> {
    let rest = ["", "", "", "k", "v", "known"];
    let model = attention("MultiHeadAttention", &rest, &[input("known", Int32, &["1"])], &[]);
    let known = |step: i32| Ok(vec![("known", Tensor::from_slice([1], &[300 + step])?)]);
    assert_eq!(copying_steps(model, 700, known)?, [0]);
    Ok(())
}

#[test]
fn a_cache_that_slides_is_copied_only_around_an_eviction() -> Result<()> {
    let lengths = [input("last", Int32, &["3"]), input("total", Int32, &[])];
    let settings = [("sliding_window_cache", 1), ("local_window_size", 681)];
    let model = attention("GroupQueryAttention", &["k", "v", "last", "total"], &lengths, &settings);
    let lengths = |step: i32| {
        let total = Tensor::from_slice([], &[696 + step])?;
        Ok(vec![("last", Tensor::from_slice([3], &[695 + step; 3])?), ("total", total)])
    };
    assert_eq!(copying_steps(model, 700, lengths)?, [0, 5, 6, 25, 26]);
    Ok(())
}

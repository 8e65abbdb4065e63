//! Generates text with ONNX language models, on any GPU.
//!
//! ```no_run
//! use opweave_generate::{Chat, Generator, Settings};
//!
//! # fn main() -> opweave::Result<()> {
//! let generator = Generator::open("HuggingFaceTB/SmolLM2-135M-Instruct")?;
//! let mut chat = Chat::new();
//! chat.push("user", "What is a GPU?");
//! for piece in generator.stream(&chat, &Settings::new().temperature(0.7))? {
//!     print!("{}", piece?.text());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! All features are on by default. Without any, a [`Generator`] opens folders and works on token ids.
//!
//! | Feature | What it adds |
//! |---|---|
//! | `tokenizer` | Prompts and answers as text |
//! | `chat` | `Chat`, which goes through the model's chat template |
//! | `hub` | Models by their names on Hugging Face |

mod builder;
mod decoder;
mod generator;
mod prompt;
mod run;
mod sampler;
mod settings;
mod single_node;
mod source;
#[cfg_attr(not(feature = "tokenizer"), path = "text/absent.rs")]
mod text;

pub use self::builder::GeneratorBuilder;
pub use self::generator::Generator;
pub use self::prompt::Prompt;
pub use self::run::{Completion, Finish, Piece, Stream, Timing};
pub use self::settings::Settings;
#[cfg(feature = "hub")]
pub use self::source::Progress;
#[cfg(feature = "chat")]
pub use self::text::Chat;

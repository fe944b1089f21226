//! A dataflow system that proves a graph cannot deadlock, then runs it fast.
//!
//! This crate joins the others and holds the command line.
//!
//! ```
//! use tidemill::engine::{Engine, Options};
//!
//! let loaded = tidemill::lang::load_text("count.flow".as_ref(), "range(3) -> print()", &[]);
//! let engine = Engine::new(tidemill::registry(), None, None)?;
//! let checked = engine.registry().check(&loaded.graph.expect("the text is a graph"));
//! let report = engine.run(checked, Options::default());
//! assert_eq!(report.printed[0].tokens, [0, 1, 2]);
//! # Ok::<(), std::io::Error>(())
//! ```

pub use tidemill_analysis as analysis;
pub use tidemill_draw as draw;
pub use tidemill_engine as engine;
pub use tidemill_expr as expr;
pub use tidemill_graph as graph;
pub use tidemill_image as image;
pub use tidemill_lang as lang;
pub use tidemill_signal as signal;

/// Every actor that comes with Tidemill.
pub fn registry() -> engine::Registry {
    engine::Registry::default().with(image::ACTORS).with(&signal::actors())
}

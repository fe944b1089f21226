//! A diagram in Graphviz's language.

use std::fmt::{self, Display, Formatter};

use crate::diagram::{NAME_FONT, SMALL_FONT};
use crate::text::visible;
use crate::{Arrow, Block, Colour, Diagram, Label, svg};

impl Diagram {
    /// A whole DOT file, of any size, for Graphviz to lay out.
    pub fn to_dot(&self) -> String {
        fmt::from_fn(|f| {
            writeln!(f, "digraph {} {{", quoted(&self.title))?;
            write!(f, "  graph [rankdir=LR, fontname=Helvetica, fontsize={}", SMALL_FONT.size)?;
            if !self.caption.is_empty() {
                write!(f, ", labeljust=l, label=<{}>", joined(&self.caption, "<br/>"))?;
            }
            writeln!(
                f,
                "];\n  node [shape=box, fontname=Helvetica, fontsize={}];",
                NAME_FONT.size
            )?;
            writeln!(
                f,
                "  edge [fontname=Helvetica, fontsize={}, arrowsize=0.7, labeldistance=1.6];",
                SMALL_FONT.size
            )?;
            self.blocks.iter().enumerate().try_for_each(|(index, block)| node(f, index, block))?;
            self.arrows.iter().try_for_each(|arrow| edge(f, arrow))?;
            writeln!(f, "}}")
        })
        .to_string()
    }
}

fn node(f: &mut Formatter, index: usize, block: &Block) -> fmt::Result {
    write!(f, "  n{index} [label=<{}", escaped(&block.name))?;
    if !block.details.is_empty() {
        let details = joined(&block.details, "<br/>");
        write!(f, r#"<br/><font point-size="{}">{details}</font>"#, SMALL_FONT.size)?;
    }
    let style = block.style();
    let shape = if block.square { "filled" } else { "filled,rounded" };
    write!(f, r#">, style="{shape}", fillcolor="{}""#, style.fill.unwrap_or(Colour::WHITE))?;
    finish(f, style.stroke.filter(|_| block.marked), &block.hint)
}

fn edge(f: &mut Formatter, arrow: &Arrow) -> fmt::Result {
    let style = if arrow.dashed { "dashed" } else { "solid" };
    write!(f, "  n{} -> n{} [style={style}", arrow.from, arrow.to)?;
    for (key, text) in ["taillabel", "headlabel"].iter().zip(&arrow.ends) {
        if !text.is_empty() {
            write!(f, ", {key}={}", quoted(text))?;
        }
    }
    let dot = arrow.dot.iter().map(|text| Label(format!("●{text}"), arrow.stroke().0));
    let labels: Vec<Label> = dot.chain(arrow.labels.iter().cloned()).collect();
    if !labels.is_empty() {
        write!(f, ", label=<{}>", joined(&labels, " "))?;
    }
    finish(f, arrow.marked.then(|| arrow.stroke()), &arrow.hint)
}

fn finish(f: &mut Formatter, stroke: Option<(Colour, f64)>, hint: &str) -> fmt::Result {
    if let Some((colour, width)) = stroke {
        write!(f, r#", color="{colour}", penwidth={width}"#)?;
    }
    writeln!(f, ", tooltip={}];", quoted(hint))
}

fn joined(labels: &[Label], separator: &str) -> String {
    let coloured =
        |Label(text, colour): &Label| format!(r#"<font color="{colour}">{}</font>"#, escaped(text));
    labels.iter().map(coloured).collect::<Vec<_>>().join(separator)
}

/// Text between angle brackets. Graphviz reads escapes such as `\N` even there.
fn escaped(text: &str) -> String {
    svg::escaped(text).to_string().replace('\\', r"\\")
}

/// Text between quotes. Graphviz reads entities even there.
fn quoted(text: &str) -> impl Display {
    let text: String = text.chars().map(visible).collect();
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"))
}

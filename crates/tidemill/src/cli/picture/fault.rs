//! Marking in a drawing what the prover objects to.

use tidemill::analysis::Culprit;
use tidemill::draw::{Arrow, Colour, Diagram, Label};

/// Marks `culprits` in `diagram`, whose first arrows are the links of the graph.
pub(super) fn mark(diagram: &mut Diagram, culprits: &[Culprit]) {
    for culprit in culprits {
        let index = match *culprit {
            Culprit::Link(link) => link,
            Culprit::Wait(ref name, [from, to]) => {
                let labels = vec![Label(name.to_string(), Colour::RED)];
                let hint = format!("the values of {name}");
                diagram.arrows.push(Arrow {
                    from,
                    to,
                    labels,
                    dashed: true,
                    hint,
                    ..Arrow::default()
                });
                diagram.arrows.len() - 1
            }
        };
        let arrow = &mut diagram.arrows[index];
        arrow.marked = true;
        [arrow.from, arrow.to].into_iter().for_each(|node| diagram.blocks[node].marked = true);
    }
}

//! Tidemill's display list, axes, graph layout and SVG.

//! Joins neighbouring formula nodes, cycles included, into one compiled loop.

use super::Network;
use crate::Result;
use crate::run::{BoundGraph, Run};

/// Replaces groups of nodes that have an [`Actor::formula`](crate::Actor::formula) by one node each.
///
/// `network` is tidy, and is tidied again afterwards. To join a group: add a `Kind::Library` node
/// with the group's `members` and `proved_as`, and its `count`, `is_sink` and `led_by`; lead the
/// group's outer edges to and from it; remove its inner edges; and call `Network::reorder` without
/// the old nodes. A node with `controls` or `sets` is best left alone. An error names its member
/// through `culprit`.
pub(super) fn fuse(_network: &mut Network, _graph: &BoundGraph, _run: &Run) -> Result<()> {
    Ok(())
}

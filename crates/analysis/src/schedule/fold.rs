//! Finds the loops in a sequence while it grows.
//!
//! Whenever the sequence ends in the same stretch twice, or in a loop followed by its own body,
//! that end becomes one loop. Equal pieces share a number, so comparing them is cheap.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Looped;

/// The most pieces in a loop's body.
const WINDOW: usize = 192;

/// The most names in a looped sequence, as written.
pub const MOST_APPEARANCES: u64 = 1_000_000;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Piece {
    /// A symbol, so many times.
    Run(usize, u64),
    /// These pieces, so many times.
    Loop(Vec<usize>, u64),
}

#[derive(Default)]
pub(super) struct Folder {
    /// Each piece, and how many names it takes to write.
    pieces: Vec<(Piece, u64)>,
    numbers: FxHashMap<Piece, usize>,
    sequence: Vec<usize>,
    /// The place of each loop in the sequence, and the length of its body.
    loops: Vec<(usize, usize)>,
    /// How many names the sequence takes to write.
    size: u64,
}

impl Folder {
    pub fn sequence(&self) -> &[usize] {
        &self.sequence
    }

    pub fn piece(&self, number: usize) -> &Piece {
        &self.pieces[number].0
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_too_long(&self) -> bool {
        self.size > MOST_APPEARANCES
    }

    /// Appends `symbol`, `count` times, and folds all that it can.
    pub fn append(&mut self, symbol: usize, count: u64) {
        self.push(Piece::Run(symbol, count));
        while let Some((body, times)) = self.pop_loop() {
            self.push(Piece::Loop(body, times));
        }
    }

    pub fn push(&mut self, mut piece: Piece) {
        if let (Piece::Run(symbol, count), Some(&last)) = (&mut piece, self.sequence.last())
            && let Piece::Run(before, more) = *self.piece(last)
            && before == *symbol
        {
            *count += more;
            self.cut(self.sequence.len() - 1);
        }
        let size = match &piece {
            Piece::Run(..) => 1,
            Piece::Loop(body, _) => {
                self.loops.push((self.sequence.len(), body.len()));
                body.iter().map(|&part| self.pieces[part].1).sum()
            }
        };
        let number = *self.numbers.entry(piece).or_insert_with_key(|piece| {
            self.pieces.push((piece.clone(), size));
            self.pieces.len() - 1
        });
        self.sequence.push(number);
        self.size += size;
    }

    /// Takes off the end of the sequence if that repeats, and gives its body and its count.
    pub fn pop_loop(&mut self) -> Option<(Vec<usize>, u64)> {
        let (sequence, end) = (&self.sequence, self.sequence.len());
        let near = self.loops.iter().rev().take_while(|(place, _)| place + WINDOW + 1 >= end);
        let mut due = near.filter(|(place, length)| place + 1 + length == end);
        let continued = due.find_map(|&(place, _)| match self.piece(sequence[place]) {
            Piece::Loop(body, times) if *body == sequence[place + 1..] => {
                Some((place, body.clone(), times + 1))
            }
            _ => None,
        });
        let (start, body, times) = continued.or_else(|| {
            let is_square = |&length: &usize| {
                sequence[end - 1 - length] == sequence[end - 1]
                    && sequence[end - 2 * length..end - length] == sequence[end - length..]
            };
            let length = (1..=WINDOW.min(end / 2)).find(is_square)?;
            Some((end - 2 * length, sequence[end - length..].to_vec(), 2))
        })?;
        self.cut(start);
        Some((body, times))
    }

    /// How often each symbol occurs in `pieces`.
    pub fn counts(&self, pieces: &[usize]) -> BTreeMap<usize, u64> {
        let mut counts = BTreeMap::new();
        let mut pending = vec![(pieces, 1)];
        while let Some((pieces, times)) = pending.pop() {
            for &piece in pieces {
                match self.piece(piece) {
                    Piece::Run(symbol, count) => {
                        *counts.entry(*symbol).or_insert(0) += times * count
                    }
                    Piece::Loop(body, count) => pending.push((body, times * count)),
                }
            }
        }
        counts
    }

    pub fn looped(&self) -> Looped<usize> {
        self.write(&self.sequence)
    }

    fn write(&self, pieces: &[usize]) -> Looped<usize> {
        Looped::sequence(pieces.iter().map(|&piece| match self.piece(piece) {
            Piece::Run(symbol, count) => Looped::Item(*symbol).times(*count),
            Piece::Loop(body, count) => self.write(body).times(*count),
        }))
    }

    fn cut(&mut self, length: usize) {
        self.size -= self.sequence.drain(length..).map(|piece| self.pieces[piece].1).sum::<u64>();
        self.loops.truncate(self.loops.partition_point(|&(place, _)| place < length));
    }
}

//! Random BPDF graphs, and their meaning by brute force: every parameter value, every sequence of
//! flag values, one firing at a time. Nothing here is shared with the prover.

use std::fmt::Write;

use fastrand::Rng;

pub const PARAMS: [&str; 2] = ["p", "q"];

/// The powers of 2, 3, `p` and `q`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Powers([u32; 4]);

impl Powers {
    fn zip(self, other: Powers, join: fn(u32, u32) -> u32) -> Powers {
        Powers(std::array::from_fn(|base| join(self.0[base], other.0[base])))
    }

    fn times(self, other: Powers) -> Powers {
        self.zip(other, |a, b| a + b)
    }

    fn over(self, other: Powers) -> Powers {
        self.zip(other, |a, b| a - b)
    }

    fn divides(self, other: Powers) -> bool {
        self.zip(other, u32::min) == self
    }

    fn of(number: usize) -> Powers {
        Powers([(number == 2).into(), (number == 3).into(), 0, 0])
    }

    fn at(self, [p, q]: [u64; 2]) -> u64 {
        [2, 3, p, q].into_iter().zip(self.0).map(|(base, power)| base.pow(power)).product()
    }

    /// `number` times the parameters.
    fn written(self, number: u64) -> String {
        let names = PARAMS.iter().zip(&self.0[2..]).flat_map(|(name, &n)| vec![*name; n as usize]);
        let text = names.fold(number.to_string(), |text, name| format!("{text}*{name}"));
        if number == 0 { "0".into() } else { text.strip_prefix("1*").unwrap_or(&text).to_owned() }
    }

    pub fn text(self) -> String {
        self.written(self.at([1, 1]))
    }
}

#[derive(Clone, Debug)]
pub struct End {
    pub actor: usize,
    phases: Vec<u64>,
    /// Its parameters multiply each phase.
    unit: Powers,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub ends: [End; 2],
    pub initial: u64,
    pub capacity: Option<u64>,
    /// Either of some conjunctions of flags with their values. If there are none, it is always on.
    guard: Vec<Vec<(usize, bool)>>,
}

#[derive(Clone, Debug)]
pub struct Model {
    most: [u64; 2],
    phases: Vec<usize>,
    pub firings: Vec<Powers>,
    pub edges: Vec<Edge>,
    /// Each flag's modifier and frequency.
    flags: Vec<(usize, Powers)>,
    /// A flag, a user, and the values that may wait between them.
    pub waiting: Vec<(usize, usize, u64)>,
}

impl Model {
    /// A connected graph that balances, with a ring and few tokens on it. In every other one, the
    /// first actor stands outside the ring and sets flags as fast as single edges allow.
    pub fn random(rng: &mut Rng) -> Model {
        let is_steered = rng.bool();
        let actors = if is_steered { rng.usize(4..=6) } else { rng.usize(2..=5) };
        let most_phases = [1, 1, 3][rng.usize(..3)];
        let params = [0, 0, 1, 1, 2][rng.usize(..5)];
        let twos = if is_steered { 3 } else { rng.u8(..3) };
        let odds = [twos, rng.u8(..3), rng.u8(2..4) * u8::from(params > 0), u8::from(params > 1)];
        let powers = |rng: &mut Rng| Powers(odds.map(|odds| (rng.u8(..4) < odds).into()));
        let mut cycles: Vec<Powers> = (0..actors).map(|_| powers(rng)).collect();
        if is_steered {
            cycles[0] = cycles.iter().fold(cycles[0], |all, n| all.zip(*n, u32::max));
        }
        let phases: Vec<usize> = (0..actors).map(|_| rng.usize(1..=most_phases)).collect();
        let firings = cycles.iter().zip(&phases).map(|(n, &phases)| n.times(Powers::of(phases)));
        let firings: Vec<Powers> = firings.collect();
        let flags = (0..rng.usize(is_steered.into()..=3 - usize::from(is_steered))).map(|_| {
            let actor = rng.usize(is_steered.into()..actors);
            match is_steered {
                true => (0, cycles[actor].zip(cycles[actor - 1], u32::min)),
                false => (actor, Powers(firings[actor].0.map(|n| n * rng.u32(..3).min(1)))),
            }
        });
        let flags = flags.collect();
        let most = [0, 1].map(|param| if param < params { rng.u64(2..=4 - param) } else { 1 });
        let mut model = Model { most, phases, firings, edges: vec![], flags, waiting: vec![] };

        let ring = usize::from(is_steered)..actors;
        let mut pairs = Vec::from_iter((1..actors).map(|to| (to - 1, to)));
        pairs.push((actors - 1, ring.start));
        pairs.extend(
            (0..rng.usize(..=3)).map(|_| (rng.usize(ring.clone()), rng.usize(ring.clone()))),
        );
        let (capacities, tokens) = (rng.u8(..3), rng.u8(1..=4));
        for (from, to) in pairs {
            let more = if rng.u8(..4) == 0 { powers(rng) } else { Powers::default() };
            let flow = cycles[from].zip(cycles[to], u32::max).times(more);
            let ends = [from, to].map(|actor| model.end(rng, actor, flow));
            let enough: u64 = [from, to].iter().map(|&a| flow.over(cycles[a]).at(most)).sum();
            let is_bare = if from < to { rng.u8(..8) > 0 } else { rng.u8(..4) >= tokens };
            let initial = if is_bare { 0 } else { rng.u64(1..=enough + 1) };
            let capacity = (rng.u8(..8) < capacities).then(|| initial + rng.u64(1..=2 * enough));
            let guard = model.guard(rng, &ends);
            model.edges.push(Edge { ends, initial, capacity, guard });
        }

        let frequencies = model.flags.iter().map(|flag| flag.1);
        let common = frequencies.chain(cycles).reduce(|a, b| a.zip(b, u32::min)).unwrap();
        model.firings.iter_mut().for_each(|firings| *firings = firings.over(common));
        model.flags.iter_mut().for_each(|flag| flag.1 = flag.1.over(common));
        model
    }

    /// This graph with just enough tokens, and then with one too few, if tokens can make it live.
    pub fn on_the_brink(&self, rng: &mut Rng) -> Vec<Model> {
        const PLENTY: u64 = 1 << 12;
        let with = |model: &Model, edge: usize, initial: u64| {
            let (mut model, Edge { capacity, initial: first, .. }) =
                (model.clone(), &self.edges[edge]);
            model.edges[edge].initial = initial;
            model.edges[edge].capacity = capacity.map(|capacity| capacity - first + initial);
            model
        };
        let mut order = Vec::from_iter(0..self.edges.len());
        rng.shuffle(&mut order);
        let mut live = order.iter().fold(self.clone(), |model, &edge| with(&model, edge, PLENTY));
        if !live.is_period_safe() || !live.is_live() {
            return vec![];
        }
        for &edge in &order {
            let suffices = |initial| with(&live, edge, initial).is_live();
            let least = if suffices(0) { 0 } else { (1..).find(|&n| suffices(n)).unwrap() };
            live = with(&live, edge, least);
        }
        let mut held = order.iter().map(|&edge| (edge, live.edges[edge].initial));
        let dead = held.find(|&(_, n)| n > 0).map(|(edge, n)| with(&live, edge, n - 1));
        dead.into_iter().chain([live]).collect()
    }

    fn end(&self, rng: &mut Rng, actor: usize, flow: Powers) -> End {
        if self.firings[actor].divides(flow) && rng.bool() {
            let unit = flow.over(self.firings[actor]);
            return End { actor, phases: vec![unit.at([1, 1])], unit };
        }
        let unit = flow.over(self.firings[actor].over(Powers::of(self.phases[actor])));
        let mut phases = vec![0; self.phases[actor]];
        (0..unit.at([1, 1])).for_each(|_| phases[rng.usize(..self.phases[actor])] += 1);
        End { actor, phases, unit }
    }

    /// Mostly flags that are safe at both `ends`, and often the opposite of an earlier guard.
    fn guard(&self, rng: &mut Rng, ends: &[End; 2]) -> Vec<Vec<(usize, bool)>> {
        let is_careless = rng.u8(..60) == 0;
        let fits = |&flag: &usize| is_careless || ends.iter().all(|end| self.is_safe(flag, end));
        let flags: Vec<usize> = (0..self.flags.len()).filter(fits).collect();
        let earlier = self.edges.iter().filter_map(|edge| edge.guard.first());
        let earlier = earlier.filter(|all| all.iter().all(|(flag, _)| flags.contains(flag)));
        match (rng.choice(earlier.collect::<Vec<_>>()), rng.u8(..8)) {
            _ if flags.is_empty() => vec![],
            (_, 0 | 1) => vec![],
            (Some(all), 2..=5) => all.iter().map(|&(flag, on)| vec![(flag, !on)]).collect(),
            _ if rng.u8(..4) == 0 => {
                let ([a, b], on) = ([(); 2].map(|()| flags[rng.usize(..flags.len())]), rng.bool());
                vec![vec![(a, true), (b, !on)], vec![(a, false), (b, on)]]
            }
            _ => {
                let count = rng.usize(1..=2);
                vec![(0..count).map(|_| (flags[rng.usize(..flags.len())], rng.bool())).collect()]
            }
        }
    }

    fn is_safe(&self, flag: usize, End { actor, phases, .. }: &End) -> bool {
        let cycle = if phases.iter().all(|n| *n == phases[0]) { 1 } else { phases.len() };
        self.flags[flag].1.times(Powers::of(cycle)).divides(self.firings[*actor])
    }

    pub fn is_period_safe(&self) -> bool {
        self.edges.iter().all(|Edge { guard, ends, .. }| {
            guard.iter().flatten().all(|&(flag, _)| ends.iter().all(|end| self.is_safe(flag, end)))
        })
    }

    /// The same graph, with a flag changing once in `period` firings, as `text` writes it.
    pub fn with_period(&self, flag: usize, period: &str) -> String {
        let start = format!("flag f{flag} = N{} every ", self.flags[flag].0);
        let change = |line: &str| {
            if line.starts_with(&start) { format!("{start}{period}") } else { line.into() }
        };
        Vec::from_iter(self.text().lines().map(change)).join("\n")
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, most) in PARAMS.iter().zip(self.most).filter(|(_, most)| *most > 1) {
            writeln!(text, "param {name}: 1..={most} = 1").unwrap();
        }
        for (actor, phases) in self.phases.iter().enumerate() {
            writeln!(text, "actor N{actor}(time: {:?})", vec![1; *phases]).unwrap();
        }
        for (flag, &(modifier, frequency)) in self.flags.iter().enumerate() {
            let period = self.firings[modifier].over(frequency).text();
            writeln!(text, "flag f{flag} = N{modifier} every {period}").unwrap();
        }
        for (index, Edge { ends, initial, capacity, guard }) in self.edges.iter().enumerate() {
            let [gives, takes] = ends.each_ref().map(|End { phases, unit, .. }| {
                let list = Vec::from_iter(phases.iter().map(|&n| unit.written(n))).join(", ");
                if phases.len() == 1 { list } else { format!("[{list}]") }
            });
            let (from, to) = (ends[0].actor, ends[1].actor);
            write!(text, "N{from} -[{gives}:{takes}]-> N{to} tokens {initial}").unwrap();
            text.extend(capacity.map(|capacity| format!(" capacity {capacity}")));
            text.extend((!guard.is_empty()).then(|| format!(" when {}", spelled(guard, index))));
            text.push('\n');
        }
        text
    }

    pub fn valuations(&self) -> impl Iterator<Item = [u64; 2]> + use<> {
        let [p, q] = self.most;
        (1..=p).flat_map(move |p| (1..=q).map(move |q| [p, q]))
    }

    pub fn frequencies(&self, values: [u64; 2]) -> Vec<u64> {
        self.flags.iter().map(|flag| flag.1.at(values)).collect()
    }

    /// Whether an iteration completes under all settings.
    pub fn is_live(&self) -> bool {
        self.valuations().all(|values| self.is_live_at(values))
    }

    pub fn is_live_at(&self, values: [u64; 2]) -> bool {
        let frequencies = self.frequencies(values);
        (0..1u64 << frequencies.iter().sum::<u64>()).all(|mut bits| {
            let mut next = |_| (bits & 1 == 1, bits >>= 1).0;
            let flags = frequencies.iter().map(|&n| (0..n).map(&mut next).collect());
            self.stops_at(values, &flags.collect::<Vec<_>>()).is_none()
        })
    }

    /// The firings of an iteration that cannot complete, given one value of each flag for each of
    /// its periods.
    pub fn stops_at(&self, values: [u64; 2], flags: &[Vec<bool>]) -> Option<Vec<u64>> {
        let counts: Vec<u64> = self.firings.iter().map(|firings| firings.at(values)).collect();
        let stride = |actor: usize, flag: usize| counts[actor] / flags[flag].len() as u64;
        let mut fired = vec![0; counts.len()];
        let mut held: Vec<u64> = self.edges.iter().map(|edge| edge.initial).collect();
        let scale = |end: &End| end.unit.at(values) / end.unit.at([1, 1]);
        let scales = Vec::from_iter(self.edges.iter().map(|edge| edge.ends.each_ref().map(scale)));
        loop {
            let fire = |actor: usize| {
                let firing = Some(fired[actor]).filter(|&firing| firing < counts[actor])?;
                let mut after = held.clone();
                for (index, edge) in self.edges.iter().enumerate() {
                    if edge.ends.iter().all(|end| end.actor != actor) {
                        continue;
                    }
                    let period = |flag: usize| firing / stride(actor, flag);
                    let exists = |&(flag, _): &(usize, bool)| {
                        let modifier = self.flags[flag].0;
                        modifier == actor || fired[modifier] > period(flag) * stride(modifier, flag)
                    };
                    edge.guard.iter().flatten().all(exists).then_some(())?;
                    let holds =
                        |&(flag, on): &(usize, bool)| flags[flag][period(flag) as usize] == on;
                    if edge.guard.is_empty() || edge.guard.iter().any(|all| all.iter().all(holds)) {
                        let [gives, takes] = [0, 1].map(|side| {
                            let End { actor: own, phases, .. } = &edge.ends[side];
                            let tokens =
                                phases[firing as usize % phases.len()] * scales[index][side];
                            if *own == actor { tokens } else { 0 }
                        });
                        edge.capacity
                            .is_none_or(|room| held[index] + gives <= room)
                            .then_some(())?;
                        after[index] = held[index].checked_sub(takes)? + gives;
                    }
                }
                let has_room = self.waiting.iter().all(|&(flag, user, room)| {
                    let set = (firing + 1).div_ceil(stride(actor, flag).max(1));
                    self.flags[flag].0 != actor
                        || set <= room + fired[user].div_ceil(stride(user, flag))
                });
                has_room.then_some((actor, after))
            };
            let Some((actor, after)) = (0..counts.len()).find_map(fire) else { break };
            (fired[actor], held) = (fired[actor] + 1, after);
        }
        let is_back = self.edges.iter().zip(held).all(|(edge, held)| held == edge.initial);
        assert!(fired != counts || is_back, "tokens are left over in\n{}", self.text());
        (fired != counts).then_some(fired)
    }
}

/// A guard in one of several styles, which between them use every operator.
fn spelled(guard: &[Vec<(usize, bool)>], style: usize) -> String {
    let term = |&(flag, on): &(usize, bool)| format!("{}f{flag}", if on { "" } else { "!" });
    let terms = |all: &Vec<_>| Vec::from_iter(all.iter().map(term));
    let terms = Vec::from_iter(guard.iter().map(terms));
    // Two conjunctions of two are each other's opposites, term by term.
    if let [first, second] = &terms[..]
        && let ([a, b], [_, not_b]) = (&first[..], &second[..])
    {
        return match style % 4 {
            0 => format!("{a} == {b}"),
            1 => format!("{a} != {not_b}"),
            2 => format!("{a} ^ {not_b}"),
            _ => format!("if {a} {{ {b} }} else {{ {not_b} }}"),
        };
    }
    let (and, or) = [(" && ", " || "), (" & ", " | ")][style % 2];
    Vec::from_iter(terms.iter().map(|all| all.join(and))).join(or)
}

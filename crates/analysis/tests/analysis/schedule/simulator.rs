//! A graph of abstract actors, fired one firing at a time by the rules of the language. Only the
//! counts of an iteration come from the prover.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use tidemill_analysis::schedule::{Activity, Looped, Schedule, Step};
use tidemill_analysis::{Csdf, Lowered, Term, Values};
use tidemill_expr::{Expr, Name, Value};
use tidemill_graph::{IntegerParam, Wiring};

pub struct Queue {
    pub from: usize,
    pub to: usize,
    /// For each end, the tokens moved before each firing and after the last.
    pub moved: [Vec<u64>; 2],
    pub initial: u64,
    pub capacity: Option<u64>,
}

pub struct Simulator {
    pub wiring: Wiring,
    values: Values,
    flags: BTreeMap<Name, Vec<bool>>,
    pub firings: Vec<u64>,
    pub queues: Vec<Queue>,
    /// For each firing of each actor, the firings of modifiers whose values it sees.
    pub sees: Vec<Vec<Vec<(usize, u64)>>>,
    is_dummy: Vec<Vec<bool>>,
}

impl Simulator {
    /// `wiring` at these parameter values, and random flag values.
    pub fn new(wiring: &Wiring, values: &Values, rng: &mut Rng) -> Self {
        let mut wiring = wiring.clone();
        for (name, &value) in values {
            let param = IntegerParam { value, ..wiring.graph.param(name).unwrap().clone() };
            wiring.graph = wiring.graph.with_param(param);
        }
        let lowered = Lowered::new(&wiring).unwrap();
        let (net, iteration) = (&lowered.net, lowered.solve().unwrap().0);
        let at = |term: &Term| u64::try_from(term.at(values)).unwrap();
        let firings = Vec::from_iter((0..wiring.nodes.len()).map(|it| at(&iteration.firings(it))));
        let flags = net.flags().iter().zip(&iteration.frequencies).map(|(flag, frequency)| {
            (flag.name.clone(), (0..at(frequency)).map(|_| rng.bool()).collect())
        });
        let modifiers =
            HashMap::<_, _>::from_iter(net.flags().iter().map(|it| (it.name.clone(), it.modifier)));
        let mut this = Simulator {
            values: values.clone(),
            flags: flags.collect(),
            sees: firings.iter().map(|&all| vec![vec![]; all as usize]).collect(),
            is_dummy: vec![vec![]; firings.len()],
            queues: vec![],
            firings,
            wiring: wiring.clone(),
        };
        for (index, link) in wiring.links.iter().enumerate() {
            let ((output, input), guard) = (wiring.link_ports(index), link.edge.guard.as_ref());
            let moved = [(link.from.0, output), (link.to.0, input)].map(|(actor, port)| {
                let (mut moved, all) = (vec![0], this.firings[actor]);
                this.is_dummy[actor]
                    .resize(all as usize, !modifiers.values().any(|&it| it == actor));
                for (firing, rate) in (0..all).zip(port.rate.phases().unwrap().iter().cycle()) {
                    let is_on = guard.is_none_or(|guard| this.holds(guard, actor, firing));
                    moved.push(moved[firing as usize] + u64::from(is_on) * at(&Term::of(rate)));
                    this.is_dummy[actor][firing as usize] &= !is_on;
                    for (name, _) in guard.iter().flat_map(|guard| guard.free_names()) {
                        let (modifier, count) = (modifiers[&name], this.flags[&name].len() as u64);
                        let sets = firing * count / all * (this.firings[modifier] / count);
                        this.sees[actor][firing as usize]
                            .extend((modifier != actor).then_some((modifier, sets)));
                    }
                }
                moved
            });
            let (initial, capacity) = (link.edge.initial.count(), link.edge.capacity);
            this.queues.push(Queue { from: link.from.0, to: link.to.0, moved, initial, capacity });
        }
        this
    }

    pub fn csdf(&self) -> Csdf {
        Csdf::new(&self.wiring, &self.flags).unwrap()
    }

    fn holds(&self, test: &Expr, actor: usize, firing: u64) -> bool {
        let value = |name: &str| match self.flags.get(name) {
            Some(all) => {
                Value::Bool(all[(firing * all.len() as u64 / self.firings[actor]) as usize])
            }
            None => Value::Int(self.values[name] as i64),
        };
        test.evaluate(&|name| Some(value(name))).unwrap() == Value::Bool(true)
    }

    pub fn is_dummy(&self, actor: usize, firing: u64) -> bool {
        self.is_dummy[actor].get(firing as usize) == Some(&true)
    }

    /// The room that each queue needs while `actor` fires next, if it can.
    pub fn attempt(&self, fired: &[u64], actor: usize) -> Option<Vec<u64>> {
        let sees = self.sees[actor].get(fired[actor] as usize)?;
        sees.iter().all(|&(modifier, sets)| fired[modifier] > sets).then_some(())?;
        let rooms = self.queues.iter().map(|Queue { from, to, moved, initial, capacity }| {
            let [gave, took] = [fired[*from], fired[*to]].map(|fired| fired as usize);
            let room = initial + moved[0][gave + usize::from(*from == actor)] - moved[1][took];
            let has = initial + moved[0][gave] >= moved[1][took + usize::from(*to == actor)];
            (has && room <= capacity.unwrap_or(room)).then_some(room)
        });
        rooms.collect()
    }

    /// Checks that `schedule` does one iteration within its peaks, and gives its firings in order
    /// and the sum of the peaks that it really reached.
    pub fn replay(&self, schedule: &Schedule) -> (Vec<usize>, u64) {
        let mut order = Vec::new();
        let (mut fired, mut peaks) = (vec![0; self.firings.len()], vec![0; self.queues.len()]);
        self.play(schedule, &schedule.steps, &mut fired, &mut |fired, actor| {
            let rooms =
                self.attempt(fired, actor).unwrap_or_else(|| panic!("{actor} in {schedule}"));
            peaks.iter_mut().zip(rooms).for_each(|(peak, room)| *peak = room.max(*peak));
            order.push(actor);
        });
        assert_eq!(fired, self.firings, "{schedule}");
        assert_eq!(schedule.peaks.len(), peaks.len());
        for stated in &schedule.peaks {
            assert!(stated.tokens >= peaks[stated.link].into(), "{stated:?} in {schedule}");
        }
        (order, peaks.iter().sum())
    }

    fn play(
        &self,
        whole: &Schedule,
        steps: &Looped<Step>,
        fired: &mut [u64],
        fire: &mut dyn FnMut(&[u64], usize),
    ) {
        match steps {
            Looped::Item(step @ (Step::Fire(actor) | Step::Skip(actor))) => {
                assert!(*step == Step::Fire(*actor) || self.is_dummy(*actor, fired[*actor]));
                fire(fired, *actor);
                fired[*actor] += 1;
            }
            Looped::Item(Step::AsReady(loops)) => {
                let mut goal = fired.to_vec();
                loops.iter().for_each(|steps| self.play(whole, steps, &mut goal, &mut |_, _| {}));
                let fits = |rooms: Vec<u64>| {
                    whole.peaks.iter().all(|peak| peak.tokens >= rooms[peak.link].into())
                };
                let is_ready = |fired: &[u64], it: usize| {
                    fired[it] < goal[it] && self.attempt(fired, it).is_some_and(fits)
                };
                while let Some(actor) = (0..goal.len()).find(|&actor| is_ready(fired, actor)) {
                    self.play(whole, &Looped::Item(Step::Fire(actor)), fired, fire);
                }
                assert_eq!(fired, goal);
            }
            Looped::Sequence(parts) => {
                parts.iter().for_each(|part| self.play(whole, part, fired, fire))
            }
            Looped::Repeat(count, body) => {
                (0..self.at(count)).for_each(|_| self.play(whole, body, fired, fire))
            }
            Looped::Choice(condition, branches) => {
                let holds = self.holds(&condition.test, condition.reader, fired[condition.reader]);
                self.play(whole, &branches[usize::from(!holds)], fired, fire);
            }
        }
    }

    /// Appends the slots that `form` stands for, each with whether it is a dummy.
    pub fn spell(&self, form: &Looped<Activity>, now: &mut u64, slots: &mut Vec<(u64, bool)>) {
        match form {
            Looped::Item(Activity::Pause(count, more)) => {
                *now += self.at(count).strict_add_signed(*more)
            }
            Looped::Item(activity) => {
                *now += 1;
                slots.extend(
                    (*activity != Activity::Idle).then_some((*now, *activity == Activity::Dummy)),
                );
            }
            Looped::Sequence(parts) => parts.iter().for_each(|part| self.spell(part, now, slots)),
            Looped::Repeat(count, body) => {
                (0..self.at(count)).for_each(|_| self.spell(body, now, slots))
            }
            Looped::Choice(condition, branches) => {
                let holds = self.holds(&condition.test, condition.reader, slots.len() as u64);
                self.spell(&branches[usize::from(!holds)], now, slots);
            }
        }
    }

    fn at(&self, count: &Term) -> u64 {
        count.at(&self.values).try_into().unwrap()
    }
}

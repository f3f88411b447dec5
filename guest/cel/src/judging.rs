//! Evaluates a rule's expressions on a question, once for all the subjects that read alike.
//!
//! An expression that fails for one subject gives the cautious answer for it, so that no pod or feed can stop a pass.

use std::borrow::Cow;
use std::collections::BTreeMap;

use bayplan_rule::{Headroom, Question, Refusal, Refusals, Ruling};
use cel::objects::Key;
use cel::{Context, ExecutionError, Value};
use rustc_hash::FxHashMap;

use crate::flat::bind;
use crate::program::{Expression, Hook, MOST_ITERATIONS, Program, number};
use crate::variables::{Cell, View, from_json};

/// What an expression gave for a subject, which is of the right type, or why it failed.
type Answer = Result<Value, String>;

struct Judge<'a> {
    program: &'a Program,
    question: &'a Question,
    /// The first failure of each hook.
    failures: BTreeMap<Hook, String>,
}

pub(crate) fn judge(program: &Program, question: &Question) -> Result<Ruling, String> {
    let mut judge = Judge { program, question, failures: BTreeMap::new() };
    let Question { pods, offers, nodes, pools, .. } = question;
    let is_false = |hook, answer: &Answer| {
        answer.as_ref().map_or_else(|why| Some(why.clone()), |it| reason(program, hook, it, false))
    };
    let is_true = |hook, answer: &Answer| {
        answer.as_ref().map_or_else(|why| Some(why.clone()), |it| reason(program, hook, it, true))
    };
    let amount = |answer: &Answer| answer.as_ref().ok().and_then(number);
    Ok(Ruling {
        refusals: judge.refusals()?,
        exceptions: judge.each(
            Hook::Except,
            pods,
            |view, it| Some(view.pods(it)),
            |it| Some(amount(it)? as u32).filter(|count| *count > 0),
        )?,
        prices: judge.each(Hook::Price, offers, |view, it| it.price.map(|_| view.offer(it)), amount)?,
        withheld: judge.each(
            Hook::Withhold,
            pods,
            |view, it| (it.waiting > 0).then(|| view.pods(it)),
            |it| is_true(Hook::Withhold, it),
        )?,
        kept: judge.each(
            Hook::AllowRemoval,
            nodes,
            |view, it| Some(view.node(it)),
            |it| is_false(Hook::AllowRemoval, it),
        )?,
        replaced: judge.each(
            Hook::Replace,
            nodes,
            |view, it| Some(view.node(it)),
            |it| reason(program, Hook::Replace, it.as_ref().ok()?, true),
        )?,
        headroom: judge.each(
            Hook::Headroom,
            pools,
            |view, it| Some(view.pool(it)),
            |it| headroom(it.as_ref().ok()?).filter(|room| room.pods > 0),
        )?,
        // A refusal that comes of a failure must not evict what runs.
        enforce: program.enforce && ![Hook::Admit, Hook::Except].iter().any(|it| judge.failures.contains_key(it)),
        notices: judge.failures.into_values().collect(),
        extensions: Vec::new(),
    })
}

/// The reason to give, if `value` is `decisive`.
fn reason(program: &Program, hook: Hook, value: &Value, decisive: bool) -> Option<String> {
    let plain = || format!("`{:.200}` is {decisive}", program.expressions[&hook].text);
    (*value == Value::Bool(decisive)).then(|| program.reason.clone().unwrap_or_else(plain))
}

pub(crate) fn headroom(value: &Value) -> Option<Headroom> {
    let (Value::Map(fields), mut room) = (value, Headroom::default()) else { return None };
    for (key, value) in fields.map.iter() {
        let (Key::String(key), amount) = (key, number(value).filter(|it| it.is_finite() && *it >= 0.0)?) else {
            return None;
        };
        match key.as_str() {
            "pods" => room.pods = amount as u32,
            "cpu" => room.size.cpu = amount,
            "memoryGiB" => room.size.memory_gib = amount,
            "gpus" => room.size.gpus = amount,
            _ => return None,
        }
    }
    Some(room)
}

/// The distinct cells in the order in which they come, each with the indexes of its subjects.
fn distinct<'a>(cells: impl Iterator<Item = Option<Cell<'a>>>) -> Vec<(Cell<'a>, Vec<u32>)> {
    let (mut known, mut found) = (FxHashMap::default(), Vec::new());
    for (index, cell) in (0..).zip(cells).filter_map(|(index, cell)| Some((index, cell?))) {
        let at = *known.entry(cell).or_insert_with_key(|cell| {
            found.push((cell.clone(), Vec::new()));
            found.len() - 1
        });
        found[at].1.push(index);
    }
    found
}

impl<'a> Judge<'a> {
    fn start(&self, expression: &'a Expression) -> Result<(View<'a>, Context<'a, 'static>), String> {
        let (view, mut scope) =
            (View { question: self.question, reads: &expression.reads }, self.program.context.new_inner_scope());
        bind(&mut scope, "time", &view.time(), expression.is_flat);
        bind(&mut scope, "fleet", &view.fleet(), expression.is_flat);
        if expression.reads_data {
            let json = serde_json::from_str(&self.question.data).map_err(|it| format!("the data is not JSON: {it}"))?;
            scope.add_variable_from_value("data", from_json(&json));
        }
        Ok((view, scope))
    }

    /// Evaluates with the hook's last subject set to `subject`. Only an expression that runs away is an error.
    fn evaluate(&mut self, hook: Hook, scope: &Context<'_, 'static>, subject: &Cell<'_>) -> Result<Answer, String> {
        let (mut scope, expression) = (scope.new_inner_scope(), &self.program.expressions[&hook]);
        bind(&mut scope, hook.subjects()[hook.subjects().len() - 1].0, subject, expression.is_flat);
        let cause = match scope.resolve(&expression.tree) {
            Err(ExecutionError::IterationBudgetExceeded { .. }) => {
                return Err(format!("{} takes more than the limit of {MOST_ITERATIONS} steps", hook.name()));
            }
            Err(error) => format!("{:.200}", error.to_string()),
            Ok(value) => match hook.mismatch(&value) {
                Some(wanted) => format!("it must give {wanted}"),
                None if number(&value).is_some_and(|it| !it.is_finite() || it < 0.0) => "it must give 0 or more".into(),
                None => return Ok(Ok(value)),
            },
        };
        let failure = format!("its {} fails: {cause}", hook.name());
        self.failures.entry(hook).or_insert_with(|| failure.clone());
        Ok(Err(failure))
    }

    fn each<T, A: Clone>(
        &mut self,
        hook: Hook,
        subjects: &'a [T],
        cell: impl Fn(&View<'a>, &'a T) -> Option<Cell<'a>>,
        outcome: impl Fn(&Answer) -> Option<A>,
    ) -> Result<Vec<(u32, A)>, String> {
        let Some(expression) = self.program.expressions.get(&hook) else { return Ok(Vec::new()) };
        let ((view, scope), mut outcomes) = (self.start(expression)?, Vec::new());
        for (subject, indexes) in distinct(subjects.iter().map(|subject| cell(&view, subject))) {
            if let Some(outcome) = outcome(&self.evaluate(hook, &scope, &subject)?) {
                outcomes.extend(indexes.into_iter().map(|index| (index, outcome.clone())));
            }
        }
        Ok(outcomes)
    }

    fn refusals(&mut self) -> Result<Vec<Refusal>, String> {
        let Some(expression) = self.program.expressions.get(&Hook::Admit) else { return Ok(Vec::new()) };
        let ((view, scope), mut refusals) = (self.start(expression)?, Refusals::default());
        let offers = distinct(self.question.offers.iter().map(|offer| Some(view.offer(offer))));
        let refused = reason(self.program, Hook::Admit, &Value::Bool(false), false).unwrap_or_default();
        for (pod, pods) in distinct(self.question.pods.iter().map(|pods| Some(view.pods(pods)))) {
            let (mut scope, mut by_reason) = (scope.new_inner_scope(), BTreeMap::<_, Vec<u32>>::new());
            bind(&mut scope, "pod", &pod, expression.is_flat);
            for (offer, indexes) in &offers {
                match self.evaluate(Hook::Admit, &scope, offer)? {
                    Ok(Value::Bool(true)) => {}
                    answer => by_reason.entry(answer.err()).or_default().extend(indexes),
                }
            }
            for (failure, offers) in by_reason {
                refusals.add(&pods, offers, Cow::Owned(failure.unwrap_or_else(|| refused.clone())));
            }
        }
        Ok(refusals.finish())
    }
}

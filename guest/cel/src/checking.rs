//! Finds an expression's mistakes before it runs, and what it reads.

use bayplan_rule::{Needs, Node, Offer, Pods, Pool, Question, Resident};
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, SelectExpr, operators};
use cel::{Context, Env, ExecutionError, IdedExpr, Value};

use crate::program::{Hook, number};
use crate::variables::{Cell, Reads, Record, View};

const IN: &str = "@in";
const TYPE_NAMES: [&str; 8] = ["bool", "bytes", "double", "int", "list", "map", "string", "uint"];

/// The id of the part at fault, and what is wrong.
type Mistake = (u64, String);
type Keys = fn(&mut Needs) -> &mut Vec<String>;

/// What is known of a value without evaluating it.
#[derive(Clone, Copy)]
enum Shape {
    Record(Record),
    Pods,
    Labels(Keys),
    Settings,
    Plain,
}

pub(crate) struct Checker<'a> {
    env: &'a Env,
    /// Has `settings` alone.
    settled: &'a Context<'a, 'static>,
    needs: &'a mut Needs,
    scope: Vec<(String, Shape)>,
    reads: Reads,
    reads_data: bool,
    checks_types: bool,
}

impl<'a> Checker<'a> {
    /// Returns what `tree` reads, and whether that includes `data`. It makes a label that is absent read as empty.
    pub(crate) fn check(
        hook: Hook,
        tree: &mut IdedExpr,
        (env, settled): (&'a Env, &'a Context<'a, 'static>),
        needs: &'a mut Needs,
        checks_types: bool,
    ) -> Result<(Reads, bool), Mistake> {
        let records = hook.subjects().iter().chain(&[("fleet", Record::Fleet), ("time", Record::Time)]);
        let mut scope = Vec::from_iter(records.clone().map(|(name, it)| ((*name).to_owned(), Shape::Record(*it))));
        scope.extend([("settings".to_owned(), Shape::Settings), ("data".to_owned(), Shape::Plain)]);
        let mut sample = settled.new_inner_scope();
        for (name, record) in records.filter(|_| checks_types) {
            sample.add_variable_from_value(*name, sample_of(*record));
        }
        let mut checker = Self { env, settled, needs, scope, reads: Reads::new(), reads_data: false, checks_types };
        checker.plain(tree, &sample)?;
        match checker.tried(tree, &sample).and_then(|value| hook.mismatch(&value)) {
            Some(wanted) => Err((tree.id, format!("it must give {wanted}"))),
            None => Ok((checker.reads, checker.reads_data)),
        }
    }

    fn tried(&self, tree: &IdedExpr, sample: &Context) -> Option<Value> {
        self.checks_types.then(|| sample.resolve(tree).ok()).flatten()
    }

    /// Only the fields and labels that are named get built, so a record or its labels cannot be used whole.
    fn plain(&mut self, tree: &mut IdedExpr, sample: &Context) -> Result<(), Mistake> {
        let shape = self.walk(tree, sample)?;
        used_whole(shape, tree.id)
    }

    fn walk(&mut self, tree: &mut IdedExpr, sample: &Context) -> Result<Shape, Mistake> {
        let id = tree.id;
        match &mut tree.expr {
            Expr::Ident(name) => self.variable(name).map_err(|why| (id, why)),
            Expr::Select(SelectExpr { operand, field, test }) => match self.walk(operand, sample)? {
                Shape::Labels(keys) => {
                    keys(self.needs).push(field.clone());
                    if !*test {
                        *tree = label_or_empty(operand, field);
                    }
                    Ok(Shape::Plain)
                }
                shape => self.field(shape, field, *test).map_err(|why| (id, why)),
            },
            Expr::Call(call) => {
                let shape = self.call(call, id, sample)?;
                if let (Shape::Labels(_), operators::INDEX) = (shape, call.func_name.as_str()) {
                    *tree = label_or_empty(&call.args[0], &self.key(&call.args[1])?);
                    return Ok(Shape::Plain);
                }
                self.check_types(tree, sample).map(|()| shape).map_err(|why| (id, why))
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension, sample),
            Expr::List(list) => {
                list.elements.iter_mut().try_fold(Shape::Plain, |shape, element| match self.walk(element, sample)? {
                    Shape::Record(Record::Pod) => Ok(Shape::Pods),
                    other => used_whole(other, element.id).map(|()| shape),
                })
            }
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.plain(&mut entry.key, sample).and_then(|()| self.plain(&mut entry.value, sample))?;
                    }
                }
                Ok(Shape::Plain)
            }
            Expr::Struct(it) => Err((id, format!("there is no type `{}`", it.type_name))),
            Expr::Literal(_) | Expr::Unspecified => Ok(Shape::Plain),
        }
    }

    fn variable(&mut self, name: &str) -> Result<Shape, String> {
        self.reads_data |= name == "data";
        let found = self.scope.iter().rev().find(|(known, _)| known == name).map(|(_, shape)| *shape);
        found.or(TYPE_NAMES.contains(&name).then_some(Shape::Plain)).ok_or_else(|| {
            let known = Vec::from_iter(self.scope.iter().map(|it| it.0.as_str()).filter(|it| !it.starts_with('@')));
            format!("`{name}` is not known here; text needs quotes, and the variables are {}", known.join(", "))
        })
    }

    fn field(&mut self, of: Shape, field: &str, is_test: bool) -> Result<Shape, String> {
        let record = match of {
            Shape::Record(record) => record,
            Shape::Pods => return Err(format!("a list of pods has no `{field}`; use `.all(pod, ...)` or `.exists`")),
            Shape::Settings if !is_test && self.settled.resolve(&setting(field)).is_err() => {
                return Err(format!("the rule has no setting `{field}`"));
            }
            _ => return Ok(Shape::Plain),
        };
        let name =
            record.fields().iter().find(|name| **name == field).ok_or_else(|| {
                format!("there is no field `{field}`; expected one of {}", record.fields().join(", "))
            })?;
        self.reads.insert((record, name));
        Ok(match (record, field) {
            (Record::Pod, "labels" | "annotations") => Shape::Labels(|needs| &mut needs.pod_labels),
            (Record::Pod, "namespaceLabels") => Shape::Labels(|needs| &mut needs.namespace_labels),
            (_, "labels") => Shape::Labels(|needs| &mut needs.node_labels),
            (Record::Pod, "owner") => Shape::Record(Record::Owner),
            (Record::Node, "pods") => Shape::Pods,
            _ => Shape::Plain,
        })
    }

    /// For an index into labels, the shape is theirs.
    fn call(&mut self, call: &mut CallExpr, id: u64, sample: &Context) -> Result<Shape, Mistake> {
        let CallExpr { func_name: name, target, args } = call;
        let is_qualified = target.as_ref().is_some_and(|target| {
            matches!(&target.expr, Expr::Ident(space) if self.env.function(&format!("{space}.{name}")).is_some())
        });
        let is_operator = !name.starts_with(|first: char| first.is_alphabetic());
        if !is_operator && !is_qualified && self.env.function(name).is_none() {
            return Err((id, format!("there is no function `{name}`")));
        }
        let mut shapes = Vec::new();
        for operand in target.as_deref_mut().filter(|_| !is_qualified).into_iter().chain(args.iter_mut()) {
            shapes.push(self.walk(operand, sample)?);
        }
        match (name.as_str(), &shapes[..]) {
            (operators::INDEX, [Shape::Labels(keys), _]) => {
                let key = self.key(&args[1])?;
                keys(self.needs).push(key);
                Ok(shapes[0])
            }
            (IN, [_, Shape::Labels(keys)]) => {
                let key = self.key(&args[0])?;
                keys(self.needs).push(key);
                Ok(Shape::Plain)
            }
            (operators::INDEX, [Shape::Pods, _]) => Ok(Shape::Record(Record::Pod)),
            ("size", [Shape::Pods]) => Ok(Shape::Plain),
            (operators::ADD | operators::CONDITIONAL, [.., Shape::Pods, _] | [.., Shape::Pods]) => Ok(Shape::Pods),
            _ => shapes.iter().try_for_each(|shape| used_whole(*shape, id)).map(|()| Shape::Plain),
        }
    }

    /// Pods are grouped by the labels that a rule reads, so those must be known beforehand.
    fn key(&self, tree: &IdedExpr) -> Result<String, Mistake> {
        match self.settled.resolve(tree) {
            Ok(Value::String(key)) => Ok(key.to_string()),
            _ => Err((tree.id, "a label's key must be text in quotes, or a setting".to_owned())),
        }
    }

    fn comprehension(&mut self, it: &mut ComprehensionExpr, sample: &Context) -> Result<Shape, Mistake> {
        let item = match self.walk(&mut it.iter_range, sample)? {
            Shape::Pods => Shape::Record(Record::Pod),
            other => used_whole(other, it.iter_range.id).map(|()| Shape::Plain)?,
        };
        let start = self.walk(&mut it.accu_init, sample)?;
        let mut inner = sample.new_inner_scope();
        let first = match self.tried(&it.iter_range, sample) {
            _ if self.checks_types && matches!(item, Shape::Record(_)) => Some(sample_of(Record::Pod)),
            Some(Value::List(items)) => items.first().cloned(),
            _ => None,
        };
        for (name, value) in [(&it.iter_var, first), (&it.accu_var, self.tried(&it.accu_init, sample))] {
            value.into_iter().for_each(|value| inner.add_variable_from_value(name, value));
        }
        let outer = self.scope.len();
        self.scope.extend([(it.accu_var.clone(), start), (it.iter_var.clone(), item)]);
        self.plain(&mut it.loop_cond, &inner)?;
        if let Shape::Pods = self.walk(&mut it.loop_step, &inner)? {
            self.scope[outer].1 = Shape::Pods;
        }
        let result = self.walk(&mut it.result, &inner);
        self.scope.truncate(outer);
        result
    }

    /// Each call is tried by itself, so that one in a branch which the sample does not take is checked too.
    fn check_types(&self, tree: &IdedExpr, sample: &Context) -> Result<(), String> {
        let (Expr::Call(call), true) = (&tree.expr, self.checks_types) else { return Ok(()) };
        let operands = call.target.as_deref().into_iter().chain(&call.args);
        let Some(values) = operands.map(|it| sample.resolve(it).ok()).collect::<Option<Vec<_>>>() else {
            return Ok(());
        };
        let kind =
            |value: &Value| if number(value).is_some() { "number".to_owned() } else { value.type_of().to_string() };
        let never_equal = matches!((call.func_name.as_str(), &values[..]), (operators::EQUALS | operators::NOT_EQUALS, [one, other])
            if kind(one) != kind(other) && ![one, other].contains(&&Value::Null));
        use ExecutionError::{NoSuchOverload, UnexpectedType, UnsupportedBinaryOperator, ValuesNotComparable};
        let is_misuse = matches!(
            sample.resolve(tree),
            Err(NoSuchOverload(_) | UnsupportedBinaryOperator(..) | ValuesNotComparable(..) | UnexpectedType { .. })
        );
        if !never_equal && !is_misuse {
            return Ok(());
        }
        let types = Vec::from_iter(values.iter().map(|it| it.type_of().to_string().replace("float", "double")));
        let mixes_numbers = values.len() > 1 && values.iter().all(|value| number(value).is_some());
        let hint = if mixes_numbers { "; write 2.0 for 2, or use double() or int()" } else { "" };
        Err(format!("`{}` cannot take {}{hint}", call.func_name.trim_matches(['_', '@']), types.join(" and ")))
    }
}

fn used_whole(shape: Shape, id: u64) -> Result<(), Mistake> {
    match shape {
        Shape::Record(record) => Err((id, format!("name one of its fields: {}", record.fields().join(", ")))),
        Shape::Labels(_) => Err((id, "name one label, as in `labels['team']` or `'team' in labels`".to_owned())),
        Shape::Pods => Err((id, "use `.all(pod, ...)`, `.exists`, `.filter`, `.map` or `.size()` on pods".to_owned())),
        Shape::Settings | Shape::Plain => Ok(()),
    }
}

fn part(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn setting(name: &str) -> IdedExpr {
    let operand = Box::new(part(Expr::Ident("settings".to_owned())));
    part(Expr::Select(SelectExpr { operand, field: name.to_owned(), test: false }))
}

/// `KEY in LABELS ? LABELS[KEY] : ''`. Otherwise any pod could make a rule fail by leaving a label out.
fn label_or_empty(labels: &IdedExpr, key: &str) -> IdedExpr {
    let text = |text: &str| part(Expr::Literal(LiteralValue::String(text.to_owned().into())));
    let call = |name: &str, args| part(Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }));
    let (test, value) =
        (call(IN, vec![text(key), labels.clone()]), call(operators::INDEX, vec![labels.clone(), text(key)]));
    call(operators::CONDITIONAL, vec![test, value, text("")])
}

/// One with every field.
fn sample_of(record: Record) -> Value {
    use Record::{Fleet, Node as OfNode, Offer as OfOffer, Owner, Pod, Pool as OfPool, Time};
    let records = [Pod, Owner, OfOffer, OfNode, OfPool, Fleet, Time];
    let reads = Reads::from_iter(records.into_iter().flat_map(|it| it.fields().iter().map(move |name| (it, *name))));
    let question = Question { pods: vec![Pods::default()], ..Question::default() };
    let (view, offer, pool) = (View { question: &question, reads: &reads }, Offer::default(), Pool::default());
    let node = Node { pods: vec![Resident::default()], ..Node::default() };
    let cell: Cell<'_> = match record {
        Pod | Owner => view.pods(&question.pods[0]),
        OfOffer => view.offer(&offer),
        OfNode => view.node(&node),
        OfPool => view.pool(&pool),
        Fleet => view.fleet(),
        Time => view.time(),
    };
    (&cell).into()
}

//! What an expression can read, and how each field is found in a question.

use std::collections::{BTreeSet, HashMap};

use bayplan_rule::{Node, Offer, Owner, Pods, Pool, Question, Resident};
use cel::Value;

/// A variable or a field whose own fields are known before any evaluation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Record {
    Pod,
    Owner,
    Offer,
    Node,
    Pool,
    Fleet,
    Time,
}

/// The fields that an expression reads. No other is built.
pub(crate) type Reads = BTreeSet<(Record, &'static str)>;

/// A value that can be compared and hashed, so that subjects which read alike are evaluated once.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Cell<'a> {
    Int(i64),
    /// The bits of a double.
    Double(u64),
    Text(&'a str),
    Labels(&'a [(String, String)]),
    List(Vec<Cell<'a>>),
    Fields(Vec<(&'static str, Cell<'a>)>),
}

impl From<&Cell<'_>> for Value {
    fn from(cell: &Cell<'_>) -> Self {
        match cell {
            Cell::Int(int) => Self::Int(*int),
            Cell::Double(bits) => Self::Float(f64::from_bits(*bits)),
            Cell::Text(text) => (*text).into(),
            Cell::Labels(pairs) => HashMap::<_, _>::from_iter(pairs.iter().cloned()).into(),
            Cell::List(cells) => Vec::from_iter(cells.iter().map(Self::from)).into(),
            Cell::Fields(fields) => {
                HashMap::<_, _>::from_iter(fields.iter().map(|(name, cell)| (*name, Self::from(cell)))).into()
            }
        }
    }
}

/// JSON's whole numbers are CEL's ints, so that `settings.hours * 3600` works.
pub(crate) fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(bool) => Value::Bool(*bool),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or(0.0)), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Vec::from_iter(items.iter().map(from_json)).into(),
        Json::Object(fields) => {
            HashMap::<_, _>::from_iter(fields.iter().map(|(name, it)| (name.as_str(), from_json(it)))).into()
        }
    }
}

fn double(value: f64) -> Cell<'static> {
    Cell::Double(value.to_bits())
}

fn int(value: impl Into<i64>) -> Cell<'static> {
    Cell::Int(value.into())
}

/// Declares, for each record, its fields and the method of [`View`] that builds it.
macro_rules! records {
    ($view:ident; $($record:ident: fn $build:ident($($subject:ident: $type:ty),*) { $($name:literal => $cell:expr,)* })*) => {
        impl Record {
            pub(crate) fn fields(self) -> &'static [&'static str] {
                match self { $(Self::$record => &[$($name),*],)* }
            }
        }

        impl<'a> View<'a> {
            $(pub(crate) fn $build(&self, $($subject: $type),*) -> Cell<'a> {
                #[allow(unused_variables, reason = "not every record needs the question")]
                let $view = self;
                let reads = self.reads.range((Record::$record, "")..).take_while(|(of, _)| *of == Record::$record);
                Cell::Fields(reads.filter_map(|(_, name)| match *name {
                    $($name => Some(($name, $cell)),)*
                    _ => None,
                }).collect())
            })*
        }
    };
}

/// A question as one expression reads it.
pub(crate) struct View<'a> {
    pub(crate) question: &'a Question,
    pub(crate) reads: &'a Reads,
}

impl<'a> View<'a> {
    fn age(&self, created_at: i64) -> Cell<'a> {
        Cell::Int(self.question.time.now.saturating_sub(created_at).max(0) / 1000)
    }

    /// Their age is that of the one that has waited longest.
    pub(crate) fn pods(&self, pods: &'a Pods) -> Cell<'a> {
        self.pod(pods, pods.waiting_since.unwrap_or(self.question.time.now))
    }

    fn resident(&self, resident: &Resident) -> Cell<'a> {
        self.pod(&self.question.pods[resident.pods as usize], resident.created_at)
    }
}

static NO_OWNER: Owner = Owner { kind: String::new(), name: String::new(), replicas: 0, completions: 0, succeeded: 0 };

records! { view;
    Pod: fn pod(pods: &'a Pods, created_at: i64) {
        "namespace" => Cell::Text(&pods.namespace),
        "labels" => Cell::Labels(&pods.labels),
        "annotations" => Cell::Labels(&pods.annotations),
        "namespaceLabels" => Cell::Labels(&pods.namespace_labels),
        "priority" => int(pods.priority),
        "cpu" => double(pods.size.cpu),
        "memoryGiB" => double(pods.size.memory_gib),
        "gpus" => double(pods.size.gpus),
        "owner" => view.owner(pods.owner.as_ref().unwrap_or(&NO_OWNER)),
        "age" => view.age(created_at),
    }
    Owner: fn owner(owner: &'a Owner) {
        "kind" => Cell::Text(&owner.kind),
        "name" => Cell::Text(&owner.name),
        "replicas" => int(owner.replicas),
        "completions" => int(owner.completions),
        "succeeded" => int(owner.succeeded),
        "progress" => double(f64::from(owner.succeeded) / f64::from(owner.completions.max(1))),
    }
    Offer: fn offer(offer: &'a Offer) {
        "pool" => Cell::Text(&offer.pool),
        "instanceType" => Cell::Text(&offer.instance_type),
        "zone" => Cell::Text(&offer.zone),
        "capacityType" => Cell::Text(&offer.capacity_type),
        // So that an unknown price is over any cap.
        "price" => double(offer.price.unwrap_or(f64::INFINITY)),
        "listPrice" => double(offer.list_price.unwrap_or(f64::INFINITY)),
        "cpu" => double(offer.size.cpu),
        "memoryGiB" => double(offer.size.memory_gib),
        "gpus" => double(offer.size.gpus),
        "labels" => Cell::Labels(&offer.labels),
    }
    Node: fn node(node: &'a Node) {
        "name" => Cell::Text(&node.name),
        "pool" => Cell::Text(&node.offer.pool),
        "instanceType" => Cell::Text(&node.offer.instance_type),
        "zone" => Cell::Text(&node.offer.zone),
        "capacityType" => Cell::Text(&node.offer.capacity_type),
        "price" => double(node.offer.list_price.unwrap_or(f64::INFINITY)),
        "cpu" => double(node.offer.size.cpu),
        "memoryGiB" => double(node.offer.size.memory_gib),
        "gpus" => double(node.offer.size.gpus),
        "labels" => Cell::Labels(&node.offer.labels),
        "age" => view.age(node.created_at),
        "pods" => Cell::List(node.pods.iter().map(|resident| view.resident(resident)).collect()),
    }
    Pool: fn pool(pool: &'a Pool) {
        "name" => Cell::Text(&pool.name),
        "nodes" => int(pool.totals.nodes),
        "cpu" => double(pool.totals.size.cpu),
        "memoryGiB" => double(pool.totals.size.memory_gib),
        "gpus" => double(pool.totals.size.gpus),
        "hourlyCost" => double(pool.totals.hourly_cost),
    }
    Fleet: fn fleet() {
        "nodes" => int(view.question.fleet.totals.nodes),
        "cpu" => double(view.question.fleet.totals.size.cpu),
        "memoryGiB" => double(view.question.fleet.totals.size.memory_gib),
        "gpus" => double(view.question.fleet.totals.size.gpus),
        "hourlyCost" => double(view.question.fleet.totals.hourly_cost),
        "pods" => int(view.question.fleet.pods),
        "requestedCpu" => double(view.question.fleet.requested.cpu),
        "requestedMemoryGiB" => double(view.question.fleet.requested.memory_gib),
        "requestedGpus" => double(view.question.fleet.requested.gpus),
    }
    Time: fn time() {
        "unix" => int(view.question.time.now / 1000),
        "year" => int(view.question.time.year),
        "month" => int(view.question.time.month),
        "day" => int(view.question.time.day),
        "weekday" => int(view.question.time.weekday),
        "hour" => int(view.question.time.hour),
        "minute" => int(view.question.time.minute),
    }
}

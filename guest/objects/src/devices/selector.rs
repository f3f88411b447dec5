//! Device selectors, which are CEL expressions.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock};

use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions};
use semver::Version;
use serde::Deserialize;

use crate::model::device::Attribute;
use crate::{Device, Quantity};

/// As in the API server.
const LONGEST: usize = 10 << 10;
const DEEPEST: u16 = 32;
const MOST_ITERATIONS: u64 = 10_000;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib().with_optional_support(true);
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    for extension in [extensions::strings, extensions::bindings, extensions::sets] {
        env.add_extension(extension).expect("these extensions do not overlap");
    }
    Arc::new(env)
});

/// An expression, which is parsed when it is first used.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Expression {
    pub(crate) text: String,
    parsed: OnceLock<Result<Arc<IdedExpr>, String>>,
}

impl From<String> for Expression {
    fn from(text: String) -> Self {
        Self { text, parsed: OnceLock::new() }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

impl Expression {
    /// An error is a phrase that follows "a selector that".
    pub(crate) fn parsed(&self) -> Result<&IdedExpr, &str> {
        let parse = || {
            if self.text.len() > LONGEST {
                return Err(format!("is longer than {LONGEST} bytes"));
            }
            ENVIRONMENT.parser().max_recursion_depth(DEEPEST).parse(&self.text).map(Arc::new).map_err(|errors| {
                let first = errors.errors.first().map(|it| format!(" at {}:{}: {:.120}", it.pos.0, it.pos.1, it.msg));
                format!("is not CEL{}", first.unwrap_or_default())
            })
        };
        self.parsed.get_or_init(parse).as_deref().map_err(String::as_str)
    }

    /// Whether it selects the device. An error, such as for an attribute that the device lacks, is as [`Self::parsed`]'s.
    pub(crate) fn selects(&self, device: &Device) -> Result<bool, String> {
        let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
        add_functions(&mut context).map_err(|error| error.to_string())?;
        context.add_variable_from_value("device", self.view_of(device));
        match context.resolve(self.parsed()?) {
            Ok(Value::Bool(is_selected)) => Ok(is_selected),
            Ok(_) => Err("gives neither true nor false".to_owned()),
            Err(error) => Err(format!("fails: {:.120}", error.to_string())),
        }
    }

    fn view_of(&self, device: &Device) -> Value {
        // A domain that the device lacks reads as an empty map.
        let indexes = self.text.split('[').skip(1).filter_map(|rest| rest.trim_start().strip_prefix(['"', '\'']));
        let domains = Vec::from_iter(indexes.filter_map(|rest| rest.split(['"', '\'']).next()));
        let by_domain = |values: Vec<(&String, Value)>| {
            let mut map: HashMap<&str, HashMap<&str, Value>> = domains.iter().map(|it| (*it, HashMap::new())).collect();
            for (name, value) in values {
                let (domain, name) = device.qualified(name);
                map.entry(domain).or_default().insert(name, value);
            }
            Value::from(map)
        };
        let attributes = device.attributes.iter().filter_map(|(name, value)| Some((name, value_of(value)?)));
        let capacity = device.capacity.iter().map(|(name, it)| (name, Measure::Quantity(it.value).into_value()));
        Value::from(HashMap::from([
            ("driver", device.driver.as_str().into()),
            ("attributes", by_domain(attributes.collect())),
            ("capacity", by_domain(capacity.collect())),
            ("allowMultipleAllocations", Value::Bool(device.is_divisible)),
        ]))
    }
}

fn value_of(Attribute { int, bool, string, version }: &Attribute) -> Option<Value> {
    let version = || Some(Measure::Version(version.as_ref()?.parse().ok()?).into_value());
    int.map(Value::Int).or(bool.map(Value::Bool)).or(string.as_deref().map(Value::from)).or_else(version)
}

/// The two types that Kubernetes adds for devices.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Measure {
    Quantity(Quantity),
    Version(Version),
}

impl Opaque for Measure {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.Measure"
    }
}

impl Measure {
    fn into_value(self) -> Value {
        Value::Opaque(Arc::new(self))
    }

    fn of(value: &Value) -> Option<&Self> {
        if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
    }
}

fn compare(one: &Value, other: &Value) -> Result<Ordering, ExecutionError> {
    match (Measure::of(one), Measure::of(other)) {
        (Some(Measure::Quantity(one)), Some(Measure::Quantity(other))) => Ok(one.cmp(other)),
        (Some(Measure::Version(one)), Some(Measure::Version(other))) => Ok(one.cmp_precedence(other)),
        _ => Err(ExecutionError::function_error("compareTo", "it compares two quantities or two versions")),
    }
}

fn add_functions(context: &mut Context<'_, '_>) -> Result<(), cel::DeclarationError> {
    context.add_function("quantity", |text: Arc<String>| {
        text.parse()
            .map(|it| Measure::Quantity(it).into_value())
            .map_err(|why| ExecutionError::function_error("quantity", why))
    })?;
    context.add_function("semver", |text: Arc<String>| {
        text.parse()
            .map(|it| Measure::Version(it).into_value())
            .map_err(|why| ExecutionError::function_error("semver", why))
    })?;
    context
        .add_function("compareTo", |This(one): This<Value>, other: Value| compare(&one, &other).map(|it| it as i64))?;
    context.add_function("isGreaterThan", |This(one): This<Value>, other: Value| {
        compare(&one, &other).map(Ordering::is_gt)
    })?;
    context.add_function("isLessThan", |This(one): This<Value>, other: Value| {
        compare(&one, &other).map(Ordering::is_lt)
    })?;
    for name in ["major", "minor", "patch", "asInteger"] {
        context.add_function(name, move |This(value): This<Value>| match (name, Measure::of(&value)) {
            ("major", Some(Measure::Version(version))) => Ok(version.major as i64),
            ("minor", Some(Measure::Version(version))) => Ok(version.minor as i64),
            ("patch", Some(Measure::Version(version))) => Ok(version.patch as i64),
            ("asInteger", Some(Measure::Quantity(quantity))) => Ok(quantity.amount("")),
            _ => Err(ExecutionError::function_error(name, "the value is of another type")),
        })?;
    }
    Ok(())
}

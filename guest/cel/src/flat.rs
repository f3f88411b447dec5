//! Makes each field of a record a variable of its own. Building a map for each subject takes longer than evaluating.

use cel::common::ast::{EntryExpr, Expr, SelectExpr};
use cel::{Context, IdedExpr, Value};

use crate::variables::Cell;

/// `tree` with `RECORD.FIELD` as one name. None if it uses a record in another way, or has names of its own.
pub(crate) fn flattened(tree: &IdedExpr, records: &[&str]) -> Option<IdedExpr> {
    let mut tree = tree.clone();
    flatten(&mut tree, records).then_some(tree)
}

fn flatten(tree: &mut IdedExpr, records: &[&str]) -> bool {
    match &mut tree.expr {
        Expr::Select(SelectExpr { operand, field, test }) => match &operand.expr {
            Expr::Ident(name) if !*test && records.contains(&name.as_str()) => {
                tree.expr = Expr::Ident([name, ".", field].concat());
                true
            }
            _ => flatten(operand, records),
        },
        Expr::Ident(name) => !records.contains(&name.as_str()),
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).all(|it| flatten(it, records)),
        Expr::List(list) => list.elements.iter_mut().all(|it| flatten(it, records)),
        Expr::Map(map) => map.entries.iter_mut().all(|entry| match &mut entry.expr {
            EntryExpr::MapEntry(entry) => flatten(&mut entry.key, records) && flatten(&mut entry.value, records),
            EntryExpr::StructField(_) => false,
        }),
        Expr::Literal(_) => true,
        _ => false,
    }
}

/// Puts a record in scope, for a tree that `is_flat` or not.
pub(crate) fn bind(scope: &mut Context<'_, 'static>, name: &str, record: &Cell<'_>, is_flat: bool) {
    match record {
        Cell::Fields(fields) if is_flat => {
            for (field, cell) in fields {
                scope.add_variable_from_value([name, ".", field].concat(), Value::from(cell));
            }
        }
        _ => scope.add_variable_from_value(name, Value::from(record)),
    }
}
